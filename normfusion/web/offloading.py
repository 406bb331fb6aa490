"""A question that takes long moves to a process of its own, where it cannot hold up other requests.

A thread would not do: sorting, encoding and freeing a hundred thousand frames each keep Python's lock throughout.
"""

import asyncio
import pickle
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from normfusion.client.base import BaseClient
from normfusion.client.client import Client
from normfusion.client.questions import TooManyRows
from normfusion.settings import Settings
from normfusion.web import answers

QUICK_SECONDS, QUICK_ROWS = 0.15, 100_000
MAX_PROCESSES = 4

_JSON = "application/json"


class Answerer:
    def __init__(self, client: BaseClient) -> None:
        self._client, self._processes = client, asyncio.Semaphore(MAX_PROCESSES)
        if isinstance(client, Client):  # another process could not see a pipeline in memory
            client.row_limit = QUICK_ROWS

    async def __call__(self, question: answers.Question) -> Response:
        answering = asyncio.ensure_future(question(self._client))
        try:
            await asyncio.wait([answering], timeout=QUICK_SECONDS if isinstance(self._client, Client) else None)
            if answering.done() and not isinstance(answering.exception(), TooManyRows):
                return Response(msgspec.json.encode(answering.result()), media_type=_JSON)
        finally:
            while answering.cancel():  # redis-py sometimes swallows a cancellation
                await asyncio.sleep(0.001)
        return _FromProcess(self._client.settings, question, self._processes)


class _FromProcess(Response):
    def __init__(self, settings: Settings, question: answers.Question, turns: asyncio.Semaphore) -> None:
        super().__init__()
        self._input, self._turns = pickle.dumps((settings, question)), turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._turns:
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", answers.__name__, stdin=pipe, stdout=pipe
            )
            assert process.stdin and process.stdout
            try:
                process.stdin.write(self._input)
                if not (status := await process.stdout.readline()):
                    raise HTTPException(503, "the process that was answering has ended: is memory short?")
                await StreamingResponse(_parts(process.stdout), int(status), media_type=_JSON)(scope, receive, send)
            finally:
                with suppress(ProcessLookupError):
                    process.kill()


async def _parts(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while part := await stream.read(1 << 18):
        yield part
