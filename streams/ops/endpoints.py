"""This module serves /healthz, /readyz and /metrics."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from normfusion.errors import InvalidSettings
from normfusion.settings import Settings

Problems = Callable[[], list[str]]


async def serve(settings: Settings, *, stuck: Problems, unready: Problems) -> str:
    """Serve on the worker's own event loop, so that a blocked loop answers nothing. Return the address."""
    app = web.Application()
    app.add_routes(
        [web.get("/healthz", _probe(stuck)), web.get("/readyz", _probe(unready)), web.get("/metrics", _metrics)]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.web_host, settings.web_port).start()
    except OSError as error:
        where = f"{settings.web_host}:{settings.web_port}"
        raise InvalidSettings(f"cannot listen on {where} ({error.strerror}): set another NORMFUSION_WEB_PORT") from None
    return f"http://{settings.web_host}:{runner.addresses[0][1]}"


def _probe(problems: Problems) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        found = problems()
        return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]) + "\n")

    return answer


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
