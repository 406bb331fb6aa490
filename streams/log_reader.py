"""This module reads one partition of the log, `testimony-by-frame`, in batches."""

import time
from collections import deque
from dataclasses import dataclass

from aiokafka import TopicPartition
from xxhash import xxh3_64_intdigest

from normfusion.backends.kafka.consumer import Consumer, OutOfRange
from normfusion.columns.rows import RowBuffer, Rows
from normfusion.errors import Halted, Unavailable
from normfusion.fold.commands import Configure, Entry, Expire
from normfusion.formats import manifest
from normfusion.formats.blocks import read_block
from normfusion.formats.position import Position
from normfusion.internals.record_batches import Record

SINCE = "since"
"""This header of a block has the timestamp of the first event that was routed with it."""
BACKLOG = "backlog"
"""A block has this header if its router had more input waiting."""

# A batch's cost in Redis, for which every reader waits, goes mostly by its frames. The larger the batch, the fewer
# times a frame is written.
_BATCH_ROWS, _BATCH_FRAMES, _BATCH_BYTES = 120_000, 12_000, 40 << 20
_LINGER_SECONDS = 1
_KEY_COPIES = 6  # of a frame key, in its document, sets and flips


class Purged(Exception):
    """The log lacks a block. Unless a checkpoint that we have not seen has replaced it, this holds the halt."""


@dataclass(slots=True)
class Blocks:
    """This class holds consecutive blocks."""

    entry: Entry | None
    """This is None if they held only manifests."""
    end: int
    checksum: int
    since: int | None
    time: int
    """This is the last one's timestamp."""


class LogReader:
    def __init__(self, consumer: Consumer, partition: TopicPartition, fetch_bytes: int, sealed: Position) -> None:
        self._consumer, self._partition = consumer, partition
        self.sealed = sealed
        """This is the last checkpoint's position. The blocks below it may be gone."""
        self._enough = fetch_bytes // 2  # with the largest fetches, this fills a batch
        self._fetched: deque[Record] = deque()
        self._at: tuple[int, int] | None = None  # the offset that `_fetched` starts at, and the checksum before it

    async def wait(self, position: Position, seconds: float) -> bool:
        """Tell whether there are blocks at exactly this position, or come in that time."""
        try:
            if self._at != (position.offset, position.checksum):
                await self._seek(position)
            if not self._fetched:
                await self._fetch(seconds)
                await self._linger()
        except OutOfRange as error:
            raise Purged(self._halt(f"has no offset {error.offset}, which Redis needs")) from None
        return bool(self._fetched)

    async def _fetch(self, seconds: float) -> None:
        fetched = await self._consumer.fetch(seconds)
        self._fetched.extend(each for batch in fetched.get(self._partition, []) for each in batch.records())

    async def _linger(self) -> None:
        """Behind a backlog, wait a little for enough blocks to fill a batch."""
        ends = time.monotonic() + _LINGER_SECONDS
        while self._fetched and BACKLOG in dict(self._fetched[-1].headers) and (left := ends - time.monotonic()) > 0:
            if sum(len(each.value or b"") for each in self._fetched) >= self._enough:
                return
            await self._fetch(left)

    @property
    def problem(self) -> Unavailable | None:
        return self._consumer.backoff.problem

    async def lag(self, position: Position) -> int:
        return (await self._consumer.lags({self._partition: position.offset}))[self._partition]

    async def end(self) -> int:
        return (await self._consumer.ends([self._partition]))[self._partition]

    async def _seek(self, position: Position) -> None:
        """Make sure that Redis's last block is this Kafka's, too."""
        self._fetched.clear()
        if position.offset:
            last, end = {self._partition: position.offset - 1}, {self._partition: position.offset}
            if (await self._consumer.ends(end))[self._partition] < position.offset:
                raise self._halt(f"ends before offset {position.offset}, which Redis has reached")
            if position.offset == self.sealed.offset:
                found = [self.sealed.checksum]
            else:
                found = [_checksum(each) async for _, each in self._consumer.between(last, end)]
            if found != [position.checksum]:
                raise self._halt(f"has another block at offset {position.offset - 1} than Redis folded")
        self._consumer.read_from({self._partition: position.offset})
        self._at = position.offset, position.checksum

    def take_batch(self, position: Position) -> Blocks:
        """Return the next batch, once `wait` has found blocks."""
        offset = position.offset
        since = dict(self._fetched[0].headers).get(SINCE)
        batch, key_bytes = RowBuffer(), 0
        command: Entry | None = None
        while self._fetched and not command and not _is_full(batch, key_bytes):
            record = self._fetched[0]
            if record.offset != offset:
                raise self._halt(f"has lost the block at offset {offset}")
            if record.key != manifest.KEY:
                if isinstance(part := self._read(record), Rows):
                    batch.add(part)
                    key_bytes += len("".join(part.frames))
                elif batch.rows:  # a command is a batch of its own
                    break
                else:
                    command = part
            last, offset = self._fetched.popleft(), offset + 1
        self._at = offset, _checksum(last)
        return Blocks(
            batch.joined() if batch.rows else command, *self._at, int(since) if since else None, last.timestamp
        )

    def _read(self, record: Record) -> Entry:
        try:
            entry = read_block(record.value or b"")
        except ValueError as error:
            raise self._halt(f"has an unreadable block at offset {record.offset} ({error})") from None
        if isinstance(entry, Expire | Configure):  # a clock that is ahead of the broker's must not expire too much
            entry.time = min(entry.time, record.timestamp)
        return entry

    def _halt(self, what: str) -> Halted:
        topic, partition = self._partition
        return Halted(
            f"partition {partition} of {topic} {what}: "
            "restore Kafka's data, or `normfusion export` what Redis holds into a new namespace"
        )


def _is_full(batch: RowBuffer, key_bytes: int) -> bool:
    return (
        batch.rows >= _BATCH_ROWS
        or batch.frames >= _BATCH_FRAMES
        or batch.size + _KEY_COPIES * key_bytes >= _BATCH_BYTES
    )


def _checksum(record: Record) -> int:
    return xxh3_64_intdigest(record.value or b"")
