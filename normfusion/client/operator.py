"""This module writes an operator's commands to the log, and waits for the workers to carry them out."""

from aiokafka import TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.source import RedisSource
from normfusion.client.waiting import Waiter, waiter
from normfusion.errors import Unavailable
from normfusion.fold.commands import Command, Purge
from normfusion.formats.blocks import OPERATION, block_of
from normfusion.formats.position import Position, Purging, is_moving
from normfusion.results import Retention
from normfusion.settings import Settings


async def settle(source: RedisSource) -> None:
    """Wait until all input so far is folded, and the last operation is complete."""
    async with waiter(source.store, "the command has not been sent, since there is work ahead of it and") as waiting:
        await _require_pipeline(source, waiting)
        await waiting.routed(await waiting.consumer.ends(await waiting.admin.partitions(waiting.topics.testimony)))
        await _complete(waiting)


async def submit(source: RedisSource, operation: Command) -> None:
    async with waiter(source.store, "Kafka has the command, which will take effect, but") as waiting:
        await _write(source.store.settings, [0], operation, OPERATION)
        await _complete(waiting)


async def purge(source: RedisSource) -> None:
    async with waiter(source.store, "the log is not yet purged, since") as waiting:
        await _require_pipeline(source, waiting)
        await _complete(waiting)
        positions = await waiting.folded(swept=True)
        needed = [each.progress.forgotten for each in positions]
        due = [number for number, each in enumerate(positions) if each.purging.purged < needed[number]]
        asked = dict(zip(due, await _write(source.store.settings, due, Purge()), strict=True))

        def is_done(number: int, purging: Purging) -> bool:
            return purging.purged >= needed[number] or (
                bool(purging.refusal) and purging.answered >= asked.get(number, 0)
            )

        def unanswered(positions: list[Position]) -> list[Position]:
            return [each for number, each in enumerate(positions) if not is_done(number, each.purging)]

        positions = await waiting.until(len(needed), unanswered)
    for each, offset in zip(positions, needed, strict=True):
        if each.purging.purged < offset:
            raise Unavailable("Kafka", f"Redis has forgotten, but the log is not purged: {each.purging.refusal}")


async def retention(source: RedisSource) -> Retention:
    refusals, topics = (each.purging.refusal for each in await source.positions()), Topics(source.store.settings)
    async with Admin(source.store.settings) as admin:
        stays = [await admin.longest_stay(topic) for topic in (topics.testimony, topics.rejected)]
    return Retention(None if None in stays else max(filter(None, stays), default=0), max(refusals))


async def _require_pipeline(source: RedisSource, waiting: Waiter) -> None:
    """Raise at once if there is no such pipeline. If only Redis lacks it, a worker may be about to rebuild it."""
    if not await waiting.admin.partitions(waiting.topics.log):
        await source.rules()


async def _complete(waiting: Waiter) -> None:
    """Wait for all that the log holds, and for all that an operation among it has sent on."""
    partitions = len(await waiting.folded())
    await waiting.until(partitions, lambda positions: positions if _is_busy(positions) else [])


def _is_busy(positions: list[Position]) -> bool:
    return is_moving(positions) or any(each.progress.rework or not each.is_upgraded for each in positions)


async def _write(settings: Settings, partitions: list[int], command: Command, key: bytes | None = None) -> list[int]:
    """Return the offset after the command in each of these partitions."""
    log = Topics(settings).log.name
    try:
        async with Producer(settings) as producer:
            for number in partitions:
                await producer.send(TopicPartition(log, number), [(None, key, block_of(command), [])])
            return [each.stop for each in await producer.acknowledged()]
    except Unavailable as error:
        if TopicAuthorizationFailedError.__name__ in str(error):
            raise Unavailable("Kafka", f"this needs an operator's rights: allow Write on {log}") from None
        raise
