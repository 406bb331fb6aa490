"""This module runs Kafka, Redis and a worker as processes that keep to one folder and listen on loopback."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from normfusion.errors import NormfusionError
from normfusion.launch import WORKER, WORKER_DEFAULTS
from normfusion.local import programs
from normfusion.local.process import HOST, Process
from normfusion.settings import PREFIX

_SMALL_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_CLUSTER_ID = "bm9ybWZ1c2lvbi1sb2NhbA"


def kafka(
    folder: Path,
    port: int,
    controller_port: int,
    properties: Mapping[str, object] | None = None,
    format_flags: Sequence[str] = (),
    jvm: Sequence[str] = _SMALL_JVM,
) -> Process:
    """Return one node in KRaft mode, which is a whole cluster unless `properties` say otherwise."""
    defaults = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "log.dirs": (folder / "data").resolve(),
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "log.cleaner.dedupe.buffer.size": 16 << 20,
    }
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "kafka.properties"
    config.write_text(
        "".join(f"{name}={_escaped(value)}\n" for name, value in {**defaults, **(properties or {})}.items())
    )
    java = [str(programs.java()), *jvm, "-cp", programs.kafka_classpath()]
    if not (folder / "data/meta.properties").exists():
        storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={_CLUSTER_ID}", "-c", str(config), *format_flags]
        if (done := subprocess.run(java + storage, capture_output=True, text=True)).returncode:
            causes = [line for line in done.stderr.splitlines() if line[:1].isalpha()]
            raise NormfusionError(f"Kafka could not format {folder}: {causes[-1] if causes else done.returncode}")
    return Process("Kafka", [*java, "kafka.Kafka", config], folder / "kafka.log", "Kafka Server started")


def _escaped(value: object) -> str:
    """Return a value as Java reads properties: in Latin-1, with backslash escapes."""
    units = memoryview(str(value).encode("utf-16")[2:]).cast("H")
    return "".join(chr(unit) if 32 <= unit < 127 and unit != ord("\\") else f"\\u{unit:04x}" for unit in units)


def redis(folder: Path, port: int, *flags: str) -> Process:
    folder.mkdir(parents=True, exist_ok=True)
    defaults = ["--bind", HOST, "--port", str(port), "--dir", str(folder), "--appendonly", "yes", "--save", ""]
    return Process("Redis", [programs.redis_server(), *defaults, *flags], folder / "redis.log", "Ready to accept")


def worker(log: Path, settings: Mapping[str, str], command: Sequence[str] = WORKER) -> Process:
    """Return a worker's process. `settings` are NORMFUSION_* variables, on top of our own."""
    return Process(
        "The worker",
        command,
        log,
        "assigned:",
        {**WORKER_DEFAULTS, **os.environ, **settings, PREFIX + "LOG_LEVEL": "info"},
    )


def page(log: Path, settings: Mapping[str, str], port: int) -> Process:
    command = [sys.executable, "-P", "-m", "normfusion", "serve", "--host", HOST, "--port", str(port)]
    return Process("The web service", command, log, "Serving", {**os.environ, **settings})
