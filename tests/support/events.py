"""Events for tests: by hand, and at random from a seed."""

import json

from normfusion.backends.memory.state import MemoryState
from normfusion.ingest.intake import Intake
from normfusion.settings import Settings
from tests.support.oracle import NAMED, SETS

T0 = 1_798_884_000_000


def said(id="e1", status="omissible", **more):
    event = {"id": id, "speaker": "mary", "population": "flarps", "behavior": "wearing shoes", "status": status}
    return {field: value for field, value in (event | more).items() if value is not None}


def retraction(id="e1", **more):
    return {"type": "retraction", "id": id, "population": "flarps", "behavior": "wearing shoes"} | more


def encoded(event):
    return event if isinstance(event, bytes | None) else json.dumps(event).encode()


def random_events(rng, size, *, behaviors=3, speakers=4, retractions=0.15, erasures=0, prefix=""):
    """Every kind, on few frames, with ties in time and with retractions that come early, late or for nothing."""
    names = [f"act {number}" for number in range(behaviors)]
    events, withdrawals = [], []
    for number in range(size):
        event = {
            "id": prefix + rng.choice(["", "é", "\U0001f600", "\uffee"]) + str(number) + rng.choice(["", "\0"]),
            "speaker": f"s{rng.randrange(speakers)}",
            "population": rng.choice(["a", "b", ["b", "a"]]),
            "context": rng.choice([[], "x", ["y|&%", "x"]]) if behaviors > 1 else [],
            "time": T0 + rng.randrange(6),
        }
        if rng.random() < 0.8:
            event["reliability"] = rng.choice([0, 0.3, 0.8, 0.9, 0.99, 1, rng.randrange(1000) / 1000])
        kind, behavior = rng.random(), rng.choice(names)
        if kind < 0.6:
            event |= {"behavior": behavior, "status": rng.choice(list(NAMED))}
        elif kind < 0.8:
            cuts = sorted(rng.choices(range(21), k=3))
            shares = [(high - low) / 20 for low, high in zip([0, *cuts], cuts, strict=False)]
            event |= {"behavior": behavior, "mass": dict(zip(rng.sample(list(NAMED), 3), shares, strict=True))}
        else:
            asked = {behavior, rng.choice(names)}
            answers = {each: rng.choice([True, False, None]) for each in sorted(asked)}
            event |= {"type": "endorsement", "status": rng.choice(list(SETS)), "answers": answers}
        events.append(event)
        if rng.random() < retractions:
            where = {field: event[field] for field in ("population", "context", "time")}
            withdrawals.append({"type": "retraction", "id": event["id"], "behavior": behavior} | where)
    for number in range(erasures):
        whom = {"speaker": f"s{rng.randrange(speakers)}", "time": T0 + rng.randrange(6)}
        withdrawals.append({"type": "erasure", "id": f"{prefix}erasure {number}"} | whom)
    for withdrawal in withdrawals:
        events.insert(rng.randrange(len(events) + 1), withdrawal)
    return events


class Folded:
    """Batches of events through the pure fold."""

    def __init__(self, *batches, **settings):
        settings = Settings(**settings)
        self.memory, intake = MemoryState(settings.rules), Intake(settings)
        self.flips, self.rulings, self.errors = [], [], {}
        done = 0
        for batch in batches:
            for admitted in intake.admit(list(map(encoded, batch))):
                outbox, conflicts = self.memory.fold(admitted.rows)
                self.flips += outbox.flips
                self.rulings += outbox.rulings
                errors = admitted.errors | {each.index: each.error for each in conflicts}
                self.errors |= {done + index: error for index, error in errors.items()}
            done += len(batch)
        self.documents = {frame.frame: frame.to_dict() for frame in self.memory.frames()}

    @property
    def only(self):
        (document,) = self.documents.values()
        return document

    def without_versions(self):
        """The state that does not depend on order. A frame left with nothing may or may not have a key."""
        unsettled = dict.fromkeys(["version", "ruling", "ruling_version", "share"])
        return {key: document | unsettled for key, document in self.documents.items() if document["count"]}


def batches(rng, events):
    cuts = sorted(rng.choices(range(len(events) + 1), k=rng.randrange(1, 12)))
    return [events[low:high] for low, high in zip([0, *cuts], [*cuts, len(events)], strict=True)]
