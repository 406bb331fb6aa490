"""This client has a whole pipeline in memory. `normfusion.testing` and the commands that take a file use it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from normfusion.backends.memory.source import MemorySource
from normfusion.backends.memory.state import MemoryState
from normfusion.client.base import BaseClient
from normfusion.client.blocking import BlockingClient
from normfusion.client.encoding import Checked
from normfusion.client.subscription import Positions, Subscriptions
from normfusion.errors import Rejection
from normfusion.fold.commands import Boundary, Entry
from normfusion.fold.outbox import Outbox
from normfusion.results import Flip, Receipt, Retention, RulingChange
from normfusion.settings import Settings


class MemoryClient(BaseClient):
    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        super().__init__(settings or Settings(), **overrides)
        self.state = MemoryState(self.settings.rules)
        self._logs: dict[type, _Changelog] = {Flip: _Changelog(), RulingChange: _Changelog()}
        self._sent = 0
        self._conflicts: dict[int, str] = {}

    async def source(self) -> MemorySource:
        self._expire()
        return MemorySource(self.state)

    def _expire(self) -> None:
        """With no worker to watch the clock, testimony expires whenever anyone looks."""
        if due := self.state.due_expiry():
            self._publish(self.state.fold_entries(due)[0])

    def _publish(self, outbox: Outbox) -> None:
        for log, changes in zip(self._logs.values(), outbox, strict=True):
            log.changes += changes
            log.grown.set()

    def after_fork(self) -> "MemoryClient":
        self._subscriptions = Subscriptions()
        for log in self._logs.values():
            log.grown = asyncio.Event()
        return self

    async def _send(self, events: Checked) -> Receipt:
        first = self._sent
        for start, _, admitted in events.pieces:
            outbox, conflicts = self.state.fold(admitted.rows)
            self._publish(outbox)
            self._conflicts |= {first + start + each.index: each.error for each in reversed(conflicts)}
        self._sent += len(events.ids)
        return Receipt(events.ids, [range(first, self._sent)])

    async def _wait(self, receipt: Receipt) -> list[Rejection]:
        sent = [offset for some in receipt.offsets for offset in some]
        return [Rejection(index, self._conflicts[at]) for index, at in enumerate(sent) if at in self._conflicts]

    async def purge(self) -> None:
        """Do nothing, since there is no log."""

    async def retention(self) -> Retention:
        return Retention(0)

    async def _settle(self) -> None:
        """Do nothing, since all that was sent is folded."""

    async def _submit(self, operation: Entry) -> None:
        self._publish(self.state.fold_entries([operation])[0])

    async def _boundary(self) -> Boundary:
        return Boundary()

    def _consumer_of(self, kind: type, from_beginning: bool, group: str | None) -> "MemoryChangelogConsumer":
        return MemoryChangelogConsumer(self._logs[kind], from_beginning, group, self._expire)


class BlockingMemoryClient(BlockingClient):
    """This is a `MemoryClient` for code that is not async."""

    wraps = MemoryClient
    client: MemoryClient


class _Changelog:
    def __init__(self) -> None:
        self.changes: list[Any] = []
        self.groups: dict[str, int] = {}
        self.grown = asyncio.Event()


class MemoryChangelogConsumer:
    def __init__(self, log: _Changelog, from_beginning: bool, group: str | None, expire: Callable[[], None]) -> None:
        self._log, self._from_beginning, self._group, self._expire = log, from_beginning, group, expire
        self._at = 0

    async def open(self, starts: Positions | None) -> Positions:
        default = 0 if self._from_beginning else len(self._log.changes)
        self._at = starts[0] if starts else self._log.groups.get(self._group or "", default)
        return {0: self._at}

    async def read(self, seconds: float) -> list[tuple[int, int, Any]]:
        self._expire()
        if self._at >= len(self._log.changes):
            self._log.grown.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._log.grown.wait(), seconds)
        start, self._at = self._at, len(self._log.changes)
        return [(0, offset, each) for offset, each in enumerate(self._log.changes[start:], start)]

    async def commit(self, done: Positions) -> None:
        if self._group:
            self._log.groups[self._group] = done[0]

    async def close(self) -> None:
        """Do nothing, since there is no connection."""
