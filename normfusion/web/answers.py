"""This module makes questions into values that can be pickled. Run as a program, it answers a long one.

It reads the settings and the question from standard input, and writes a line with the status and then the JSON.
"""

import asyncio
import gc
import pickle
import sys
from collections.abc import Awaitable, Callable

import msgspec

from normfusion.analysis.comparison import Comparison
from normfusion.client.base import BaseClient
from normfusion.client.client import Client
from normfusion.errors import Halted, NormfusionError, NotFound, Rejection, Unavailable
from normfusion.results import Frame
from normfusion.settings import Settings

Question = Callable[[BaseClient], Awaitable[object]]


class Problem(msgspec.Struct, omit_defaults=True):
    error: str
    rejections: list[Rejection] = []
    ids: list[str] | None = None
    """After a send has failed, these are the events that may have counted. No others have."""


def status_of(error: Exception) -> int:
    return 404 if isinstance(error, NotFound) else 503 if isinstance(error, Unavailable | Halted) else 422


async def one_frame(client: BaseClient, *, population: str, behavior: str, context: list[str]) -> Frame:
    return (await client.query(population, behavior, context))[0]


async def comparison(client: BaseClient, *, populations: list[str], behavior: str | None, limit: int) -> Comparison:
    found = await client.compare(populations, behavior)
    return Comparison(found.norms[:limit], found.populations)


async def _answer(settings: Settings, question: Question) -> None:
    async with Client(settings) as client:
        try:
            status, body = 200, await question(client)
        except NormfusionError as error:
            status, body = status_of(error), Problem(str(error))
    sys.stdout.buffer.writelines([b"%d\n" % status, msgspec.json.encode(body)])
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.disable()  # it makes many objects and no cycles, and then it ends
    asyncio.run(_answer(*pickle.load(sys.stdin.buffer)))
