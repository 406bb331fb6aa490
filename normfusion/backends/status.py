"""This module tells how a pipeline is doing. It asks each server alone, so that one can be away."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.source import RedisSource
from normfusion.errors import Unavailable
from normfusion.formats.position import Position
from normfusion.settings import Settings

STOPPED_SECONDS = 15


async def redis_status(settings: Settings) -> dict[str, Any]:
    async with Store(settings) as store:
        manifest = await store.manifest()
        positions = await store.positions(manifest.partitions) if manifest else []
        return {
            "address": store.address,
            "version": (await store.info("server"))["redis_version"],
            "cluster": store.cluster,
            "settings": manifest and manifest.model_dump(),
            "positions": [each.offset for each in positions],
            "partitions": [_partition(each) for each in positions],
            "counts": {
                "populations": len(await RedisSource(store).populations()),
                "frames": sum(each.frames for each in positions),
                "testimonies": sum(each.testimonies for each in positions),
                "flips": sum(each.last_flip for each in positions),
            },
        }


def _partition(position: Position) -> dict[str, Any]:
    purging, progress = position.purging, position.progress
    doing = {
        "rebuilding": position.is_rebuilding,
        "reworking": progress.rework,
        "sweeping": progress.needs_sweep,
    }
    is_due = progress.forgotten > purging.purged
    return {
        "checkpoint": {"offset": purging.checkpoint, "time": purging.time} if purging.checkpoint else None,
        "purge_due_since": (purging.due_since or purging.time) if is_due else None,
        "purge_refused": purging.refusal or None,
        "busy": next((name for name, is_so in doing.items() if is_so), None),
    }


async def kafka_status(settings: Settings, positions: list[int] | None) -> dict[str, Any]:
    """Describe Kafka's side. Without Redis's `positions`, the fold's lag is that of the group's offsets."""
    topics = Topics(settings)
    async with Admin(settings) as admin, Consumer(settings) as consumer:
        inputs, log, rejected = [
            await admin.partitions(each) for each in (topics.testimony, topics.log, topics.rejected)
        ]
        committed = await admin.committed(topics.group, topic_id := await admin.topic_id(topics.testimony))
        firsts, ends = (
            await consumer.beginnings(inputs + log + rejected),
            await consumer.ends(inputs + log + rejected),
        )
        done = firsts | committed
        stuck = await _stuck(settings, admin, topic_id, done, {each: ends[each] for each in inputs + log})
        if positions is not None:
            done |= dict.fromkeys(log, 0) | dict(zip(log, positions, strict=False))
        workers = []
        for _, name, host, _, packed in await admin.members(topics.group):
            assigned = dict(ConsumerProtocolMemberAssignment.decode(packed).assignment) if packed else {}
            routing, folding = (sorted(assigned.get(each.name, [])) for each in (topics.testimony, topics.log))
            workers.append({"name": name, "host": host.lstrip("/"), "routing": routing, "folding": folding})
        return {
            "address": settings.kafka,
            "brokers": await admin.brokers(),
            "workers": sorted(workers, key=lambda each: each["name"]),
            "lag": {
                "events": sum(ends[each] - done[each] for each in inputs),
                "blocks": sum(ends[each] - done[each] for each in log),
            },
            "stopped": [
                *(f"routing of partition {each.partition}" for each in inputs if each in stuck),
                *(f"folding of partition {each.partition}" for each in log if each in stuck),
            ],
            "rejections": sum(ends[each] - firsts[each] for each in rejected),
        }


async def _stuck(settings: Settings, admin: Admin, topic_id: int | None, done: Offsets, ends: Offsets) -> Offsets:
    """Return the partitions that have work waiting, and on which the running workers make no move for a while."""
    behind = {each: done[each] for each, end in ends.items() if done[each] != end}
    topics, deadline = Topics(settings), time.monotonic() + STOPPED_SECONDS
    commits = await _commits(settings, behind)
    while behind and time.monotonic() < deadline and await admin.members(topics.group):
        await asyncio.sleep(0.1)
        now = await admin.committed(topics.group, topic_id)
        later = await _commits(settings, behind)
        moving = {each for each in later.keys() & commits.keys() if later[each] != commits[each]}
        behind = {each: at for each, at in behind.items() if now.get(each, at) == at and each not in moving}
    return behind


async def _commits(settings: Settings, partitions: Offsets) -> dict[TopicPartition, str]:
    """Return the last commit of each partition of the log. A long command makes many before its offset moves."""
    log = [each for each in partitions if each.topic == Topics(settings).log.name]
    with suppress(Unavailable):
        if log:
            async with Store(settings) as store:
                return {each: (await store.position(each.partition)).commit for each in log}
    return {}
