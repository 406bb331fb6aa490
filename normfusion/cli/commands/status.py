from typing import Any

import click

from normfusion.cli import options
from normfusion.errors import Unavailable


@click.command()
@options.as_json
@options.servers
def status(form: str | None, flags: options.Given) -> None:
    """Show the servers, the stored settings, the workers, the lag, the counts, and checkpoints and purges.

    Exits with 1 if a server is away, no worker is running, or a partition has work waiting and does not move
    for 15 seconds.
    """
    import asyncio
    import sys

    from normfusion.backends.status import kafka_status, redis_status
    from normfusion.cli import output

    settings = options.load(flags)

    def attempt(asking: Any) -> dict[str, Any]:
        try:
            return dict(asyncio.run(asking))
        except Unavailable as error:
            return {"error": str(error)}

    redis = attempt(redis_status(settings))
    kafka = attempt(kafka_status(settings, redis.get("positions")))
    if form:
        output.json_lines([{"kafka": kafka, "redis": redis}])
    else:
        output.table(["pipeline", settings.namespace or "(no namespace)"], _kafka_rows(kafka) + _redis_rows(redis))
    sys.exit(1 if "error" in redis or not kafka.get("workers") or kafka["stopped"] else 0)


def _kafka_rows(kafka: dict[str, Any]) -> list[tuple[str, str]]:
    if "error" in kafka:
        return [("Kafka", kafka["error"])]
    workers = ["{name} at {host}: routing {routing}, folding {folding}".format(**each) for each in kafka["workers"]]
    return [
        ("Kafka", "{address}, brokers: {brokers}".format(**kafka)),
        *(("worker", each) for each in workers or ["none: start `normfusion worker`"]),
        ("lag", "{events:,} events to route, {blocks:,} blocks to fold".format(**kafka["lag"])),
        *(("stopped", f"{each}: see its worker's /readyz or log") for each in kafka["stopped"] if workers),
        ("rejections", f"{kafka['rejections']:,}"),
    ]


def _redis_rows(redis: dict[str, Any]) -> list[tuple[str, str]]:
    if "error" in redis:
        return [("Redis", redis["error"])]
    stored = ", ".join(f"{name}={value}" for name, value in (redis["settings"] or {}).items() if name != "pipeline")
    return [
        ("Redis", "{address}, version {version}".format(**redis) + (", cluster" if redis["cluster"] else "")),
        ("settings", stored or "none stored yet"),
        *((name, f"{count:,}") for name, count in redis["counts"].items()),
        *((f"partition {number}", _partition(each)) for number, each in enumerate(redis["partitions"])),
    ]


def _partition(partition: dict[str, Any]) -> str:
    from normfusion.cli.output import moment

    last, since, refused = partition["checkpoint"], partition["purge_due_since"], partition["purge_refused"]
    parts = [
        partition["busy"],
        f"checkpoint at offset {last['offset']:,}, {moment(last['time'])}" if last else "no checkpoint",
        since and f"purge due since {moment(since)}",
        refused and f"cannot purge: {refused}",
    ]
    return "; ".join(filter(None, parts))
