"""The contract, one event at a time, in exact fractions. It shares no arithmetic with the product."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product

import pytest

from normfusion import frame_key

O, P, F = "ought", "may", "must not"  # noqa: E741
SETS = {
    "obligatory": frozenset({O}),
    "optional": frozenset({P}),
    "impermissible": frozenset({F}),
    "permissible": frozenset({O, P}),
    "nonoptional": frozenset({O, F}),
    "omissible": frozenset({P, F}),
}
WHOLE = frozenset({O, P, F})
NAMED = SETS | {"unknown": WHOLE}
NAME_OF = {value: name for name, value in NAMED.items()}
RULED = {"forbidden": "impermissible", "required": "obligatory", "optional": "optional", "allowed": "permissible"}
RULED["not required"] = "omissible"


def combine(masses):
    """Dempster's rule."""
    fused = {WHOLE: 1}
    for mass in masses:
        joint = Counter()
        for (a, p), (b, q) in product(fused.items(), mass.items()):
            joint[a & b] += p * q
        joint.pop(frozenset(), None)
        agreement = joint.total()
        fused = {focal: share / agreement for focal, share in joint.items()}
    return fused


def doubted(weights, doubt, rule):
    committed = {focal: share for focal, share in weights.items() if focal != WHOLE}
    if rule == "floor" and (claimed := sum(committed.values())) > 1 - doubt:
        committed = {focal: share * (1 - doubt) / claimed for focal, share in committed.items()}
    elif 1 - sum(committed.values()) < Fraction(1, 10**9):
        committed = {focal: share * (1 - doubt) for focal, share in committed.items()}
    return committed | {WHOLE: 1 - sum(committed.values(), 0 * doubt)}


def bounds(mass):
    return {
        name: (sum(m for a, m in mass.items() if a <= status), sum(m for a, m in mass.items() if a & status))
        for name, status in SETS.items()
    }


@dataclass
class Heard:
    testimonies: dict = field(default_factory=dict)
    retracted: set = field(default_factory=set)
    believed: list = field(default_factory=list)
    version: int = 0
    holding: list = field(default_factory=list)
    ruling_version: int = 0


class Oracle:
    def __init__(
        self,
        policy="latest",
        quorum=1,
        threshold=0.9,
        doubt=0.1,
        doubt_rule="floor",
        significance=0.05,
        number=Fraction,
    ):
        """With Decimal for `number`, it is quick enough for long inputs, and follows no flips or rulings."""
        self.policy, self.quorum, self.doubt_rule, self.number = policy, quorum, doubt_rule, number
        self.threshold, self.doubt = number(str(threshold)), number(str(doubt))
        self.heard = {}
        self.significance, self.flips, self.rulings = significance, [], []
        self.erased, self.cutoff, self.aliases, self.dropped = {}, -1, {}, set()

    def hear_all(self, events):
        for event in events:
            if event.get("type") == "erasure":
                self._erase(event)
                continue
            populations = [event["population"]] if isinstance(event["population"], str) else event["population"]
            heard = [
                (key, said)
                for behavior, said in claims(event, self.number)
                for key in sorted({frame_key(each, behavior, event.get("context") or ()) for each in populations})
            ]
            for key, said in sorted(heard, key=lambda each: each[0].startswith(tuple(self.aliases))):  # new names first
                self._hear(key, event, said)
        return self

    def configure(self, cutoff=-1, **rules):
        for name, value in rules.items():
            setattr(self, name, self.number(str(value)) if name in ("threshold", "doubt") else value)
        self.expire(cutoff, "configure")

    def expire(self, cutoff, cause="expiry"):
        self.cutoff = max(cutoff, self.cutoff)
        for key, frame in sorted(self.heard.items()):
            frame.testimonies = {id: each for id, each in frame.testimonies.items() if each["time"] > self.cutoff}
            self._publish(key, cause)

    def drop(self, prefix):
        """Everything heard later is taken to be dated before the drop."""
        old_names = [old for old, new in self.aliases.items() if new.startswith(prefix)]
        self.dropped |= {prefix, *old_names}
        self.aliases = {old: new for old, new in self.aliases.items() if old not in old_names}
        for key in sorted(key for key in self.heard if key.startswith(prefix)):
            self._empty(key, "drop")

    def rename(self, old, new):
        self.aliases = {
            name: new if to == old else to for name, to in (self.aliases | {old: old}).items() if name != new
        }
        for key in sorted(key for key in self.heard if key.startswith(old)):
            source, target = self.heard[key], self.heard.setdefault(new_key := new + key[len(old) :], Heard())
            known, is_new = target.testimonies.keys() | target.retracted, not self.document(new_key)["count"]
            target.testimonies |= {id: each for id, each in source.testimonies.items() if id not in known}
            target.retracted |= source.retracted - known
            self._publish(new_key, "rename", source.holding if is_new else [])
            self._empty(key, "rename")

    def _empty(self, key, cause):
        self.heard[key].testimonies, self.heard[key].retracted = {}, set()
        self._publish(key, cause)

    def _hear(self, key, event, said):
        if said is not None and (event.get("time", 0) <= self.cutoff or key.startswith(tuple(self.dropped))):
            return
        behavior, bar, context = key.rpartition("|")
        key = self.aliases.get(behavior + bar, behavior + bar) + context
        frame, id = self.heard.setdefault(key, Heard()), str(event["id"])
        if said is None:
            frame.retracted.add(id)
        elif event.get("time", 0) <= self.erased.get(event["speaker"], -1):
            frame.retracted |= {id} - frame.testimonies.keys()
        elif id not in frame.retracted:
            frame.testimonies.setdefault(id, event | said | {"id": id})
        self._publish(key, id)

    def _erase(self, event):
        speaker, time = event["speaker"], event["time"]
        self.erased[speaker] = max(time, self.erased.get(speaker, -1))
        for key, frame in sorted(self.heard.items()):
            frame.retracted |= {
                id for id, t in frame.testimonies.items() if t["speaker"] == speaker and t["time"] <= time
            }
            self._publish(key, event["id"])

    def _publish(self, key, id, carried=()):
        frame = self.heard[key]
        if self.number is not Fraction:
            return
        now = self.document(key)
        ended = [(name, False) for name in SETS if name in frame.believed and name not in now["believed"]]
        begun = [(name, True) for name in reversed(SETS) if name in now["believed"] and name not in frame.believed]
        for status, truth in ended + begun:
            frame.version += 1
            figures = *now["intervals"][status], *now["consensus"][status]
            self.flips.append(((key, status, truth, frame.version, now["count"], id), figures))
        frame.believed = now["believed"]

        before = next(iter(frame.holding), None)
        held = [*frame.holding, *carried]
        frame.holding = [each for each in RULED if now["margins"][each] >= (0.5 if each in held else 1)]
        if (after := next(iter(frame.holding), None)) != before:
            frame.ruling_version += 1
            share = now["shares"][after or "forbidden"]
            self.rulings.append(((key, after, before, frame.ruling_version, now["count"], id), share))

    def document(self, key):
        frame = self.heard[key]
        counted = [each for id, each in frame.testimonies.items() if id not in frame.retracted]
        if self.policy == "latest":
            counted = {each["speaker"]: each for each in sorted(counted, key=lambda t: (t["time"], t["id"]))}.values()
        mass = combine(doubted(each["weights"], self.doubt, self.doubt_rule) for each in counted)
        weights = Counter({WHOLE: self.number(1)})
        for each in counted:
            weights.update(each["weights"])
        intervals, total = bounds(mass), weights.total() - weights[WHOLE]
        yes = {name: sum(w for focal, w in weights.items() if focal <= SETS[status]) for name, status in RULED.items()}
        bar = 2 * (self.threshold - self.number("1e-9"))
        return {
            "count": len(counted),
            "version": frame.version,
            "ruling": next(iter(frame.holding), None),
            "ruling_version": frame.ruling_version,
            "margins": {name: margin(float(yes[name]), float(total), self.significance) for name in RULED},
            "shares": {name: yes[name] / (total or 1) for name in RULED},
            "believed": [name for name in SETS if sum(intervals[name]) >= bar and len(counted) >= self.quorum],
            "tally": dict(Counter(each["named"] for each in counted if each["named"])),
            "mass": {NAME_OF[focal]: share for focal, share in mass.items()},
            "intervals": intervals,
            "consensus": bounds({focal: weight / weights.total() for focal, weight in weights.items()}),
        }

    def documents(self):
        return {key: document for key in self.heard if (document := self.document(key))["count"]}

    def check_flips(self, flips):
        assert [(f.frame, f.status, f.truth, f.version, f.count, f.cause) for f in flips] == [f for f, _ in self.flips]
        for flip, (_, figures) in zip(flips, self.flips, strict=True):
            assert (flip.belief, flip.plausibility, *flip.consensus) == close_to(figures)

    def check_rulings(self, changes):
        found = [(c.frame, c.ruling, c.previous, c.version, c.count, c.cause) for c in changes]
        assert found == [change for change, _ in self.rulings]
        assert tuple(change.share for change in changes) == close_to(share for _, share in self.rulings)


def margin(yes, total, significance=0.05):
    return (2 * yes - total) / math.sqrt((total + 3) * math.log((total + 3) / (3 * significance**2)))


def claims(event, number=Fraction):
    reliability = number(str(event.get("reliability", 1)))
    if event.get("type") == "retraction":
        yield event["behavior"], None
    elif event.get("type") == "endorsement":
        status = SETS[event["status"]]
        for behavior, answer in event["answers"].items():
            focal = {True: status, False: WHOLE - status, None: WHOLE}[answer]
            yield behavior, {"weights": {focal: reliability}, "named": NAME_OF[focal]}
    elif "mass" in event:
        weights = {SETS[name]: number(str(m)) * reliability for name, m in event["mass"].items() if name != "unknown"}
        yield event["behavior"], {"weights": weights, "named": None}
    else:
        yield event["behavior"], {"weights": {NAMED[event["status"]]: reliability}, "named": event["status"]}


def close_to(figures):
    return pytest.approx(tuple(map(float, figures)), abs=1e-6)


def assert_same_documents(found, expected, *, versions=True):
    """Both map frame keys to documents. `mass` may leave out a zero. Without `versions`, order must not matter."""
    assert found.keys() == expected.keys()
    for key, theirs in expected.items():
        ours = found[key]
        for name in ["count", "believed", "tally"] + ["version", "ruling"] * versions:
            assert ours[name] == theirs[name], (key, name)
        assert tuple(ours["mass"].get(n, 0) for n in NAMED) == close_to(theirs["mass"].get(n, 0) for n in NAMED), key
        for name, status in product(["intervals", "consensus"], SETS):
            assert tuple(ours[name][status]) == close_to(theirs[name][status]), (key, name, status)
