"""The records of `testimony` on their way to rows: what their place in Kafka gives to events that lack it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

from aiokafka import TopicPartition

from normfusion.fields import EARLIEST_MS, now_ms
from normfusion.fold.route import Routing
from normfusion.fold.rows import Rows, integers
from normfusion.kafka.batches import Batch, Record
from normfusion.theory.evidence import ERASURE, Integers

_PIECE_BYTES, _PIECE_RECORDS = 4 << 20, 1000
_CLOCK_SKEW_MS = 60_000
_MOST_SPEAKERS = 100_000


class RecordTimes:
    """Gives each event that has no time its record's timestamp, and its offset as its sequence.

    A timestamp that is missing, in seconds or in the future cannot be right, so our clock stands in for it. Behind a
    backlog that is too late, so that speaker's later records in the partition are never given an earlier time.
    """

    def __init__(self) -> None:
        self._least: dict[tuple[int, bytes], int] = {}  # by partition and speaker

    def settle(self, rows: Rows, timestamps: Integers) -> None:
        now = now_ms()
        wrong = (timestamps < EARLIEST_MS) | (timestamps > now + _CLOCK_SKEW_MS)
        if self._least or wrong.any():
            if len(self._least) > _MOST_SPEAKERS:
                self._least.clear()
            voices = zip(rows.source["partition"].tolist(), rows.speaker.tolist(), strict=True)
            timestamps = integers(map(self._time, voices, timestamps.tolist(), wrong.tolist(), repeat(now)))
        rows.settle_times(timestamps, rows.offset + 1)

    def _time(self, voice: tuple[int, bytes], timestamp: int, is_wrong: bool, now: int) -> int:
        if is_wrong:
            timestamp = self._least[voice] = now
        return max(timestamp, self._least.get(voice, 0))


@dataclass(slots=True)
class Piece:
    """Records to route at once."""

    topic_id: int
    records: list[Record] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)

    def routed(
        self, routing: Routing, times: RecordTimes, erasures: dict[tuple[int, int], Record]
    ) -> Iterator[dict[int, str]]:
        """Yield the errors, and add the erasures' records to `erasures`, by partition and offset."""
        partitions, offsets = integers(self.partitions), integers([record.offset for record in self.records])
        for rows, errors in routing.route(self.values, self._make_id):
            index = rows.offset
            rows.source["topic"], rows.source["partition"], rows.offset = (
                self.topic_id,
                partitions[index],
                offsets[index],
            )
            if rows.source["undated"].any():
                times.settle(rows, integers([self.records[each].timestamp for each in index.tolist()]))
            for each in index[rows.claim["status"] == ERASURE].tolist():
                erasures[self.partitions[each], self.records[each].offset] = self.records[each]
            yield errors

    def _make_id(self, index: int) -> str:
        """The timestamp, or else the topic's id, tells this record from one at the same offset of a later topic."""
        record = self.records[index]
        return f"{record.timestamp if record.timestamp > 0 else self.topic_id}-{self.partitions[index]}-{record.offset}"


def pieces(fetched: dict[TopicPartition, list[Batch]], topic_id: int) -> Iterator[Piece]:
    """Small batches are joined, and no more than one piece is decompressed at a time."""
    piece, size = Piece(topic_id), 0
    for partition, batches in fetched.items():
        for records in chain.from_iterable(map(Batch.parts, batches)):
            piece.records += records
            piece.values += (values := [record.value or b"" for record in records])
            piece.partitions += [partition.partition] * len(records)
            if len(piece.records) >= _PIECE_RECORDS or (size := size + sum(map(len, values))) >= _PIECE_BYTES:
                yield piece
                piece, size = Piece(topic_id), 0
    if piece.records:
        yield piece
