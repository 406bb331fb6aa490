"""This module takes whole record batches out of aiokafka's fetches.

aiokafka builds an object and resumes three Python frames for each record. It also sticks on a transaction marker that
compaction has emptied, and on a header whose name is not UTF-8. A consumer with `WholeBatches` does none of that.
"""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any, Protocol

from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import FetchResult
from aiokafka.errors import CorruptRecordException
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy

from normfusion.internals.kafka_clients import Send, intercept

_HEADER = struct.Struct(">qi")  # a batch's first offset, and the length of the rest
_AT_ONCE = 1000  # records, which stay in the processor's cache while they are routed


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


@dataclass(slots=True)
class RecordBatch:
    """A batch stays compressed until it is read, which it can be once."""

    _raw: Any
    _bytes: memoryview
    _start: int

    def records(self) -> Iterator[Record]:
        return chain.from_iterable(self.parts())

    def parts(self) -> Iterator[list[Record]]:
        try:
            yield from self._parts(self._raw)
        except UnicodeDecodeError:
            lenient = iter(_DefaultRecordBatchPy(self._bytes))
            lenient._buffer = _Lenient(lenient._buffer)
            yield from self._parts(lenient)

    def _parts(self, records: Iterable[Any]) -> Iterator[list[Record]]:
        """`chain` lets go of the batch at its end, since aiokafka's raises if it is asked again."""
        unread = dropwhile(lambda record: record.offset < self._start, chain(records))
        while part := list(islice(unread, _AT_ONCE)):
            self._start = part[-1].offset + 1
            yield part


class _Lenient(bytearray):
    """Its slices decode whatever they hold, as Kafka's own clients do a header's name."""

    def __getitem__(self, where: Any) -> Any:
        found = super().__getitem__(where)
        return _Lenient(found) if isinstance(where, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class WholeBatches(OrderedDict[TopicPartition, Any]):
    """This stands in for a fetcher's buffer, and makes each fetch that enters it yield batches in place of records."""

    def __init__(self, consumer: Any) -> None:
        super().__init__()
        self._replied: dict[tuple[str, int], bytes] = {}
        consumer._fetcher._records = self
        intercept(consumer._client, FetchRequest, self._keep_bytes)

    async def _keep_bytes(self, send: Send) -> Any:
        """The fetcher stores a reply's results before it next waits, so they are always of the last reply."""
        reply = await send()
        self._replied = {(topic, each[0]): each[-1] for topic, partitions in reply.topics for each in partitions}
        return reply

    def __setitem__(self, partition: TopicPartition, result: Any) -> None:
        if isinstance(result, FetchResult):
            fetched = result._partition_records
            fetched._records_iterator = _committed_batches(fetched, memoryview(self._replied.pop(partition)))
        super().__setitem__(partition, result)


def _committed_batches(fetched: Any, unread: memoryview) -> Iterator[RecordBatch]:
    """Yield the batches of one partition's fetch that hold committed records. `unread` has the same as bytes."""
    aborting = fetched._aborted_producers  # stays empty for a consumer that reads uncommitted
    while fetched._records.has_next():
        size = _HEADER.size + _HEADER.unpack_from(unread)[1]
        raw, its_bytes, unread = fetched._records.next_batch(), unread[:size], unread[size:]
        if not raw.validate_crc():
            raise CorruptRecordException(f"wrong checksum in {fetched._tp}")
        start, fetched.next_fetch_offset = fetched.next_fetch_offset, raw.next_offset
        fetched._consume_aborted_up_to(raw.base_offset)
        if raw.is_control_batch:
            if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in raw):
                aborting.discard(raw.producer_id)
        elif not (raw.is_transactional and raw.producer_id in aborting):
            yield RecordBatch(raw, its_bytes, start)
