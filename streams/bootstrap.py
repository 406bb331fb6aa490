"""This module creates and checks what a pipeline needs in Kafka and Redis, before a worker touches any testimony."""

from contextlib import aclosing, suppress
from typing import Any

from aiokafka import TopicPartition

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.checkpoints import Checkpoints, Damaged
from normfusion.backends.kafka.consumer import Consumer, OutOfRange
from normfusion.backends.kafka.offset_backup import OffsetBackup
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.source import RedisSource
from normfusion.errors import Halted, Unavailable
from normfusion.fold.catalog import Catalog
from normfusion.fold.commands import Configure, Operation
from normfusion.formats.blocks import OPERATION, read_block
from normfusion.formats.manifest import KEY, Manifest
from normfusion.settings import DEFAULT_PARTITIONS, Settings
from streams.ops import logs


async def bootstrap(settings: Settings) -> Manifest:
    """Return the manifest. Any number of workers may do this at once: of those that they write, the first stands."""
    topics = Topics(settings)
    async with Store(settings) as store, Admin(settings) as admin, Consumer(settings) as consumer:
        await refuse_eviction(store)
        in_redis = await store.manifest()
        log = await admin.ensure(topics.log, settings.partitions or DEFAULT_PARTITIONS)
        following = {topic.name: await admin.ensure(topic, len(log)) for topic in topics.following_log}
        await admin.ensure(topics.offsets, 1)

        # These are read before the log, since no change can precede its manifest.
        in_use = [name for name, partitions in following.items() if any((await consumer.ends(partitions)).values())]
        if not (await consumer.ends(log[:1]))[log[0]]:
            refuse_other_pipeline(in_redis, None, store)
            if in_use:
                raise Halted(
                    f"{in_use[0]} holds records, but {topics.log.name}, which they came from, is empty: "
                    "restore it, or start again in a new NORMFUSION_NAMESPACE"
                )
            await _save_beginnings(settings, admin, consumer, await admin.ensure(topics.testimony, len(log)))
            await _write_manifest(settings, log)
        manifest = await read_manifest(settings, consumer)
        refuse_other_pipeline(in_redis, manifest, store)
        refuse_repartitioning(manifest, topics, log)
        if manifest.differing(settings):
            await _check_against_history(settings, manifest, consumer)
        if in_redis and (outdated := in_redis.differing(settings)):
            logs.log.warning("going by the stored %s, which `normfusion configure` has changed", ", ".join(outdated))

        for topic in topics.following_log:
            if len(following[topic.name]) < len(log):
                await admin.grow(topic, len(log))
        for topic in (topics.log, *topics.following_log, topics.offsets):
            await admin.configure(topic)
        for topic in (topics.testimony, topics.rejected):
            await admin.ensure(topic, len(log))
    return manifest


async def _save_beginnings(settings: Settings, admin: Admin, consumer: Consumer, inputs: list[TopicPartition]) -> None:
    """Note where the input begins now, which is where a new pipeline starts. What expires unread later is noticed."""
    topics = Topics(settings)
    backup = OffsetBackup(settings, topics.group)
    try:
        await backup.save(await admin.existing_id(topics.testimony), await consumer.beginnings(inputs))
    finally:
        await backup.close()


async def _write_manifest(settings: Settings, log: list[TopicPartition]) -> None:
    manifest = Manifest(**vars(settings.rules), partitions=len(log))
    manifest.check(settings)
    async with Producer(settings) as producer:
        await producer.send(log[0], [(None, KEY, manifest.stored(), [])])
        await producer.acknowledged()


async def read_manifest(settings: Settings, consumer: Consumer) -> Manifest:
    """Return the manifest from the log's first record or, once that has been purged, from a checkpoint."""
    first = TopicPartition(Topics(settings).log.name, 0)
    if (await consumer.beginnings([first]))[first] == 0 and (await consumer.ends([first]))[first] > 0:
        with suppress(OutOfRange):
            async for _, record in consumer.between({first: 0}, {first: 1}):
                return Manifest.read(record.value or b"", first.topic)
    if seal := await (checkpoints := Checkpoints(settings, 0)).last_seal():
        return Manifest.read(seal.manifest.encode(), checkpoints.partition.topic)
    raise Halted(f"{first.topic} has lost its beginning: `normfusion export` what Redis holds into a new namespace")


async def _check_against_history(settings: Settings, manifest: Manifest, consumer: Consumer) -> None:
    """Let a worker start with a value that a setting has had, so that `configure` never stops one from restarting."""
    async with Store(settings) as store:
        configured = (await RedisSource(store).catalog()).configured
    if manifest.differing(settings, configured):  # Redis may have lost it
        configured = await _configured_in_kafka(settings, consumer)
    manifest.check(settings, configured)


async def _configured_in_kafka(settings: Settings, consumer: Consumer) -> list[dict[str, Any]]:
    first, checkpoints = TopicPartition(Topics(settings).log.name, 0), Checkpoints(settings, 0)
    configured, start, generation = [], 0, 0
    try:
        if seal := await checkpoints.last_seal():
            async with aclosing(checkpoints.parts(seal)) as parts:
                configured = Catalog.unpack((await anext(parts)).items[b""]).configured
            start, generation = seal.position.offset, seal.position.progress.generation
        async for _, record in consumer.between({first: start}, await consumer.ends([first])):
            if record.key == OPERATION and isinstance(operation := read_block(record.value or b""), Operation):
                is_taken = operation.generation == generation + 1
                generation += is_taken
                configured += [operation.changes] if is_taken and isinstance(operation, Configure) else []
    except (OutOfRange, Damaged):
        raise Unavailable("Kafka", f"{first.topic} was purged while it was being read") from None
    return configured


def refuse_other_pipeline(stored: Manifest | None, ours: Manifest | None, store: Store) -> None:
    if stored and stored.pipeline != (ours and ours.pipeline):
        raise Halted(
            f"Redis at {store.address} holds state that this Kafka has no record of, as if Kafka had been wiped: "
            "point NORMFUSION_KAFKA at the right cluster, or `normfusion export` the state into a new namespace"
        )


def refuse_repartitioning(manifest: Manifest, topics: Topics, log: list[TopicPartition]) -> None:
    if len(log) != manifest.partitions:
        raise Halted(
            f"{topics.log.name} has {len(log)} partitions, but its frames are spread over {manifest.partitions}: "
            "`normfusion export` into a new namespace, which may have any NORMFUSION_PARTITIONS"
        )


async def refuse_eviction(store: Store, partition: int = 0) -> None:
    """Refuse a Redis that may evict our state. It never expires, so the volatile policies leave it alone."""
    if (policy := (await store.info("memory", partition)).get("maxmemory_policy", "")).startswith("allkeys"):
        raise Halted(f"Redis at {store.address} may evict keys ({policy}): set its maxmemory-policy to noeviction")
