"""One partition of `testimony-by-frame`, read in runs."""

import time
from collections import deque
from dataclasses import dataclass

from aiokafka import TopicPartition
from xxhash import xxh3_64_intdigest

from normfusion.errors import Halted, Unavailable
from normfusion.fold.blocks import read_block
from normfusion.fold.commands import Command, Entry
from normfusion.fold.rows import Gathering, Rows
from normfusion.kafka.batches import Record
from normfusion.kafka.reader import OutOfRange, Reader
from normfusion.store.position import Position

SINCE = "since"
"""A block's header: the timestamp of the first event routed with it."""
BACKLOG = "backlog"
"""A block's header, if its router had more input waiting."""

# A run's cost in Redis, for which every reader waits, goes mostly by its frames. The larger the run, the fewer times a
# frame is written.
_RUN_ROWS, _RUN_FRAMES, _RUN_BYTES = 120_000, 12_000, 40 << 20
_LINGER_SECONDS = 1
_KEY_COPIES = 6  # of a frame key, in its document, sets and flips


@dataclass(slots=True)
class Blocks:
    """Consecutive blocks."""

    entry: Entry | None
    """None if they were only charters."""
    end: int
    checksum: int
    since: int | None


class RecordReader:
    def __init__(self, reader: Reader, partition: TopicPartition, fetch_bytes: int) -> None:
        self._reader, self._partition = reader, partition
        self._enough = fetch_bytes // 2  # with the largest fetches, this fills a run
        self._fetched: deque[Record] = deque()
        self._at: tuple[int, int] | None = None  # the offset that `_fetched` starts at, and the checksum before it

    async def wait(self, position: Position, seconds: float) -> bool:
        """Whether there are blocks at exactly this position, or come in that time."""
        try:
            if self._at != (position.offset, position.checksum):
                await self._seek(position)
            if not self._fetched:
                await self._fetch(seconds)
                await self._linger()
        except OutOfRange as error:
            raise self._halt(f"has no offset {error.offset}, which Redis needs") from None
        return bool(self._fetched)

    async def _fetch(self, seconds: float) -> None:
        fetched = await self._reader.fetch(seconds)
        self._fetched.extend(each for batch in fetched.get(self._partition, []) for each in batch.records())

    async def _linger(self) -> None:
        """Behind a backlog, wait a little for enough blocks to fill a run."""
        ends = time.monotonic() + _LINGER_SECONDS
        while self._fetched and BACKLOG in dict(self._fetched[-1].headers) and (left := ends - time.monotonic()) > 0:
            if sum(len(each.value or b"") for each in self._fetched) >= self._enough:
                return
            await self._fetch(left)

    @property
    def problem(self) -> Unavailable | None:
        return self._reader.backoff.problem

    async def lag(self, position: Position) -> int:
        return (await self._reader.lags({self._partition: position.offset}))[self._partition]

    async def _seek(self, position: Position) -> None:
        """Make sure that Redis's last block is this Kafka's, too."""
        self._fetched.clear()
        if position.offset:
            last, end = {self._partition: position.offset - 1}, {self._partition: position.offset}
            if (await self._reader.ends(end))[self._partition] < position.offset:
                raise self._halt(f"ends before offset {position.offset}, which Redis has reached")
            if [_checksum(each) async for _, each in self._reader.between(last, end)] != [position.checksum]:
                raise self._halt(f"has another block at offset {position.offset - 1} than Redis folded")
        self._reader.read_from({self._partition: position.offset})
        self._at = position.offset, position.checksum

    def take_run(self, position: Position) -> Blocks:
        """Once `wait` has found blocks."""
        offset = position.offset
        since = dict(self._fetched[0].headers).get(SINCE)
        run, key_bytes = Gathering(), 0
        command: Command | None = None
        while self._fetched and not command and not _is_full(run, key_bytes):
            record = self._fetched[0]
            if record.offset != offset:
                raise self._halt(f"has lost the block at offset {offset}")
            if record.key != b"charter":
                if isinstance(part := self._read(record), Rows):
                    run.add(part)
                    key_bytes += len("".join(part.frames))
                elif run.rows:  # a command is a run of its own
                    break
                else:
                    command = part
            last, offset = self._fetched.popleft(), offset + 1
        self._at = offset, _checksum(last)
        return Blocks(run.joined() if run.rows else command, *self._at, int(since) if since else None)

    def _read(self, record: Record) -> Entry:
        try:
            return read_block(record.value or b"")
        except ValueError as error:
            raise self._halt(f"has an unreadable block at offset {record.offset} ({error})") from None

    def _halt(self, what: str) -> Halted:
        topic, partition = self._partition
        return Halted(
            f"partition {partition} of {topic} {what}: "
            "restore Kafka's data, or `normfusion export` what Redis holds into a new namespace"
        )


def _is_full(run: Gathering, key_bytes: int) -> bool:
    return run.rows >= _RUN_ROWS or run.frames >= _RUN_FRAMES or run.size + _KEY_COPIES * key_bytes >= _RUN_BYTES


def _checksum(record: Record) -> int:
    return xxh3_64_intdigest(record.value or b"")
