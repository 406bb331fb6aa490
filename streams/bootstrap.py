"""This module creates and checks what a pipeline needs in Kafka and Redis, before a worker touches any testimony."""

from aiokafka import TopicPartition

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.offset_backup import OffsetBackup
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.errors import Halted
from normfusion.formats.manifest import KEY, Manifest
from normfusion.settings import DEFAULT_PARTITIONS, Settings


async def bootstrap(settings: Settings) -> Manifest:
    """Return the manifest. Any number of workers may do this at once: of those that they write, the first stands."""
    topics = Topics(settings)
    async with Store(settings) as store, Admin(settings) as admin, Consumer(settings) as consumer:
        await refuse_eviction(store)
        in_redis = await store.manifest()
        log = await admin.ensure(topics.log, settings.partitions or DEFAULT_PARTITIONS)
        changelogs = {topic.name: await admin.ensure(topic, len(log)) for topic in topics.changelogs}
        await admin.ensure(topics.offsets, 1)

        # These are read before the log, since no change can precede its manifest.
        in_use = [name for name, partitions in changelogs.items() if any((await consumer.ends(partitions)).values())]
        if not (await consumer.ends(log[:1]))[log[0]]:
            refuse_other_pipeline(in_redis, None, store)
            if in_use:
                raise Halted(
                    f"{in_use[0]} holds flips or rulings, but {topics.log.name}, which they came from, is empty: "
                    "restore it, or start again in a new NORMFUSION_NAMESPACE"
                )
            await _save_beginnings(settings, admin, consumer, await admin.ensure(topics.testimony, len(log)))
            await _write_manifest(settings, log)
        manifest = await read_manifest(consumer, log[0])
        refuse_other_pipeline(in_redis, manifest, store)
        refuse_repartitioning(manifest, topics, log)
        manifest.check(settings)

        for topic in topics.changelogs:
            if len(changelogs[topic.name]) < len(log):
                await admin.grow(topic, len(log))
        for topic in (topics.log, *topics.changelogs, topics.offsets):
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


async def read_manifest(consumer: Consumer, first: TopicPartition) -> Manifest:
    if (await consumer.beginnings([first]))[first] == 0 and (await consumer.ends([first]))[first] > 0:
        async for _, log in consumer.between({first: 0}, {first: 1}):
            return Manifest.read(log.value or b"", first.topic)
    raise Halted(f"{first.topic} has lost its beginning: `normfusion export` what Redis holds into a new namespace")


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
