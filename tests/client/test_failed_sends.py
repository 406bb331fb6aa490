"""Whatever goes wrong with a send, the caller learns which events may have counted."""

import json
import signal

import httpx
import pytest
from confluent_kafka.admin import AclBinding

from normfusion import Unavailable
from normfusion.local import servers as local
from normfusion.local.process import HOST, free_port
from tests.faults.conftest import own  # noqa: F401
from tests.support.events import said
from tests.support.pipeline import Pipeline, eventually
from tests.web.conftest import serve  # noqa: F401


def test_redis_goes_away(idle, own, serve):  # noqa: F811
    store = own.redis()
    idle.settings["redis"] = f"redis://{HOST}:{store.port}"
    idle.start_worker()
    url = serve(idle).url + "/api/events?wait=true"
    assert httpx.post(url, json=said(), trust_env=False).status_code == 200
    with idle.blocking_client() as client:
        receipt = client.send(said(None))
        client.wait(receipt)
        store.stop(signal.SIGKILL)
        reply = httpx.post(url, json=said("e2"), trust_env=False)
        assert (reply.status_code, reply.json()["ids"], len(idle.consume("testimony"))) == (503, [], 2)
        with pytest.raises(Unavailable, match="may have counted") as raised:
            client.wait(receipt := client.send([said(None), said(None)]))
        assert raised.value.ids == receipt.ids


def test_no_worker_runs(idle, serve):  # noqa: F811
    reply = httpx.post(serve(idle).url + "/api/events?wait=true", json=said(None), trust_env=False, timeout=60)
    (record,) = idle.consume("testimony")
    assert (reply.status_code, reply.json()["ids"]) == (503, [json.loads(record.value())["id"]])


def test_kafka_hides_the_log_and_then_goes_away(own, servers, tmp_path, request):  # noqa: F811
    acls = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
    acls["allow.everyone.if.no.acl.found"] = "true"
    (broker,) = own.started(local.kafka(tmp_path / "kafka", port := free_port(), free_port(), acls))
    pipeline = Pipeline(f"{HOST}:{port}", servers[1], tmp_path)
    request.addfinalizer(pipeline.close)
    pipeline.start_worker().stop()
    hidden = AclBinding("topic", pipeline.topic("testimony-by-frame"), "literal", "User:*", "*", "all", "deny")
    pipeline.admin.create_acls([hidden])[hidden].result()
    eventually(lambda: not pipeline.partitions("testimony-by-frame"))

    with pipeline.blocking_client() as client:
        with pytest.raises(Unavailable, match=r"hides the topic .*testimony-by-frame") as raised:
            client.send(said(), wait=True)
        assert not raised.value.ids and not pipeline.consume("testimony")
        client.send(said())
        broker.stop(signal.SIGKILL)
        with pytest.raises(Unavailable, match="2 events from 'a' to 'b' may have counted") as raised:
            client.send([said("a"), said("b")])
        assert raised.value.ids == ["a", "b"]
