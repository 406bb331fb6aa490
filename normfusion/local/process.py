"""This module runs a child process that cannot outlive us, even if we are killed."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from normfusion.errors import NormfusionError

HOST = "127.0.0.1"

_START_SECONDS, _STOP_SECONDS = 120, 20
_WATCHER = 'read stopped || kill -KILL "$0"'  # its input ends without a line only when we have died
_handed_out: set[int] = set()


def free_port(preferred: int | None = None) -> int:
    """Return a port below the range of outgoing connections, so that it is still free when its server restarts."""
    while True:
        port, preferred = preferred or random.SystemRandom().randrange(20_000, 32_000), None
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class Process:
    """It can be stopped and started again. Ctrl-C does not reach it, so that its owner decides the order."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, ready: str, env: Mapping[str, str] | None = None
    ) -> None:
        """`ready` is what the log says once it has started."""
        self.name, self.command, self.log, self._ready, self._env = name, command, log, ready, env
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int:
        assert self._child
        return self._child.pid

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        self.stop()
        with self.log.open("wb") as log:
            self._child = subprocess.Popen(
                self.command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        watch = ["/bin/sh", "-c", _WATCHER, str(self.pid)]
        self._watcher = subprocess.Popen(
            watch, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._ready not in self.output():
            if not self.running or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.03)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def failure(self, what: str) -> NormfusionError:
        lines = [line for line in self.output().splitlines() if line and not line[0].isspace()]
        return NormfusionError(f"{self.name} {what}: {lines[-1] if lines else 'it said nothing'} (log: {self.log})")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Return its exit status."""
        if not (child := self._child):
            return None
        if child.poll() is None:
            os.kill(child.pid, how)
            try:
                child.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        self._watcher.communicate(b"\n")
        self._child = None
        return child.returncode
