"""These are the small things that aiokafka's clients can do and do not offer."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import ConcurrentTransactions, ProducerClosed
from aiokafka.protocol.transaction import AddPartitionsToTxnRequest

Outgoing = tuple[int | None, bytes | None, bytes | None, Sequence[tuple[str, bytes]]]
"""A record to send has a timestamp (None for now), a key, a value and headers."""

Send = Callable[[], Awaitable[Any]]

_MARKER_SECONDS, _MARKER_TRIES = 0.002, 50


def intercept(client: Any, kind: type, handler: Callable[[Send], Awaitable[Any]]) -> None:
    """Pass one client's requests of one kind through a handler, which is given a call that sends the request."""
    send = client.send

    def sending(node: int, request: object, **options: object) -> Any:
        call = partial(send, node, request, **options)
        return handler(call) if isinstance(request, kind) else call()

    client.send = sending


def connections(client: Any) -> Any:
    """Return the object that holds the connections of a consumer or an admin client."""
    return client._client


async def wait_for_assignment(consumer: Any) -> None:
    await consumer._subscription.wait_for_assignment()


def fail_unsent(producer: Any) -> None:
    """Give up on whatever is not yet acknowledged, which `stop` alone would retry for ever."""
    producer._message_accumulator.fail_all(ProducerClosed())


def raise_fatal_error(producer: Any) -> None:
    """Raise the error of a producer that has failed for good. Using it again would trip its own assertions."""
    if (task := producer._sender.sender_task) and task.done():
        task.result()


def add_to_transaction(producer: Any, partition: TopicPartition) -> None:
    """Have the open transaction's marker written to this partition, even if nothing is sent there."""
    producer._txn_manager.maybe_add_partition_to_txn(partition)


def retry_transactions_sooner(producer: Any) -> None:
    """A transaction must wait for the last one's markers. That takes a millisecond or two, and aiokafka sleeps 20."""

    async def retrying(send: Send) -> Any:
        for _ in range(_MARKER_TRIES):
            reply = await send()
            if all(code != ConcurrentTransactions.errno for _, partitions in reply.errors for _, code in partitions):
                break
            await asyncio.sleep(_MARKER_SECONDS)
        return reply

    intercept(producer.client, AddPartitionsToTxnRequest, retrying)


def fill(batch: Any, records: Iterable[Outgoing]) -> list[Outgoing]:
    """Add records to a batch, and return the one that did not fit, if any. The public `append` doubles the cost."""
    append = batch._builder.append
    for offset, record in enumerate(records):
        if append(offset, *record) is None:
            return [record]
        batch._relative_offset = offset + 1
    return []
