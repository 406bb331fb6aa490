"""This module holds everything that can be asked of a pipeline. The same code answers from Redis and from memory.

What needs a ledger needs numpy, and imports it only then, so that plain queries start quickly.
Work that grows with the data runs in a thread, so that the event loop goes on with other requests.
"""

import builtins
import sys
import warnings
from abc import ABC, abstractmethod
from asyncio import to_thread
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from normfusion.analysis import audit, comparison, notation, ranking
from normfusion.analysis.situation import Situation, activated
from normfusion.client.source import Source
from normfusion.errors import InvalidEvent, InvalidQuestion, NotFound, Unavailable
from normfusion.events import fields
from normfusion.names.display import shown
from normfusion.names.keys import canonical, escape, frame_key, key_filter
from normfusion.names.nearest import unknown, unknown_frame
from normfusion.results import Frame, Recency
from normfusion.theory.statuses import RULINGS, STATUSES, Ruling, Status

if TYPE_CHECKING:
    from normfusion.analysis.elicited import Statistics
    from normfusion.analysis.explanation import Explanation
    from normfusion.analysis.history import History
    from normfusion.columns.rows import Rows

Conditions = str | Iterable[str]
Speakers = str | Iterable[str | int] | None
Frames = list[Frame]


def capped_times(count: int) -> str:
    return f"Times over a day ahead, which intake refuses, were capped and keep their order: {count:,} of them."


def warn_of_capped_times(count: int) -> None:
    warnings.warn(capped_times(count), stacklevel=2)


class TooManyRows(Exception):
    """The question needs more rows of the ledgers than `row_limit` allows."""


class Questions(ABC):
    """Names may be in any spelling. Apart from `get` and `list`, an unknown one raises `NotFound`."""

    row_limit = sys.maxsize
    """A server lowers this, and has a question that passes it answered by another process."""

    @abstractmethod
    async def source(self) -> Source: ...

    async def populations(self) -> builtins.list[str]:
        return await (await self.source()).populations()

    async def get(self, population: str, behavior: str, context: Conditions = ()) -> Frame | None:
        """Return the frame with exactly these conditions, or None if no one has testified on it."""
        return await (await self.source()).frame(frame_key(population, behavior, context))

    async def list(self, population: str, behavior: str | None = None, context: Conditions | None = None) -> Frames:
        """Return a population's frames, in order of key.

        `context` picks exactly those conditions, and None picks any.
        """
        source = await self.source()
        if behavior is not None and context is not None:
            return await source.frames([frame_key(population, behavior, context)])
        keys = await source.keys(canonical(population))
        return await source.frames(await to_thread(builtins.list, filter(key_filter(behavior, context), keys)))

    async def query(
        self,
        population: str,
        behavior: str | None = None,
        context: Conditions | None = None,
        *,
        speakers: Speakers = None,
        require_all: bool = False,
        schedule: Recency | None = None,
        ruling: str | None = None,
    ) -> Frames:
        """Do as `list` does. With `speakers`, only what they said is fused. A `schedule` replaces the consensus.

        Under `require_all`, nothing is believed of a frame on which one of the speakers has not testified.
        `ruling` picks the frames that have it, or with "none" those that have none.
        """
        context = context if context is None else listed(context)
        if not (frames := await self.list(population, behavior, context)):
            raise await self._not_found(population, behavior, context)
        return with_ruling(await self._afresh(frames, speakers, require_all, schedule), ruling)

    async def applicable(
        self,
        population: str,
        facts: Conditions,
        behavior: str | None = None,
        *,
        speakers: Speakers = None,
        require_all: bool = False,
        schedule: Recency | None = None,
    ) -> Frames:
        """Return each frame whose conditions are all among the facts, most specific first, with its variables bound.

        An empty answer means that the norms are unknown, never that anything is permitted.
        """
        source, situation = await self.source(), await to_thread(Situation, listed(facts), behavior)
        keys = await self._narrowed(population, await source.fitting_keys(canonical(population), situation.facts))
        frames = await source.frames(await to_thread(situation.may_activate, keys))
        return await to_thread(activated, await self._afresh(frames, speakers, require_all, schedule), situation)

    async def rank(
        self,
        population: str,
        by: ranking.Order = "contested",
        limit: int | None = 20,
        offset: int = 0,
        *,
        search: str = "",
        ruling: str | None = None,
    ) -> Frames:
        """Return a page of the population's frames, each with its disagreement, uncertainty and standing.

        With `search`, only those with all its words in their behavior or conditions. `ruling` is as in `query`.
        """
        source, words = await self.source(), escape(canonical(search)).split()
        if by not in ranking.FIGURES:
            raise InvalidQuestion(f"a ranking is by one of {', '.join(ranking.FIGURES)}")
        first = (
            await source.first_keys(canonical(population), by, offset + limit)
            if limit and not (words or ruling)
            else None
        )
        keys = await self._narrowed(population, first)
        if words:
            keys = await to_thread(ranking.with_words, keys, words)
        return (await to_thread(ranking.ranked, with_ruling(await source.frames(keys), ruling), by))[offset:][:limit]

    async def explain(
        self,
        population: str,
        behavior: str,
        context: Conditions = (),
        *,
        speakers: Speakers = None,
        limit: int = 20,
        reliability: float = 0.9,
    ) -> "Explanation":
        """Say why each norm is true or false. It lists `limit` testimonies, and supposes new ones of `reliability`."""
        from normfusion.analysis.explanation import explain
        from normfusion.backends.memory.state import MemoryState

        if not 0 < reliability <= 1:
            raise InvalidQuestion("the reliability must be above 0 and at most 1")
        (frame,) = await self.query(population, behavior, context, speakers=speakers)
        source, ledger = await self.source(), await self._ledger([frame.frame], speakers)
        rules, (stored,) = await source.rules(frame.frame), await source.states([frame.frame])
        replay = MemoryState(rules.model_copy(update={"horizon": "off"}))
        return await to_thread(
            explain, frame, stored, ledger, rules, limit, reliability, lambda rows: replay.fold(rows)[0].flips
        )

    async def history(
        self,
        population: str,
        behavior: str,
        context: Conditions = (),
        *,
        status: str | None = None,
        schedule: Recency | None = None,
    ) -> "History":
        """Return a norm's intervals after each testimony, in order of time. The default is the frame's leading norm."""
        from normfusion.analysis.history import history

        (frame,) = await self.query(population, behavior, context)
        body, rules = await self._body([frame.frame]), await (await self.source()).rules(frame.frame)
        norm = six(status) if status else ranking.leading(frame)
        return await to_thread(history, frame, body, rules, norm, schedule)

    async def compare(self, populations: Iterable[str], behavior: str | None = None) -> comparison.Comparison:
        """Return the norms that they share, and the populations themselves, ranked by how far they differ."""
        if len(names := dict.fromkeys(map(canonical, listed(populations)))) < 2:
            raise InvalidQuestion("a comparison needs two populations or more")
        return await to_thread(
            comparison.compare, [each for name in names for each in await self.query(name, behavior)]
        )

    async def audit(self, population: str, entailments: Iterable[tuple[str, str]]) -> builtins.list[audit.Finding]:
        """Find where the population's norms go against these pairs, in which one behavior entails another."""
        frames, pairs = await self.query(population), [*entailments]
        known, firsts, seconds = {each.behavior for each in frames}, *({canonical(p[n]) for p in pairs} for n in (0, 1))
        for name in sorted((firsts ^ seconds) - known):  # one on both sides may be just a link in a chain
            raise await self._not_found(population, name)
        return await to_thread(audit.audit, frames, pairs)

    async def norms(
        self,
        population: str,
        context: Conditions | None = None,
        *,
        status: str | None = None,
        schedule: Recency | None = None,
    ) -> builtins.list[notation.NormFrame]:
        """Return the population's norm system, in norm frames. Print one for the paper's notation."""
        if status and six(status) not in notation.OPERATORS:
            raise InvalidQuestion(
                f"the notation has no operator for {six(status)}: use {', '.join(notation.OPERATORS)}"
            )
        frames = await self.query(population, None, context, schedule=schedule)
        return await to_thread(notation.norm_system, frames, six(status) if status else None)

    async def stats(
        self, population: str, *, status: str = "permissible", top: int = 7, detection: str | None = None
    ) -> "Statistics":
        """Return consensus, position and distinctiveness of the actions that a population named for each context.

        `detection` is the population that said yes or no to such actions, which gives d'.
        """
        from normfusion.analysis.elicited import statistics

        body = await self._body([frame.frame for frame in await self.query(population)])
        return await to_thread(statistics, body, await self.query(detection) if detection else [], six(status), top)

    async def export(
        self, on_capped: Callable[[int], None] = warn_of_capped_times
    ) -> AsyncIterator[builtins.list[dict[str, Any]]]:
        """Yield all that is stored, as batches of events that give the same state again.

        What was erased is left out, and tombstones keep it so. `on_capped` is told how many times had to be capped.
        """
        from normfusion.analysis.export import Export

        generation = await (source := await self.source()).whole_at()
        export, tombstones = Export(fields.now_ms(), await source.unswept()), await source.tombstones()
        spent = await source.spent_keys() if tombstones else []  # first, so that a retracted one's retraction is read
        async for page in source.ledgers(None):
            yield export.page(page)
        for events in export.capped_pages():
            yield events
        if tombstones:
            yield export.erased_speakers(tombstones) + export.erased_ids(spent)
        if await source.whole_at() != generation:
            raise Unavailable("worker", "an operator changed the pipeline during this export: export it again")
        if export.capped:
            on_capped(export.capped)

    async def other_spellings(self, speaker: str) -> builtins.list[str]:
        """Return the speakers whose names differ from this one only in case or spacing. It reads every ledger."""
        found = set()
        async for page in (await self.source()).ledgers(None):
            found |= {name for name in set(page.speakers()) if canonical(name) == canonical(speaker)}
        return sorted(found - {speaker})

    async def _narrowed(self, population: str, keys: builtins.list[str] | None) -> builtins.list[str]:
        """Return the keys that an index found, or all the population's if it could not tell."""
        source, name = await self.source(), canonical(population)
        if not keys and name not in await source.populations():
            raise await self._not_found(population)
        return await source.keys(name) if keys is None else keys

    async def _afresh(self, frames: Frames, speakers: Speakers, require_all: bool, schedule: Recency | None) -> Frames:
        if require_all and speakers is None:
            raise InvalidQuestion("requiring all needs a set of speakers")
        if not frames or (speakers is None and schedule is None):
            return frames
        from normfusion.analysis import bodies

        rules, keys = await (await self.source()).rules(), [frame.frame for frame in frames]
        names = None if speakers is None else [*dict.fromkeys(listed(speakers))]
        body = await self._body(keys, names)
        if names is not None and not (len(body) or require_all):
            raise await self._no_speaker(keys, names)
        return await to_thread(bodies.afresh, frames, body, rules, names, require_all, schedule)

    async def _ledger(self, keys: Sequence[str], speakers: Speakers = None) -> "Rows":
        from normfusion.analysis.bodies import said_by
        from normfusion.columns.rows import concatenate

        names = None if speakers is None else set(listed(speakers))
        pages, rows = [], 0
        async for page in (await self.source()).ledgers(keys):
            if (rows := rows + len(page)) > self.row_limit:
                raise TooManyRows
            pages.append(page if names is None else said_by(page, names))
        return await to_thread(concatenate, pages)

    async def _body(self, keys: Sequence[str], speakers: Speakers = None) -> "Rows":
        from normfusion.analysis.bodies import counted

        rules = await (await self.source()).rules(keys[0] if len(keys) == 1 else None)
        return await to_thread(counted, await self._ledger(keys, speakers), rules)

    async def speakers(self, keys: Sequence[str]) -> set[str]:
        """Return those whose testimony counts in the frames with these keys."""
        return set((await self._body(keys)).speakers())

    async def _no_speaker(self, keys: Sequence[str], names: Sequence[str]) -> Exception:
        if not names:
            return InvalidQuestion("the set of speakers is empty")
        return NotFound(
            await to_thread(unknown, "testimony here from the speaker", names[0], await self.speakers(keys))
        )

    async def _not_found(
        self, population: str, behavior: str | None = None, context: Conditions | None = None
    ) -> NotFound:
        source, population = await self.source(), canonical(population)
        if not (keys := await source.keys(population)):
            return NotFound(await to_thread(unknown, "population", population, await source.populations()))
        return NotFound(await to_thread(unknown_frame, keys, population, behavior, listed(context or ())))


def six(status: str) -> Status:
    """Return one of the six statuses, from any spelling."""
    try:
        return STATUSES[STATUSES.index(fields.status("status", status))]
    except (InvalidEvent, ValueError):
        raise InvalidQuestion(f"status: {shown(status)} is not one of {', '.join(STATUSES)}") from None


def named_ruling(name: str) -> Ruling | None:
    """Return the ruling that a name stands for, in any spelling. "none" stands for no ruling."""
    spelled = canonical(name).replace("-", " ").replace("_", " ")
    for ruling, status in RULINGS.items():
        if spelled in (ruling, status):
            return ruling
    if spelled not in ("none", "no ruling"):
        raise InvalidQuestion(f"ruling: {shown(name)} is not one of {', '.join(RULINGS)}, none")
    return None


def with_ruling(frames: Frames, name: str | None) -> Frames:
    """Pick the frames with the ruling that this name stands for. With no name, return them all."""
    if name is None:
        return frames
    ruling = named_ruling(name)
    return [frame for frame in frames if frame.ruling == ruling]


def listed(names: str | Iterable[str | int]) -> list[str]:
    return [names] if isinstance(names, str) else [*map(str, names)]
