"""Create and check what a pipeline needs in Kafka and Redis, before a worker touches any testimony."""

from aiokafka import TopicPartition

from normfusion.charter import Charter
from normfusion.errors import Halted
from normfusion.kafka.admin import Admin
from normfusion.kafka.offsets import OffsetBackup
from normfusion.kafka.reader import Reader
from normfusion.kafka.sender import Sender
from normfusion.kafka.topics import Topics
from normfusion.settings import DEFAULT_PARTITIONS, Settings
from normfusion.store.connection import Store


async def establish(settings: Settings) -> Charter:
    """Safe for any number of workers at once: of the charters that they write, the first stands."""
    topics = Topics(settings)
    async with Store(settings) as store, Admin(settings) as admin, Reader(settings) as reader:
        await refuse_eviction(store)
        in_redis = await store.charter()
        record = await admin.ensure(topics.record, settings.partitions or DEFAULT_PARTITIONS)
        changes = await admin.ensure(topics.changes, len(record))
        await admin.ensure(topics.offsets, 1)

        has_flips = any((await reader.ends(changes)).values())  # before the record: no flip can precede its charter
        if not (await reader.ends(record[:1]))[record[0]]:
            refuse_other_pipeline(in_redis, None, store)
            if has_flips:
                raise Halted(
                    f"{topics.changes.name} holds flips, but {topics.record.name}, which they came from, is empty: "
                    "restore it, or start again in a new NORMFUSION_NAMESPACE"
                )
            await _save_beginnings(settings, admin, reader, await admin.ensure(topics.testimony, len(record)))
            await _write_charter(settings, record)
        charter = await read_charter(reader, record[0])
        refuse_other_pipeline(in_redis, charter, store)
        refuse_repartitioning(charter, topics, record)
        charter.check(settings)

        if len(changes) < len(record):
            await admin.grow(topics.changes, len(record))
        for topic in (topics.record, topics.changes, topics.offsets):
            await admin.configure(topic)
        for topic in (topics.testimony, topics.rejected):
            await admin.ensure(topic, len(record))
    return charter


async def _save_beginnings(settings: Settings, admin: Admin, reader: Reader, inputs: list[TopicPartition]) -> None:
    """A new pipeline starts from what the input holds now. Whatever expires unread from then on is noticed."""
    topics = Topics(settings)
    backup = OffsetBackup(settings, topics.group)
    try:
        await backup.save(await admin.existing_id(topics.testimony), await reader.beginnings(inputs))
    finally:
        await backup.close()


async def _write_charter(settings: Settings, record: list[TopicPartition]) -> None:
    charter = Charter(**vars(settings.rules), partitions=len(record))
    charter.check(settings)
    async with Sender(settings) as sender:
        await sender.send(record[0], [(None, b"charter", charter.stored(), [])])
        await sender.acknowledged()


async def read_charter(reader: Reader, first: TopicPartition) -> Charter:
    if (await reader.beginnings([first]))[first] == 0 and (await reader.ends([first]))[first] > 0:
        async for _, record in reader.between({first: 0}, {first: 1}):
            return Charter.read(record.value or b"", first.topic)
    raise Halted(f"{first.topic} has lost its beginning: `normfusion export` what Redis holds into a new namespace")


def refuse_other_pipeline(stored: Charter | None, ours: Charter | None, store: Store) -> None:
    if stored and stored.pipeline != (ours and ours.pipeline):
        raise Halted(
            f"Redis at {store.address} holds state that this Kafka has no record of, as if Kafka had been wiped: "
            "point NORMFUSION_KAFKA at the right cluster, or `normfusion export` the state into a new namespace"
        )


def refuse_repartitioning(charter: Charter, topics: Topics, record: list[TopicPartition]) -> None:
    if len(record) != charter.partitions:
        raise Halted(
            f"{topics.record.name} has {len(record)} partitions, but its frames are spread over {charter.partitions}: "
            "`normfusion export` into a new namespace, which may have any NORMFUSION_PARTITIONS"
        )


async def refuse_eviction(store: Store, partition: int = 0) -> None:
    """Our keys never expire, so the volatile policies leave them alone."""
    if (policy := (await store.info("memory", partition)).get("maxmemory_policy", "")).startswith("allkeys"):
        raise Halted(f"Redis at {store.address} may evict keys ({policy}): set its maxmemory-policy to noeviction")
