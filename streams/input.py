"""This module reads the records of `testimony`, and gives events that lack an id or a time those of their record."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

from aiokafka import TopicPartition

from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows, integers
from normfusion.events.fields import EARLIEST_MS, now_ms
from normfusion.ingest.row_builder import RowBuilder
from normfusion.internals.record_batches import Record, RecordBatch
from normfusion.theory.evidence import Integers

_PIECE_BYTES, _PIECE_RECORDS = 4 << 20, 1000
_CLOCK_SKEW_MS = 60_000
_MOST_SPEAKERS = 100_000


class RecordTimes:
    """This gives each event that has no time its record's timestamp, and its offset as its sequence.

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
            speaker_keys = zip(rows.source["partition"].tolist(), rows.speaker.tolist(), strict=True)
            timestamps = integers(map(self._time, speaker_keys, timestamps.tolist(), wrong.tolist(), repeat(now)))
        rows.settle_times(timestamps, rows.offset + 1)

    def _time(self, speaker_key: tuple[int, bytes], timestamp: int, is_wrong: bool, now: int) -> int:
        if is_wrong:
            timestamp = self._least[speaker_key] = now
        return max(timestamp, self._least.get(speaker_key, 0))


@dataclass(slots=True)
class Piece:
    """This class holds records to route at once."""

    topic_id: int
    records: list[Record] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)

    def routed(
        self, builder: RowBuilder, times: RecordTimes, erasures: dict[tuple[int, int], Record]
    ) -> Iterator[dict[int, str]]:
        """Yield the errors, and add the erasures' records to `erasures`, by partition and offset."""
        partitions, offsets = integers(self.partitions), integers([record.offset for record in self.records])
        for rows, errors in builder.add(self.values, self._make_id):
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
        """Return an id from the record's place.

        Its timestamp, or else the topic's id, tells it from a later topic's.
        """
        record = self.records[index]
        return f"{record.timestamp if record.timestamp > 0 else self.topic_id}-{self.partitions[index]}-{record.offset}"


def pieces(fetched: dict[TopicPartition, list[RecordBatch]], topic_id: int) -> Iterator[Piece]:
    """Yield the records in pieces. Small batches are joined, and only one piece is decompressed at a time."""
    piece, size = Piece(topic_id), 0
    for partition, batches in fetched.items():
        for records in chain.from_iterable(map(RecordBatch.parts, batches)):
            piece.records += records
            piece.values += (values := [record.value or b"" for record in records])
            piece.partitions += [partition.partition] * len(records)
            if len(piece.records) >= _PIECE_RECORDS or (size := size + sum(map(len, values))) >= _PIECE_BYTES:
                yield piece
                piece, size = Piece(topic_id), 0
    if piece.records:
        yield piece
