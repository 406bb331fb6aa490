"""A random series of events and operations, put to a client and to the oracle alike."""

from contextlib import suppress

from normfusion import InvalidQuestion, NotFound, Rejected
from normfusion.events.fields import now_ms
from tests.support.events import T0, random_events, said
from tests.support.oracle import Oracle

DAY = 86_400_000
BEHAVIORS = [f"act {number}" for number in range(4)]
CHOICES = {
    "threshold": [0.6, 0.9, 0.99],
    "doubt": [0.1, 0.3],
    "doubt_rule": ["floor", "paper"],
    "policy": ["every", "latest"],
    "quorum": [1, 3],
    "significance": [0.05, 0.6],
}


class Script:
    """Testimony is up to six days old, in whole days, and horizons fall between. So no result depends on the clock."""

    def __init__(self, rng, client, *, renames=True):
        self.rng, self.client, self.oracle, self.sent = rng, client, Oracle(), []
        self.began = now_ms()
        self.moves = [self.send] * 4 + [self.resend, self.configure, self.configure, self.shorten_horizon, self.drop]
        self.moves += [self.rename] * 3 * renames
        self.days = 7

    def step(self):
        (move := self.rng.choice(self.moves) if self.sent else self.send)()
        return move.__name__

    def send(self):
        prefix = f"{len(self.sent)}-"
        events = random_events(self.rng, 25, behaviors=3, speakers=5, erasures=self.rng.randrange(3), prefix=prefix)
        status, behavior = self.rng.choice(["impermissible", "permissible"]), self.rng.choice(BEHAVIORS)
        crowd = {"population": "a", "behavior": behavior, "time": T0 + self.rng.randrange(6)}
        events += [said(f"{prefix}c{n}", status, speaker=f"c{n}", **crowd) for n in range(self.rng.randrange(14))]
        self._send([event | {"time": self.began - (6 - (event["time"] - T0)) * DAY} for event in events])
        self.sent += self.last

    def resend(self):
        """Copies come late, and so do retractions."""
        events = self.rng.sample([each for each in self.sent if "status" in each and "behavior" in each], 4)
        named = ("id", "population", "behavior", "context", "time")
        self._send(events[:2] + [{"type": "retraction"} | {k: e[k] for k in named if k in e} for e in events[2:]])

    def _send(self, events):
        self.last = events
        with suppress(Rejected):  # for a time from before a drop, or an id that a merge has taken
            self.client.send(events, wait=True)
        self.oracle.hear_all(events)

    def configure(self):
        rules = {name: self.rng.choice(CHOICES[name]) for name in self.rng.sample(sorted(CHOICES), 2)}
        self._configure(rules, rules)

    def shorten_horizon(self):
        self.days = max(3, self.days - 1)
        hours = 24 * self.days - 12
        self._configure({"horizon": f"{hours}h"}, {"cutoff": self.began - hours * DAY // 24})

    def _configure(self, rules, as_oracle):
        foreseen = self.client.configure(dry_run=True, **rules)
        flips, rulings = len(self.oracle.flips), len(self.oracle.rulings)
        self.oracle.configure(**as_oracle)
        assert self.client.configure(**rules) == foreseen
        assert foreseen.verdicts == len({flip[0] for flip, _ in self.oracle.flips[flips:]})
        assert self.rename in self.moves or foreseen.rulings == len(self.oracle.rulings) - rulings

    def drop(self):
        population, behavior = self.rng.choice([("b", None), *((name, self.rng.choice(BEHAVIORS)) for name in "ab")])
        before = self._generation()
        with suppress(NotFound, InvalidQuestion):
            self.client.drop(population, behavior)
        if self._generation() > before:
            self.oracle.drop(f"{population}|{behavior}|" if behavior else f"{population}|")

    def rename(self):
        old, new = self.rng.sample(BEHAVIORS, 2)
        before = self._generation()
        with suppress(NotFound, InvalidQuestion):
            self.client.rename("a", old, new, merge=True)
        if self._generation() > before:
            self.oracle.rename(f"a|{old}|", f"a|{new}|")

    def _generation(self):
        return self.client.run(self.client.run(self.client.client.source()).progress())[0].generation

    def documents(self):
        return {each.frame: each.to_dict() for name in self.client.populations() for each in self.client.list(name)}
