"""This module runs a whole pipeline in one folder."""

import json
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from normfusion.errors import NormfusionError
from normfusion.local import servers
from normfusion.local.process import HOST, Process, free_port
from normfusion.settings import Settings

_LEAST_FREE_BYTES = 64 << 20


@dataclass(frozen=True)
class Stack:
    variables: dict[str, str]
    """These NORMFUSION_* variables lead to it."""
    processes: list[Process]
    page: str


@contextmanager
def local_stack(folder: Path | None, variables: Mapping[str, str], *, with_page: bool = False) -> Iterator[Stack]:
    """Run Kafka, Redis and one worker with these variables. Without a folder, the data is thrown away afterwards."""
    with ExitStack() as stack:
        how = signal.SIGTERM if folder else signal.SIGKILL
        folder = folder or Path(stack.enter_context(TemporaryDirectory(prefix="normfusion-")))
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise NormfusionError(f"another `normfusion dev` is using {folder}: stop it, or give --data") from None

        _check_space(folder)
        _discard_unfinished(folder)
        ports = _ports(folder / "ports.json", Settings.load(variables.get("NORMFUSION_CONFIG")).http_port)
        addresses = {
            "NORMFUSION_KAFKA": f"{HOST}:{ports['kafka']}",
            "NORMFUSION_REDIS": f"redis://{HOST}:{ports['redis']}",
        }
        kafka = servers.kafka(folder / "kafka", ports["kafka"], ports["controller"])
        redis = servers.redis(folder / "redis", ports["redis"])
        worker = servers.worker(folder / "worker.log", {**variables, **addresses})
        page = servers.page(folder / "serve.log", {**variables, **addresses}, ports["page"])
        processes = [kafka, redis, worker, page] if with_page else [kafka, redis, worker]
        for process in processes:
            stack.callback(process.stop, how)
            process.start()
        yield Stack(addresses, processes, f"http://{HOST}:{ports['page']}")


def _check_space(folder: Path) -> None:
    """Refuse a disk that is nearly full. A server that runs out of space cannot even write why to its log."""
    if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
        raise NormfusionError(
            f"the disk of {folder} has {free >> 20} MiB free, and Kafka needs {_LEAST_FREE_BYTES >> 20}: make room"
        )


def _discard_unfinished(folder: Path) -> None:
    """Remove Kafka's files if they have none of our topics.

    A first start that failed may have left them half written.
    """
    data = folder / "kafka" / "data"
    if data.exists() and not any(data.glob("*testimony*")):
        shutil.rmtree(data)


def _ports(saved: Path, page: int) -> dict[str, int]:
    """Return the ports of the last time, if they are free, so that other terminals' variables stay right."""
    last = {"page": page}
    with suppress(FileNotFoundError, ValueError):  # a full disk may have cut it short
        last = json.loads(saved.read_text()) | last
    ports = {name: free_port(last.get(name)) for name in ("kafka", "controller", "redis", "page")}
    saved.write_text(json.dumps(ports))
    return ports
