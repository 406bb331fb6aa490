"""This module finds Java, Kafka and Redis on PATH if they are recent enough, or else fetches them once into a cache."""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from normfusion.errors import NormfusionError


@cache
def java() -> Path:
    return _on_path("java", "-version", r'version "(\d+)', 17) or _from_conda("openjdk", "17.*") / "lib/jvm/bin/java"


@cache
def redis_server() -> Path:
    found = _on_path("redis-server", "--version", r"v=(\d+)", 7)
    return found or _from_conda("redis-server", ">=8") / "bin/redis-server"


@cache
def kafka_classpath() -> str:
    listing = (files("normfusion.local") / "kafka-jars.txt").read_text()
    jars = [line.split() for line in listing.splitlines() if not line.startswith("#")]

    def fetch(folder: Path) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(_fetch_jar, folder), *zip(*jars, strict=True)))
        shutil.rmtree(folder / "downloads")

    return f"{_once('kafka-' + hashlib.sha256(listing.encode()).hexdigest()[:12], 'Apache Kafka', fetch)}{os.sep}*"


def _on_path(name: str, flag: str, version: str, oldest: int) -> Path | None:
    if not (path := shutil.which(name)):
        return None
    said = subprocess.run([path, flag], capture_output=True, text=True)
    found = re.search(version, said.stdout + said.stderr)
    return Path(path) if found and int(found[1]) >= oldest else None


def _once(name: str, title: str, fetch: Callable[[Path], None]) -> Path:
    """Return a folder of the cache. An interrupted fetch starts over."""
    folder = user_cache_path("normfusion", ensure_exists=True) / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            print(f"Fetching {title} into {folder} (once)", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                fetch(folder)
            except Exception as error:
                cause = " ".join(str(error).split())[:200]
                raise NormfusionError(f"cannot fetch {title} ({cause}): check the network and try again") from None
            (folder / "complete").touch()
    return folder


def _from_conda(package: str, version: str) -> Path:
    async def install(folder: Path) -> None:
        import rattler

        records = await rattler.solve(
            ["conda-forge"], [f"{package} {version}"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, folder, show_progress=False)

    def fetch(folder: Path) -> None:
        with ThreadPoolExecutor(1) as pool:  # the caller's thread may be running a loop of its own
            pool.submit(asyncio.run, install(folder)).result()

    return _once(package, package, fetch)


def _fetch_jar(folder: Path, coordinates: str, checksum: str) -> None:
    from jgo.maven import MavenContext

    group, artifact, version = coordinates.split(":")
    maven = MavenContext(repo_cache=folder / "downloads", local_repos=[], timeout=60)
    jar = maven.project(group, artifact).at_version(version).artifact().resolve()
    if hashlib.sha256(jar.read_bytes()).hexdigest() != checksum:
        raise ValueError(f"{coordinates} has the wrong checksum")
    jar.rename(folder / jar.name)
