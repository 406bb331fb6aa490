"""This module holds the app, and running it."""

import gc
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles

from normfusion.client.base import BaseClient
from normfusion.errors import InvalidSettings, NormfusionError
from normfusion.web.answers import Problem, status_of
from normfusion.web.api import COMPONENTS, reply, routes
from normfusion.web.guard import API, Guard, is_loopback, origins

_SHORTEST_TOKEN = 16


def make_app(client: BaseClient) -> FastAPI:
    """It closes the client when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with client:
            yield

    settings = client.settings
    app: FastAPI = FastAPIOffline(title="normfusion", version=version("normfusion"), redoc_url=None, lifespan=lifespan)
    documented = [Depends(HTTPBearer(auto_error=False))] if settings.http_token else []  # `Guard` does the checking
    app.include_router(routes(client), prefix=API.rstrip("/"), dependencies=documented)
    app.add_api_route("/healthz", lambda: "ok", include_in_schema=False)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    for kind in NormfusionError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, _problem)
    app.add_middleware(Guard, settings=settings)
    app.add_middleware(
        CORSMiddleware, allow_origins=origins(settings), allow_methods=["GET", "POST"], allow_headers=["*"]
    )
    app.openapi().setdefault("components", {}).setdefault("schemas", {}).update(COMPONENTS)
    return app


async def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply(Problem(error.detail), error.status_code)
    if isinstance(error, RequestValidationError):
        return reply(Problem("; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())), 422)
    return reply(Problem(str(error)), status_of(error))


def run(client: BaseClient) -> None:
    host, port, token = client.settings.http_host, client.settings.http_port, client.settings.http_token
    if not is_loopback(host) and len(token) < _SHORTEST_TOKEN:
        raise InvalidSettings(f"to listen on {host}, set NORMFUSION_HTTP_TOKEN to {_SHORTEST_TOKEN} characters or more")
    app = make_app(client)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InvalidSettings(f"cannot listen on {host}:{port} ({error.strerror}): give another --port") from None
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Serving the live page at {address} and the API's at {address}/docs", file=sys.stderr, flush=True)
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)  # a full collection holds up every request
    sys.setswitchinterval(0.001)  # the event loop waits this long, at each step, for a thread that is computing
    config = uvicorn.Config(app, log_level="critical", ws="none", timeout_graceful_shutdown=2, limit_concurrency=1000)
    uvicorn.Server(config).run([listener])
