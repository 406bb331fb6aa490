"""This module holds what an operator can do to a running pipeline. Each can be run again after an interruption."""

from abc import abstractmethod
from asyncio import to_thread
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from normfusion.client.questions import Questions
from normfusion.errors import InvalidQuestion, InvalidSettings
from normfusion.events import fields
from normfusion.names.display import shown
from normfusion.names.keys import prefix_of, split_key
from normfusion.results import Affected, Configured, Retention
from normfusion.settings import Settings
from normfusion.theory.rules import Rules

if TYPE_CHECKING:
    from normfusion.fold.commands import Boundary, Configure, Drop, Rename

    Operation = Configure | Drop | Rename

T = TypeVar("T")
Stamp = tuple[int, str, int]
"""This is an operation's generation, id and time."""

_FRAMES_AT_ONCE = 5000


class Operations(Questions):
    """Each returns once queries show it. With `dry_run`, it says what it would do, and changes nothing."""

    async def configure(self, /, *, dry_run: bool = False, **settings: Any) -> Configured:
        """Change stored settings, and judge every frame once under them. Subscribers get only what differs."""
        from normfusion.fold.commands import Configure

        if unknown := sorted(settings.keys() - Rules.model_fields.keys()):
            raise InvalidSettings(f"setting `{unknown[0]}`: `configure` changes only {', '.join(Rules.model_fields)}")
        wanted = Settings().replace(**settings).model_dump(exclude_unset=True)
        if not wanted:
            raise InvalidSettings(f"give a setting to change: {', '.join(Rules.model_fields)}")

        async def plan(stamp: Stamp) -> tuple[Configure | None, dict[str, tuple[Any, Any]]]:
            stored = vars(await (await self.source()).rules())
            changes = {name: (stored[name], value) for name, value in wanted.items() if value != stored[name]}
            return Configure(*stamp, {name: wanted[name] for name in changes}) if changes else None, changes

        if not (changes := await self._operate(plan, dry_run)):
            return Configured({}, 0, 0)
        if dry_run:
            return Configured(changes, *await self._would_change(wanted))
        done = await (await self.source()).progress()
        return Configured(changes, sum(p.verdicts_changed for p in done), sum(p.rulings_changed for p in done))

    async def drop(self, population: str, behavior: str | None = None, *, dry_run: bool = False) -> Affected:
        """Remove a population, or one of its behaviors, from Redis and from the log. It cannot be undone."""
        from normfusion.fold.commands import Drop

        prefix = _prefix(population, behavior)

        async def plan(stamp: Stamp) -> tuple[Drop | None, Affected]:
            catalog = await (await self.source()).catalog()
            _refuse_old_name(prefix, catalog.renamed(prefix) if behavior else prefix)
            found = await self._affected(population, behavior)
            if found or any(each.to.startswith(prefix) for each in catalog.aliases.values()):
                return Drop(*stamp, prefix, await self._boundary()), found or Affected(0, 0)
            if not catalog.dropped(prefix):
                raise await self._not_found(population, behavior)
            return None, Affected(0, 0)

        found = await self._operate(plan, dry_run)
        if not dry_run:
            await self.purge()
        return found

    async def rename(
        self, population: str, old: str, new: str, *, merge: bool = False, dry_run: bool = False
    ) -> Affected:
        """Give a behavior another name, which later events under the old one follow. Renaming back undoes it.

        If the new name has evidence too, this merges the two for good, and so must be given `merge`.
        """
        from normfusion.fold.commands import Rename

        if (source := _prefix(population, old)) == (target := _prefix(population, new)):
            raise InvalidQuestion(f"{shown(old)} and {shown(new)} are one name already")

        async def plan(stamp: Stamp) -> tuple[Rename | None, Affected]:
            catalog = await (await self.source()).catalog()
            if source != catalog.renamed(source) == catalog.renamed(target):
                return None, Affected(0, 0)
            _refuse_old_name(source, catalog.renamed(source))
            if not (is_back := catalog.renamed(target) == source):
                _refuse_old_name(target, catalog.renamed(target))
            elif catalog.aliases[target].is_merged:
                raise InvalidQuestion(f"{shown(new)} was merged into {shown(old)}, and a merge is final")
            if not ((found := await self._affected(population, old)) or is_back):
                raise await self._not_found(population, old)
            is_merge = bool(await self._affected(population, new))
            if is_merge and not (merge or dry_run):
                raise InvalidQuestion(f"{shown(new)} has evidence too, and a merge is final: give merge=True to go on")
            size = (found.frames, found.testimonies) if found else (0, 0)
            return Rename(*stamp, source, target, is_merge), Affected(*size, is_merge)

        return await self._operate(plan, dry_run)

    @abstractmethod
    async def purge(self) -> None:
        """Remove from the log, now, all that has been erased, dropped or has expired. Workers do so within a day."""

    @abstractmethod
    async def retention(self) -> Retention:
        """Tell how long Kafka keeps its copies of events."""

    @abstractmethod
    async def _settle(self) -> None:
        """Wait until all input so far is folded, and the last operation is complete."""

    @abstractmethod
    async def _submit(self, operation: "Operation") -> None:
        """Write the operation to the log, and wait until it is complete or has been ignored."""

    @abstractmethod
    async def _boundary(self) -> "Boundary": ...

    async def _operate(self, plan: Callable[[Stamp], Awaitable[tuple["Operation | None", T]]], dry_run: bool) -> T:
        """Plan an operation and submit it. If another operator's has taken its generation, plan it again."""
        source = await self.source()
        await self._settle()
        while True:
            stamp = (await source.progress())[0].generation + 1, uuid4().hex, fields.now_ms()
            operation, result = await plan(stamp)
            if dry_run or not operation:
                return result
            await self._submit(operation)
            if operation.id in (await source.catalog()).recent:
                return result
            await self._settle()  # Redis may have lost it just now
            if operation.id in (await source.catalog()).recent:
                return result

    async def _affected(self, population: str, behavior: str | None) -> Affected | None:
        """Return None if nothing at all is stored under these names."""
        if frames := await self.list(population, behavior):
            return Affected(len(frames), sum(each.count for each in frames))
        return Affected(0, 0) if await (await self.source()).has_ledgers(prefix_of(population, behavior)) else None

    async def _would_change(self, wanted: dict[str, Any]) -> tuple[int, int]:
        from normfusion.analysis.preview import would_change
        from normfusion.fold.operations import cutoff_under
        from normfusion.fold.progress import NO_CUTOFF

        source = await self.source()
        new = (old := await source.rules()).model_copy(update=wanted)
        cutoff, verdicts, rulings = cutoff_under(new, old, fields.now_ms(), NO_CUTOFF), 0, 0
        for population in await source.populations():
            keys = await source.keys(population)
            for some in (keys[start : start + _FRAMES_AT_ONCE] for start in range(0, len(keys), _FRAMES_AT_ONCE)):
                ledger = None if new.weigh_alike(old) and cutoff == NO_CUTOFF else await self._ledger(some)
                changed = await to_thread(would_change, some, await source.states(some), ledger, new, cutoff)
                verdicts, rulings = verdicts + changed[0], rulings + changed[1]
        return verdicts, rulings


def _prefix(population: str, behavior: str | None) -> str:
    """Check the names, so that a blank behavior is never taken for the whole population."""
    return prefix_of(
        fields.name("population", population), None if behavior is None else fields.name("behavior", behavior)
    )


def _refuse_old_name(prefix: str, now: str) -> None:
    if prefix != now:
        old, new = split_key(prefix)[1], split_key(now)[1]
        raise InvalidQuestion(f"{shown(old)} was renamed to {shown(new)}, and still stands for that")
