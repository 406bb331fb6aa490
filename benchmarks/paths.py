"""Every interface that users call, on a small and a large input: python -m benchmarks.paths [NAME ...]

Rates are a second. The pipeline's are one running worker's, through a backlog.
"""

import asyncio
import csv
import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import partial, reduce
from statistics import median

import httpx
import pybelief
import pyds
from aiokafka import AIOKafkaConsumer
from confluent_kafka import Producer

from benchmarks.race.workloads import generate
from benchmarks.stand import stand
from normfusion import Evidence
from normfusion.local import servers
from normfusion.local.process import HOST, free_port
from normfusion.testing import BlockingMemoryClient
from tests.support.events import T0, encoded, said
from tests.support.oracle import SETS, WHOLE
from tests.support.pipeline import NORMFUSION, eventually

SIZES = 20_000, 1_000_000


def report(name, **figures):
    print(json.dumps({"path": name} | {key: float(f"{value:.3g}") for key, value in figures.items()}), flush=True)


def seconds(call, times=1):
    def once():
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return median(once() for _ in range(times))


def community(size):
    return list(map(json.loads, generate("community", size, 105, "Timed")[0]))


def command(pipeline, *words):
    env = os.environ | pipeline.variables()
    return lambda: subprocess.run(
        [*NORMFUSION, *map(str, words)], env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def saved(pipeline, events):
    (path := pipeline.folder / "events.jsonl").write_bytes(b"\n".join(map(encoded, events)))
    return path


def drain(pipeline, events, meanwhile=lambda: time.sleep(0.01)):
    """Seconds from when a backlog appears, all at once, until a running worker has all of it in Redis."""
    pipeline.start_worker()
    pipeline.produce([said(n, population="warm", behavior=str(n)) for n in range(8)])
    pipeline.settle()
    options = {"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.messages": 0}
    producer, topic = (
        Producer(pipeline.kafka | options | {"transactional.id": pipeline.prefix}),
        pipeline.topic("testimony"),
    )
    producer.init_transactions()
    producer.begin_transaction()
    for index, event in enumerate(events):
        producer.produce(topic, encoded(event), partition=index % 4)
    producer.flush()
    started = time.perf_counter()
    producer.commit_transaction()
    moved = until_still(pipeline, meanwhile)
    pipeline.settle()
    return moved - started


def until_still(pipeline, meanwhile=lambda: time.sleep(0.01)):
    """When Redis last committed, once it has been still for a while."""
    store, keys = pipeline.redis, [f"{pipeline.prefix}:private:{number}:position" for number in range(4)]
    last, moved = None, time.perf_counter()
    while time.perf_counter() < moved + 1.5 or pipeline.lag():
        meanwhile()
        if last != (last := store.mget(keys)):
            moved = time.perf_counter()
    return moved


def variants(plain):
    """Each has about as many testimonies as the plain stream."""

    def without(event, *names):
        return {name: value for name, value in event.items() if name not in names}

    def endorsement(e):
        answers = {f"{e['behavior']} {n}": n % 3 > 0 for n in range(10)}
        return without(e, "behavior") | {"type": "endorsement", "answers": answers}

    def retraction(e):
        return without(e, "speaker", "status", "reliability") | {"type": "retraction"}

    yield "plain", {}, plain
    yield "every", {"policy": "every"}, plain
    yield "endorsements", {}, list(map(endorsement, plain[: len(plain) // 10]))
    yield "mass functions", {}, [without(e, "status") | {"mass": {e["status"]: 0.6, "unknown": 0.2}} for e in plain]
    yield "two populations", {}, [e | {"population": [e["population"], "All"]} for e in plain[: len(plain) // 2]]
    yield "RFC 3339", {}, [e | {"time": datetime.fromtimestamp(e["time"] / 1000, UTC).isoformat()} for e in plain]
    yield "10% retractions", {}, [retraction(plain[n // 2]) if n % 10 == 9 else e for n, e in enumerate(plain)]
    yield "half invalid", {}, [e | {"reliability": "high"} if n % 2 else e for n, e in enumerate(plain)]
    yield "one speaker", {}, [said(e["id"], e["status"], time=e["time"]) for e in plain]


def pipeline_rates(new):
    with new() as pipeline:  # or the first variant would pay for warming the broker up
        drain(pipeline, community(SIZES[-1]))
    for size in SIZES:
        for name, settings, events in variants(community(size)):
            with new(**settings) as pipeline:
                report(name, size=size, rate=size / drain(pipeline, events))
                if name == "plain":
                    pipeline.workers[0].stop()
                    pipeline.redis.flushall()
                    pipeline.start_worker()
                    started = time.perf_counter()
                    report("rebuild", size=size, rate=size / (until_still(pipeline) - started))


def reading_during_a_backlog(new):
    for workload in "community", "wide":
        with new() as pipeline:
            store, waits = pipeline.redis, []

            def get():
                waits.append((time.perf_counter(), seconds(lambda: store.get(pipeline.prefix + ":frame:x"))))
                time.sleep(0.001)

            took = drain(pipeline, generate(workload, 1_000_000, 105, "Timed")[0], get)
            during = sorted(wait for at, wait in waits if at < waits[0][0] + took)
            p99 = during[len(during) * 99 // 100]
            report(f"GET during a backlog of {workload}", p99_ms=1000 * p99, max_ms=1000 * during[-1])


def sending(new):
    for size in SIZES:
        events = community(size)
        with new() as pipeline, pipeline.blocking_client() as client:
            client.send(said())
            report("Client.send", size=size, rate=size / seconds(lambda: client.send(events)))
            path, table = saved(pipeline, events), pipeline.folder / "events.csv"
            with table.open("w", newline="") as file:
                rows = ([*{**e, "context": e["context"][0]}.values(), *e["context"][1:]] for e in events)
                csv.writer(file).writerows([[*events[0], "context 2"], *rows])
            for name, words in {
                "send": ("send", path),
                "send CSV": ("send", table),
                "fold": ("fold", path, "--json"),
            }.items():
                report(name, size=size, rate=size / seconds(command(pipeline, *words)))

            service = servers.page(pipeline.folder / "serve.log", pipeline.variables(), port := free_port())
            service.start()
            bodies = [json.dumps(events[start : start + 1000]) for start in range(0, size, 1000)]
            with httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False) as http:
                http.post("/api/events", json=said()).raise_for_status()
                took = seconds(lambda: [http.post("/api/events", content=each).raise_for_status() for each in bodies])
            service.stop()
            report("HTTP batches", size=size, rate=size / took)


def many_frames(new):
    """Subscribing to their flips, and asking about them."""
    for size in 1000, 100_000:
        rng = random.Random(size)
        events = [
            said(
                n,
                "optional",
                behavior=f"act {n % 10}",
                context=["indoors", f"in(room {n // 10}, ?x)"],
                reliability=rng.uniform(0.9, 1),
            )
            for n in range(size)
        ]
        with new() as pipeline, pipeline.blocking_client() as client:
            drain(pipeline, events)
            source = client.run(client.client.source())
            eventually(lambda: client.run(source.first_keys("flarps", "count", 1)), 120)
            questions = {
                "situation": lambda: client.applicable("flarps", ["indoors", "in(room 7, ann)"]),
                "ranking": lambda: client.rank("flarps", "uncertain", 20),
            }
            report("questions", size=size, **{f"{name}_ms": 1000 * seconds(ask, 30) for name, ask in questions.items()})
            report("search", size=size, ms=1000 * seconds(lambda: client.rank("flarps", search="room 77"), 3))
            asyncio.run(subscribing(pipeline, 3 * size))
            watch = command(pipeline, "watch", "--from-beginning", "--json", "--limit", 3 * size)
            report("watch --json", size=3 * size, rate=3 * size / seconds(watch))
            asyncio.run(one_frame(pipeline, client, ("flarps", "act 0", ["indoors", "in(room 0, ?x)"])))


async def subscribing(pipeline, count):
    started, left = time.perf_counter(), count
    async with pipeline.client() as client, client.subscribe(from_beginning=True) as flips:
        async for _ in flips:
            if not (left := left - 1):
                break
    ours, started, left = time.perf_counter() - started, time.perf_counter(), count
    options = {"bootstrap_servers": pipeline.settings["kafka"], "isolation_level": "read_committed"}
    async with AIOKafkaConsumer(pipeline.topic("norm-changes"), auto_offset_reset="earliest", **options) as consumer:
        async for record in consumer:
            json.loads(record.value)
            if not (left := left - 1):
                break
    report("subscribing", size=count, rate=count / ours, plain_aiokafka=count / (time.perf_counter() - started))


async def one_frame(pipeline, blocking, names):
    store, key, times = pipeline.redis, f"{pipeline.prefix}:frame:{blocking.get(*names).frame}", 3000
    async with pipeline.client() as client:
        bare = (await client.source()).store.redis
        marks = [time.perf_counter()]
        for _ in range(times):
            await client.get(*names)
        marks.append(time.perf_counter())
        for _ in range(times):
            json.loads(await bare.get(key))
        marks.append(time.perf_counter())
    report("one frame, async", us=1e6 * (marks[1] - marks[0]) / times, bare_us=1e6 * (marks[2] - marks[1]) / times)
    ours, theirs = seconds(lambda: blocking.get(*names), times), seconds(lambda: json.loads(store.get(key)), times)
    report("one frame, blocking", us=1e6 * ours, bare_us=1e6 * theirs)
    imports = seconds(lambda: subprocess.run([sys.executable, "-c", "import pydantic, redis"], check=True), 5)
    query = command(pipeline, "query", *names[:2], *(each for name in names[2] for each in ("--context", name)))
    report(
        "start",
        help_ms=1000 * seconds(command(pipeline, "--help"), 5),
        query_ms=1000 * seconds(query, 5),
        imports_ms=1000 * imports,
    )


def may(new):
    """The answer is yes, so that near misses are looked for too. The frames are shared among few or many behaviors."""
    for size, behaviors in (1000, 10), (100_000, 10_000), (100_000, 10), (100_000, 1):
        where = [(f"act {n % behaviors}", ["indoors", f"in(room {n // behaviors}, ?x)"]) for n in range(size)]
        events = [said(n, "impermissible", behavior=behavior, context=each) for n, (behavior, each) in enumerate(where)]
        events += [said(n, "optional", speaker=n, behavior="act 0") for n in range(12)]
        with new() as pipeline, pipeline.blocking_client() as real, BlockingMemoryClient() as memory:
            drain(pipeline, events)
            memory.send(events)
            eventually(lambda: real.run(real.run(real.client.source()).first_keys("flarps", "count", 1)), 120)
            for name, client in ("may", real), ("may in memory", memory):
                ask = partial(client.may, "act 0", ["indoors", "in(hall, ann)", "at night"], ["team", "flarps"])
                first, later = seconds(ask), seconds(ask, 100)
                assert ask()
                report(name, size=size, behaviors=behaviors, first_ms=1000 * first, ms=1000 * later)


def one_large_frame(new):
    for size in 10_000, 1_000_000:
        rng = random.Random(size)
        events = [
            said(n, rng.choice(list(SETS)), speaker=f"s{rng.randrange(size // 10)}", time=T0 + n) for n in range(size)
        ]
        with new() as pipeline:
            drain(pipeline, events)
            commands = {
                "explain": ("explain", "flarps", "wearing shoes"),
                "agents": ("query", "flarps", "--speaker", events[0]["speaker"]),
                "fold": ("fold", saved(pipeline, events)),
            }
            report(
                "one frame of many",
                size=size,
                **{f"{name}_s": seconds(command(pipeline, *words)) for name, words in commands.items()},
            )


def fusion(_):
    """Each fuses the same claims, and reads one belief: at the end, or after every one."""
    for size in 1000, 1_000_000:
        rng = random.Random(size)
        statuses, shares = rng.choices(list(SETS), k=size), [rng.randint(1, 99) / 1000 for _ in range(size)]
        claims, atoms, few = list(zip(statuses, shares, strict=True)), sorted(WHOLE), min(size, 100_000)

        def ours(claims, read):
            evidence = Evidence()
            for status, share in claims:
                evidence.add(status, share)
                read and evidence.intervals()
            evidence.intervals()

        def in_bulk():
            (evidence := Evidence()).add_many(statuses, shares)
            evidence.intervals()

        def theirs(make, combine, believe):
            def step(read):
                return lambda fused, claim: (both := combine(fused, make(*claim)), read and believe(both))[0]

            return lambda claims, read: believe(reduce(step(read), claims, make("optional", 0)))

        peers = [
            theirs(
                lambda s, r: pybelief.MassFunction(atoms, named_focal_elements={SETS[s]: r, WHOLE: 1 - r}),
                pybelief.MassFunction.combine_dempster,
                lambda fused: fused.belief(SETS["optional"]),
            ),
            theirs(
                lambda s, r: pyds.MassFunction({SETS[s]: r, WHOLE: 1 - r}),
                pyds.MassFunction.combine_conjunctive,
                lambda fused: fused.bel(SETS["optional"]),
            ),
        ]
        rates = {"bulk": size / seconds(in_bulk), "singly": size / seconds(lambda: ours(claims, False))}
        rates["peer"] = max(few / seconds(lambda: peer(claims[:few], False)) for peer in peers)
        rates["reading_each"] = 1000 / seconds(lambda: ours(claims[:1000], True))
        rates["peer_reading_each"] = max(1000 / seconds(lambda: peer(claims[:1000], True)) for peer in peers)
        report("fusion", size=size, **rates)


if __name__ == "__main__":
    everything = [pipeline_rates, reading_during_a_backlog, sending, many_frames, may, one_large_frame, fusion]
    with stand() as new_pipeline:
        for part in everything:
            if not sys.argv[1:] or part.__name__ in sys.argv:
                part(new_pipeline)
