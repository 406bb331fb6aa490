"""This module reads a long file on a second core."""

import multiprocessing
import pickle
import signal
from collections.abc import Iterator
from socket import socket, socketpair
from typing import TypeVar

from normfusion.errors import Halted

T = TypeVar("T")


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield the same items and errors, made one step ahead by a forked process. What else it changes stays there."""
    ours, theirs = socketpair()
    child = multiprocessing.get_context("fork").Process(target=_write_all, args=(items, theirs, ours), daemon=True)
    with theirs:
        child.start()
    try:
        with ours, ours.makefile("rb") as stream:
            while not isinstance(item := pickle.load(stream), StopIteration):
                if isinstance(item, Exception):
                    raise item
                yield item
    except (EOFError, pickle.UnpicklingError):
        raise Halted("the process that was reading the file has been killed: is memory short?") from None
    finally:
        child.kill()
        child.join()


def _write_all(items: Iterator[object], stream: socket, parents_end: socket) -> None:
    parents_end.close()  # so that a write ends this process once the parent has gone
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        while True:
            stream.sendall(pickle.dumps(next(items), pickle.HIGHEST_PROTOCOL))
    except Exception as end:  # StopIteration too
        stream.sendall(pickle.dumps(end))
