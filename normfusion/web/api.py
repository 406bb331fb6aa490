"""This module holds the routes under /api."""

import asyncio
from functools import partial
from operator import methodcaller
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel

from normfusion.analysis.comparison import Comparison
from normfusion.analysis.explanation import Explanation
from normfusion.analysis.history import History
from normfusion.analysis.ranking import Order
from normfusion.client.base import BaseClient
from normfusion.client.encoding import checked
from normfusion.errors import InvalidEvent, NormfusionError, Rejected
from normfusion.events.schemas import event_schema
from normfusion.guardrails import Guardrail
from normfusion.results import Flip, Frame, Permission, RulingChange
from normfusion.web import answers
from normfusion.web.answers import Problem, status_of
from normfusion.web.offloading import Answerer
from normfusion.web.stream import ChangeStream

Several = Annotated[list[str], Query(default_factory=list)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Offset = Annotated[int, Query(ge=0)]


class Sent(msgspec.Struct):
    ids: list[str]


class MayBody(BaseModel, extra="forbid"):
    behavior: str
    populations: list[str]
    situation: list[str] = []
    never: list[Guardrail] = []
    entailments: list[str | tuple[str, str]] = []


_SHAPES: list[Any] = [Sent, Problem, Frame, list[Frame], list[str], Explanation, History, Comparison, Flip]
_SHAPES += [RulingChange, Permission]
_REFERENCES, COMPONENTS = msgspec.json.schema_components(_SHAPES, ref_template="#/components/schemas/{name}")


def _gives(shape: object, media_type: str = "application/json", status: int = 200) -> dict[int | str, dict[str, Any]]:
    def content(of: object, media: str) -> dict[str, Any]:
        return {"content": {media: {"schema": _REFERENCES[_SHAPES.index(of)]}}}

    return {
        status: content(shape, media_type),
        "4XX": content(Problem, "application/json") | {"description": "The cause"},
    }


def reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


def routes(client: BaseClient) -> APIRouter:
    api, answer = APIRouter(), Answerer(client)
    example = {"speaker": "mary", "population": "Flarps", "behavior": "wearing shoes", "status": "omissible"}
    takes = {"schema": {"oneOf": [event_schema(), {"type": "array", "items": event_schema()}]}, "example": example}

    @api.post(
        "/events",
        status_code=202,
        responses=_gives(Sent, status=202),
        openapi_extra={"requestBody": {"content": {"application/json": takes}}},
    )
    async def send(request: Request, wait: bool = False) -> Response:
        """Send one event, or an array. If any is invalid, none is sent.

        202 means that Kafka has them. With `wait`, 200 means that queries show them, and 409 that some reused an id.
        """
        body = await request.body()
        try:
            receipt = await client.send(
                await asyncio.to_thread(lambda: checked(_events(body), client.settings)), wait=wait
            )
        except NormfusionError as error:
            status = 409 if isinstance(error, Rejected) and error.ids else status_of(error)
            return reply(Problem(str(error), getattr(error, "rejections", []), list(error.ids)), status)
        return reply(Sent(receipt.ids), 200 if wait else 202)

    @api.get("/may", responses=_gives(Permission))
    async def may(behavior: str, population: Several, situation: Several) -> Response:
        """Answer yes, no or ask. Repeat `population`, the first of which to have a ruling decides, and `situation`."""
        return await answer(methodcaller("may", behavior, situation, population))

    @api.post("/may", responses=_gives(Permission))
    async def may_with_guardrails(asked: MayBody) -> Response:
        """Answer the same, under the asker's own guardrails as well as the service's."""
        own = {"never": asked.never, "entailments": asked.entailments}
        return await answer(methodcaller("may", asked.behavior, asked.situation, asked.populations, **own))

    @api.get("/populations", responses=_gives(list[str]))
    async def populations() -> Response:
        return await answer(methodcaller("populations"))

    @api.get("/frames", responses=_gives(list[Frame]))
    async def frames(
        population: str,
        context: Several,
        speaker: Several,
        behavior: str | None = None,
        require_all: bool = False,
        ruling: str | None = None,
    ) -> Response:
        """List a population's frames.

        Repeat `context` for exactly those conditions, and `speaker` for a set of agents.
        """
        who = {"speakers": speaker or None, "require_all": require_all, "ruling": ruling}
        return await answer(methodcaller("query", population, behavior, context or None, **who))

    @api.get("/frame", responses=_gives(Frame))
    async def frame(population: str, behavior: str, context: Several) -> Response:
        return await answer(partial(answers.one_frame, population=population, behavior=behavior, context=context))

    @api.get("/ranking", responses=_gives(list[Frame]))
    async def ranking(
        population: str,
        by: Order = "contested",
        search: str = "",
        limit: Limit = 50,
        offset: Offset = 0,
        ruling: str | None = None,
    ) -> Response:
        """Get a page of a population's frames, each marked settled, contested or unknown."""
        return await answer(methodcaller("rank", population, by, limit, offset, search=search, ruling=ruling))

    @api.get("/applicable", responses=_gives(list[Frame]))
    async def applicable(population: str, situation: Several, behavior: str | None = None) -> Response:
        """List the frames whose conditions all hold, most specific first. None means unknown, never permitted."""
        return await answer(methodcaller("applicable", population, situation, behavior))

    @api.get("/explanation", responses=_gives(Explanation))
    async def explanation(
        population: str, behavior: str, context: Several, speaker: Several, limit: Limit = 20
    ) -> Response:
        return await answer(
            methodcaller("explain", population, behavior, context, speakers=speaker or None, limit=limit)
        )

    @api.get("/history", responses=_gives(History))
    async def history(population: str, behavior: str, context: Several, status: str | None = None) -> Response:
        return await answer(methodcaller("history", population, behavior, context, status=status))

    @api.get("/comparison", responses=_gives(Comparison))
    async def comparison(population: Several, behavior: str | None = None, limit: Limit = 50) -> Response:
        return await answer(partial(answers.comparison, populations=population, behavior=behavior, limit=limit))

    @api.get("/flips", responses=_gives(Flip, "text/event-stream"), response_class=Response)
    async def flips(
        population: Several,
        behavior: Several,
        context: Several,
        status: Several,
        from_beginning: bool = False,
        after: str | None = None,
        last_event_id: Annotated[str | None, Header()] = None,
    ) -> Response:
        """Stream flips as server-sent events.

        Give the last id, as `Last-Event-ID` or `after`, to go on without loss.
        """
        filters = population, behavior, context or None, status
        return ChangeStream(client.subscribe(*filters, from_beginning=from_beginning, after=last_event_id or after))

    @api.get("/rulings", responses=_gives(RulingChange, "text/event-stream"), response_class=Response)
    async def rulings(
        population: Several,
        behavior: Several,
        context: Several,
        ruling: Several,
        from_beginning: bool = False,
        after: str | None = None,
        last_event_id: Annotated[str | None, Header()] = None,
    ) -> Response:
        """Stream changes of ruling, as `/flips` streams flips."""
        filters = population, behavior, context or None, ruling
        return ChangeStream(client.rulings(*filters, from_beginning=from_beginning, after=last_event_id or after))

    return api


def _events(body: bytes) -> list[Any]:
    """Split the body into events. Each stays as it was written, and is validated just as a Kafka record would be."""
    if not body.lstrip().startswith(b"["):
        return [msgspec.Raw(body)]
    try:
        return msgspec.json.decode(body, type=list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise InvalidEvent(f"body: is not a JSON array ({error})") from None
