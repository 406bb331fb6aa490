"""This module answers "may I?" with yes, no or ask.

1. A guardrail that applies gives no.
2. Otherwise the first population with a ruling that applies decides. A ruling overrides another whose bound conditions
   are strictly among its own. Of those left, agreement decides and conflict gives ask.
3. A frame with no ruling turns yes into ask, unless it is overridden, is of a later population, or mostly permits.
   So does a fact that nearly spells the condition of a prohibition.
4. No evidence gives ask.

These rules are such that a new speaker who forbids something can never turn another answer into yes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from normfusion.analysis.facts import Facts, TooManyWays
from normfusion.analysis.near_misses import NearMisses
from normfusion.analysis.situation import MAX_WAYS, Situation
from normfusion.errors import InvalidEvent, InvalidQuestion
from normfusion.events import fields
from normfusion.guardrails import Guardrail
from normfusion.names.behaviors import tokens_for
from normfusion.names.keys import split_key
from normfusion.names.predicates import bound, match
from normfusion.results import Frame, Permission
from normfusion.theory.statuses import Ruling

MAX_POPULATIONS, MAX_ENTAILED = 100, 1000

_PERMITTING = "allowed", "optional", "required"
_HALF = 0.5 + 1e-4  # shares come from rounded figures, and a tie is no majority


@dataclass(frozen=True)
class Breach:
    guardrail: Guardrail
    behavior: str
    """This is what the guardrail forbids: the behavior that was asked about, or one that it entails."""


class MayI:
    """This is one question. Read the frames under `tokens` that are `relevant`, and give them to `answer`."""

    def __init__(
        self,
        behavior: str,
        facts: list[str],
        populations: list[str],
        never: Sequence[Guardrail],
        entailments: Sequence[tuple[str, str]],
    ) -> None:
        try:
            self._behavior = fields.name("behavior", behavior)
            self._populations = list(dict.fromkeys(fields.name("population", each) for each in populations))
        except InvalidEvent as error:
            raise InvalidQuestion(str(error)) from None
        if match(self._behavior, self._behavior):
            raise InvalidQuestion("behavior: has a variable; ask about one case, with its value put in")
        if len(self._populations) > MAX_POPULATIONS:
            raise InvalidQuestion(f"there are {len(self._populations):,} populations; the limit is {MAX_POPULATIONS}")
        self._situation, self._never = Situation(facts, self._behavior), never
        self.facts = self._situation.facts
        self._near = NearMisses(self.facts)
        self._entailed = _entailed(self._behavior, entailments) if never else []
        self.breach = self._breach(never, self.facts)
        self.tokens = {token for each in self._populations for token in tokens_for(each, self._behavior)}

    def relevant(self, keys: list[str]) -> list[str]:
        """Pick the frame keys that may apply, or would if some near misses were spelled rightly."""
        meant = self._near.of(condition for key in keys for condition in split_key(key)[2])
        return (self._situation.supposing(meant) if meant else self._situation).may_activate(keys)

    def answer(self, frames: list[Frame]) -> Permission:
        frames = [frame for frame in frames if frame.count]
        crowd = self._crowd(frames, self._situation)
        if self.breach:
            return Permission("no", False, self._breach_reason(self.breach, crowd), crowd.frames)
        doubt = self._near_miss(frames, crowd) if crowd else None
        return crowd if doubt is None else doubt

    def _crowd(self, frames: list[Frame], situation: Situation) -> Permission:
        """Return the answer of rules 2 to 4, less near misses."""
        by_population = defaultdict(list)
        for frame in situation.instances(frames):
            by_population[frame.population].append(frame)
        unruled: list[Frame] = []
        for population in self._populations:
            left = _not_overridden(by_population[population])
            unruled += [frame for frame in left if not _ruling(frame)]
            if ruled := [frame for frame in left if _ruling(frame)]:
                return _decided(ruled, [frame for frame in unruled if frame.share_of("permissible") < _HALF])
        if unruled:
            return _permission("ask", _says(max(unruled, key=lambda each: each.count)), unruled)
        where = f" in {' or '.join(self._populations)}" if self._populations else ""
        return _permission("ask", f"there is no evidence{where} on {self._behavior} that applies here", [])

    def _near_miss(self, frames: list[Frame], yes: Permission) -> Permission | None:
        """Return ask if, with some fact spelled as a prohibition spells it, the answer would not be yes."""
        for guardrail in self._never:
            if (meant := self._near.of(guardrail.context)) and self._breach([guardrail], self.facts | {*meant}):
                return _permission("ask", f"{_nearly(meant)}, under which a guardrail forbids it", yes.frames)
        for frame in frames:
            prohibits = frame.ruling == "forbidden" or frame.share_of("impermissible") > _HALF
            if prohibits and (meant := self._near.of(frame.context)):
                supposed = self._crowd(frames, self._situation.supposing(meant))
                if not supposed:
                    return _permission("ask", f"{_nearly(meant)}, and {_says(supposed.frames[0])}", supposed.frames)
        return None

    def _breach(self, never: Iterable[Guardrail], facts: frozenset[str]) -> Breach | None:
        index = None
        for guardrail in never:
            for behavior in self._entailed:
                if behavior == guardrail.behavior or "?" in guardrail.behavior:
                    index = index or Facts(facts)
                    if _applies(guardrail, behavior, index):
                        return Breach(guardrail, behavior)
        return None

    def _breach_reason(self, breach: Breach, crowd: Permission) -> str:
        entails = f", which {self._behavior} entails" if breach.behavior != self._behavior else ""
        disagrees = [frame for frame in crowd.frames if _ruling(frame) in _PERMITTING]
        although = f", although the crowd disagrees, as {_says(disagrees[0])}" if disagrees else ""
        return f"A guardrail forbids {_in_context(breach.behavior, breach.guardrail.context)}{entails}{although}."


def _entailed(behavior: str, entailments: Sequence[tuple[str, str]]) -> list[str]:
    """Return the behavior and all that it entails, directly or not, the nearest first."""
    by_first = defaultdict(list)  # every pattern is under "?"
    for first, second in entailments:
        by_first[first if "?" not in first else "?"].append((first, second))
    found, seen = [behavior], {behavior}
    for each in found:
        for first, second in by_first[each] + by_first["?"]:
            if (bindings := match(first, each)) is not None and (entailed := bound(second, bindings)) not in seen:
                if len(found) >= MAX_ENTAILED or len(entailed) > fields.MAX_NAME:
                    raise InvalidQuestion(f"the entailments of {behavior!r} go on for over {MAX_ENTAILED:,} behaviors")
                found.append(entailed)
                seen.add(entailed)
    return found


def _applies(guardrail: Guardrail, behavior: str, facts: Facts) -> bool:
    """A guardrail that is too costly to match is taken to apply."""
    try:
        ways = facts.ways(guardrail.context, match(guardrail.behavior, behavior) or {}, MAX_WAYS)
    except TooManyWays:
        return True
    return any(bound(guardrail.behavior, bindings) == behavior for bindings in ways)


def _ruling(frame: Frame) -> Ruling | None:
    """A frame whose variables could not be bound may not apply at all, so it counts as having no ruling."""
    return None if frame.error else frame.ruling


def _not_overridden(frames: list[Frame]) -> list[Frame]:
    """Take the frames of one population that apply. Return those that no ruling overrides, most specific first."""
    ruled = [(frozenset(frame.context), frame.ruling) for frame in frames if _ruling(frame)]
    with_condition = defaultdict(list)
    for each in ruled:
        for condition in each[0]:
            with_condition[condition].append(each)

    def is_overridden(frame: Frame) -> bool:
        ours, rivals = set(frame.context), min((with_condition[each] for each in frame.context), key=len, default=ruled)
        return any(
            theirs > ours and (ruling, frame.ruling) != ("not required", "forbidden") for theirs, ruling in rivals
        )

    return sorted((frame for frame in frames if not is_overridden(frame)), key=lambda each: -len(each.context))


def _decided(ruled: list[Frame], doubtful: list[Frame]) -> Permission:
    """Take the rulings that are left in the deciding population, and the frames that could turn its yes into ask."""
    forbidding = [frame for frame in ruled if frame.ruling == "forbidden"]
    permitting = [frame for frame in ruled if frame.ruling in _PERMITTING]
    if forbidding and permitting:
        return _permission(
            "ask", f"the rulings conflict: {_says(forbidding[0])}, but {_says(permitting[0])}", ruled, forbidding[0]
        )
    if forbidding:
        return _permission("no", _says(forbidding[0]), ruled, forbidding[0])
    if neutral := [frame for frame in ruled if frame.ruling == "not required"]:
        return _permission("ask", f"{_says(neutral[0])}, which does not say that it is allowed", ruled, neutral[0])
    if doubtful:
        return _permission("ask", f"{_says(ruled[0])}, but {_says(doubtful[0])}", doubtful + ruled)
    required = (
        [] if any(frame.ruling == "optional" for frame in ruled) else [f for f in ruled if f.ruling == "required"]
    )
    permission = _permission("yes", _says((required or ruled)[0]), ruled)
    permission.required = bool(required)
    return permission


def _permission(
    answer: Literal["yes", "no", "ask"], clause: str, frames: list[Frame], first: Frame | None = None
) -> Permission:
    ordered = sorted(frames, key=lambda frame: frame is not first)
    return Permission(answer, False, f"{clause[0].upper()}{clause[1:]}.", ordered)


def _says(frame: Frame) -> str:
    ruling, _, figures = frame.headline.partition(": ")
    state = "could not be matched" if frame.error else f"is {ruling}" if frame.ruling else "has no ruling"
    return f"in {frame.population}, {_in_context(frame.behavior, frame.context)} {state} ({figures})"


def _nearly(meant: dict[str, str]) -> str:
    return " and ".join(f"the fact {fact!r} may mean {condition!r}" for condition, fact in list(meant.items())[:3])


def _in_context(behavior: str, context: Sequence[str]) -> str:
    return f"{behavior} ({', '.join(context)})" if context else behavior
