import asyncio
import json
from itertools import islice

import httpx
import pytest
import uvicorn

from normfusion.local.process import HOST, free_port
from normfusion.testing import MemoryClient
from normfusion.web import guard, offloading, stream
from normfusion.web.server import make_app
from tests.support.events import said
from tests.support.pipeline import run

TOKEN = "a token of some length"


@pytest.fixture
def service(common, serve):
    return serve(common)


@pytest.fixture
def http(service):
    with httpx.Client(base_url=service.url, timeout=30, trust_env=False) as client:
        yield client


def test_posting_and_asking(http):
    where = {"population": "Web/1?", "behavior": "go(?x)", "context": ["in(?x)", "a&b"]}
    assert http.post("/api/events", json=said(None, **where)).status_code == 202
    reply = http.post("/api/events?wait=true", json=[said(**where), said(**where | {"population": "web 2"})])
    assert (reply.status_code, reply.json()) == (200, {"ids": ["e1", "e1"]})

    def ask(path, **parameters):
        return http.get(f"/api/{path}", params=parameters).raise_for_status().json()

    assert ask("frame", **where)["count"] == 2 and "web/1?" in ask("populations")
    assert ask("frames", population="web/1?") == [ask("frame", **where)]
    assert ask("frames", **where, speaker=["mary", "bo"], require_all=True)[0]["missing"] == ["bo"]
    assert ask("ranking", population="web/1?")[0]["standing"] == "settled"
    assert ask("applicable", population="web/1?", situation=["a&b", "in(ann)"])[0]["behavior"] == "go(ann)"
    assert ask("explanation", **where)["repeaters"] == {"mary": 2} and ask("history", **where)["counts"] == [0, 1, 2]
    assert len(ask("comparison", population=["web/1?", "web 2"])["norms"]) == 1


def test_errors_name_their_cause(http):
    good = said(population="errors")
    for reply, status, cause in [
        (http.post("/api/events", json=[good, said(contxt=1)]), 422, "event 1: contxt:"),
        (http.get("/api/frames?population=errors"), 404, "no population 'errors'"),
        (http.post("/api/events", content=b'{"reliability": NaN'), 422, "not valid JSON"),
        (http.post("/api/events", content=b""), 422, "no value"),
        (http.post("/api/events", content=b"[" * 100_000), 422, "not a JSON array"),
        (http.post("/api/events?wait=1", json=[good, good | {"status": "optional"}]), 409, "event 1: id:"),
        (http.post("/api/events", content=b" " * (9 << 20)), 413, "8 MiB"),
        (http.post("/api/events", content=iter([b" " * (1 << 20)] * 9)), 413, "8 MiB"),
        (http.get("/api/frames"), 422, "population"),
        (http.get("/api/flips?after=1.2.3.4.5"), 422, "another pipeline"),
        (http.get("/api/flips?status=rude"), 422, "'rude'"),
    ]:
        assert reply.status_code == status and cause in reply.json()["error"], reply.text


def events(reply):
    """Pairs of an id and a flip, or None for a keepalive."""
    fields = {}
    for line in reply.iter_lines():
        if line:
            fields |= [line.split(": ", 1)]
        else:
            yield fields["id"], json.loads(fields.get("data", "null"))
            fields = {}


def test_server_sent_events_resume_without_loss_across_a_restart(http, service):
    def flips(count, last_id):
        with http.stream("GET", "/api/flips?population=sse", headers={"Last-Event-ID": last_id}) as reply:
            return list(islice((each for each in events(reply) if each[1]), count))

    with http.stream("GET", "/api/flips") as reply:
        start, _ = next(events(reply))
    http.post("/api/events", json=[said(population=["sse", "other"], behavior=str(n)) for n in range(20)])
    seen = flips(7, start)
    service.start()
    seen += flips(13, seen[-1][0])
    assert sorted(int(flip["behavior"]) for _, flip in seen) == list(range(20))


def test_host_origin_and_token(common, serve, http):
    assert http.get("/api/populations", headers={"Host": "evil.example"}).status_code == 403
    for origin in "http://evil.example", "null", f"http://{HOST}:1":
        assert http.post("/api/events", json=said(), headers={"Origin": origin}).status_code == 403
    assert http.get("/api/populations", headers={"Origin": str(http.base_url).rstrip("/")}).status_code == 200

    url = serve(common, http_token=TOKEN, http_origins="https://app.example").url + "/api/populations"
    for given, status in ({}, 401), ({"Authorization": "Bearer no"}, 401), ({"Authorization": f"Bearer {TOKEN}"}, 200):
        reply = http.get(url, headers=given | {"Origin": "https://app.example"})
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, "https://app.example")

    done = run("serve", "--host", "0.0.0.0", "--port", 0)
    assert done.returncode == 1 and "NORMFUSION_HTTP_TOKEN" in done.stderr


def test_a_missing_server_is_503(idle, serve):
    reply = httpx.get(serve(idle, redis=f"redis://{HOST}:{free_port()}").url + "/api/populations", trust_env=False)
    assert reply.status_code == 503 and "cannot reach Redis" in reply.json()["error"]


async def test_slow_and_surplus_subscribers_are_dropped(monkeypatch):
    monkeypatch.setattr(guard, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(stream, "MAX_SUBSCRIBERS", 1)
    client, port = MemoryClient(), free_port()
    server = uvicorn.Server(
        uvicorn.Config(make_app(client), HOST, port, log_level="critical", timeout_graceful_shutdown=1)
    )
    serving = asyncio.create_task(server.serve())
    while not server.started:
        await asyncio.sleep(0.01)

    async def status_of(request):
        reader, writer = await asyncio.open_connection(HOST, port)
        writer.write(
            request
            + b" HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
            + (b"9" if b"POST" in request else b"0")
            + b"\r\n\r\n"
        )
        return int((await reader.readline()).split()[1]), writer

    status, deaf = await status_of(b"GET /api/flips")
    assert (status, (await status_of(b"GET /api/flips"))[0], (await status_of(b"POST /api/events"))[0]) == (
        200,
        503,
        408,
    )
    for turn in range(200):
        await client.send([said(behavior=f"{turn} {n}".ljust(1000, "x")) for n in range(200)])
        await asyncio.sleep(0.05)
        if not stream.ChangeStream.subscribers:
            break
    assert not stream.ChangeStream.subscribers
    deaf.close()
    server.should_exit = True
    await serving


async def test_a_question_that_moves_to_a_process_gets_the_same_reply(common, monkeypatch):
    async with common.client() as client:
        await client.send([said(population="moved", behavior=str(n)) for n in range(1500)], wait=True)
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(make_app(client)), base_url="http://localhost"
        ) as http:
            for path in "frames?population=moved", "frame?population=moved&behavior=unheard":
                replies = []
                for seconds in 60, 0:
                    monkeypatch.setattr(offloading, "QUICK_SECONDS", seconds)
                    replies.append(await http.get(f"/api/{path}"))
                here, there = replies
                assert (here.status_code, here.json()) == (there.status_code, there.json())
                assert "content-length" in here.headers and "content-length" not in there.headers


def test_rulings_and_may(http):
    crowd = [said(n, "optional", speaker=n, population="web crowd") for n in range(10)]
    assert http.post("/api/events?wait=true", json=crowd).status_code == 200
    found = http.get("/api/may", params={"behavior": "wearing shoes", "population": ["no one", "web crowd"]}).json()
    assert (found["answer"], found["required"], found["frames"][0]["ruling"]) == ("yes", False, "optional")
    asked = {"behavior": "wearing shoes", "populations": ["web crowd"]}
    assert http.post("/api/may", json=asked | {"never": [{"behavior": "Wearing shoes"}]}).json()["answer"] == "no"
    assert http.post("/api/may", json=asked).json()["answer"] == "yes"
    assert http.post("/api/may", json=asked | {"nevr": []}).status_code == 422
    assert http.post("/api/may", json=asked | {"entailments": ["half a rule"]}).status_code == 422
    for ruling, count in ("optional", 1), ("forbidden", 0):
        for route in "frames", "ranking":
            assert len(http.get(f"/api/{route}", params={"population": "web crowd", "ruling": ruling}).json()) == count
    with http.stream("GET", "/api/rulings?population=web crowd&from_beginning=true") as reply:
        data = next(line for line in reply.iter_lines() if line.startswith("data: {"))
    assert json.loads(data[6:]).items() >= {"ruling": "optional", "previous": None, "cause": "9"}.items()
