"""What is forgotten leaves Kafka too. Each search decodes all that is stored, and first finds what it looks for."""

import json

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter, ConfigResource

from normfusion import Unavailable
from normfusion.events.fields import now_ms
from normfusion.local import servers as local
from normfusion.local.process import HOST, free_port
from tests.faults.conftest import own  # noqa: F401
from tests.support.events import T0, retraction, said
from tests.support.pipeline import Pipeline, eventually, json_lines
from tests.support.stored import in_checkpoints, in_log, in_redis, stored_bytes

WORDS = b"Rumpel", b"stiltskin", b"spindle", b"spinning"
HERS = [
    said(f"spindle {n}", speaker="Rumpel", discourse="stiltskin", behavior=["spinning", "b"][n % 2], time=T0 + n)
    for n in range(200)
]


def with_her_in_a_checkpoint(pipeline):
    with pipeline.blocking_client() as client:
        client.send([*HERS, retraction("spindle 0", behavior="spinning"), said(behavior="b")])
        client.erase("someone else", purge=True)
        client.send([each | {"id": each["id"] + " again"} for each in HERS], wait=True)
    for place in in_redis, in_log, in_checkpoints:
        assert all(word in place(pipeline) for word in WORDS), place


def is_gone(pipeline):
    found = stored_bytes(pipeline)
    return not any(word in found for word in WORDS)


def partitions(pipeline):
    return json_lines(pipeline.run("status", "--json").stdout)[0]["redis"]["partitions"]


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_erase_with_purge_leaves_nothing_and_no_rebuild_shows_it(idle, policy):
    idle.start_worker(policy=policy)
    with_her_in_a_checkpoint(idle)
    done = idle.run("erase", "Rumpel", "--purge")
    assert "Erased 400 testimonies" in done.stderr and "The log has been purged" in done.stderr
    assert is_gone(idle) and idle.counts() == {"flarps|b|": 1}
    assert all(each["checkpoint"] and not each["purge_due_since"] for each in partitions(idle))

    flips = idle.flips()
    idle.workers[0].stop()
    idle.start_worker()  # the manifest has gone from the log
    idle.rebuild()
    assert is_gone(idle) and idle.flips() == flips

    with idle.blocking_client() as client:
        client.send([each | {"time": None} for each in HERS], wait=True)  # only their ids tell these copies
        assert idle.counts() == {"flarps|b|": 1} and not is_gone(idle)
        assert any(each["purge_due_since"] for each in partitions(idle))
        client.purge()
        assert is_gone(idle)
        client.send(said(behavior="spinning"), wait=True)
        last = max(each["version"] for each in flips if each["behavior"] == "spinning")
        assert client.get("flarps", "spinning").version == last + 1


def test_workers_purge_by_themselves_and_status_shows_what_is_due(pipeline):
    with_her_in_a_checkpoint(pipeline)
    done = pipeline.run("erase", "Rumpel")
    assert "within a day" in done.stderr and "gone from Kafka by" in done.stderr
    assert b"Rumpel" in in_log(pipeline) and b"Rumpel" not in in_redis(pipeline)
    assert pipeline.run("status").stdout.count("purge due since") == 2
    pipeline.workers[0].stop()
    pipeline.start_worker(purge_delay="1s")
    eventually(lambda: is_gone(pipeline))
    eventually(lambda: "purge due" not in pipeline.run("status").stdout)


def test_a_burst_of_erasures_is_swept_and_an_export_meanwhile_leaves_them_out(idle):
    worker = idle.launch_tampered("STOP", "sweeping", "at_once")
    worker.wait_until_ready()
    with idle.blocking_client() as client:
        client.send([*HERS, *(said(n, speaker=n, behavior=str(n % 9)) for n in range(50))], wait=True)
        client.send([{"type": "erasure", "id": f"for {n}", "speaker": n} for n in ["Rumpel", *range(40)]])
        eventually(lambda: "FIRED" in worker.output())
        assert b"Rumpel" in in_redis(idle) and "Rumpel" not in json.dumps([*client.export()])
        worker.stop(9)
        idle.start_worker()
        client.purge()
    assert is_gone(idle) and sum(idle.counts().values()) == 10
    assert {each["cause"] for each in idle.flips() if each["behavior"] == "spinning" and not each["truth"]} == {
        "for Rumpel"
    }


def test_drop_asks_first_and_takes_the_names_out_of_everything(pipeline):
    pipeline.produce([*(each | {"population": "straw"} for each in HERS), said()])
    assert pipeline.run("rename", "straw", "spinning", "weaving").returncode == 0
    refused = pipeline.run("drop", "straw", input="")
    assert refused.returncode == 1 and "2 testimonies in 2 frames" in refused.stderr and "--yes" in refused.stderr
    assert all(word in stored_bytes(pipeline) for word in (*WORDS, b"straw", b"weaving"))
    assert pipeline.run("drop", "straw", input="y\n").returncode == 0
    assert not any(word in stored_bytes(pipeline) for word in (*WORDS, b"straw", b"weaving"))
    assert pipeline.run("drop", "straw", "--yes").returncode == 0
    pipeline.rebuild()
    assert pipeline.counts() == {"flarps|wearing shoes|": 1}


def test_a_merge_asks_first(pipeline):
    pipeline.produce([said(behavior="a"), said("e2", behavior="b", speaker="bo")])
    pipeline.settle()
    assert pipeline.run("rename", "flarps", "a", "b", input="n\n").returncode == 1 and len(pipeline.counts()) == 2
    assert "Merged 'a' into 'b'" in pipeline.run("rename", "flarps", "a", "b", input="y\n").stderr
    assert pipeline.counts() == {"flarps|b|": 2} and "'a' stands for 'b'" in pipeline.run("export").stderr


def test_a_worker_restarts_with_any_value_that_a_setting_has_had(idle):
    idle.start_worker(threshold=0.95)
    idle.produce([said(reliability=0.7)])
    idle.settle()
    assert "would change 1 verdict and 0 rulings" in idle.run("configure", "--threshold", 0.8, "--dry-run").stdout
    assert "from 0.95 to 0.8" in idle.run("configure", "--threshold", 0.8, quorum=5).stdout  # variables change nothing
    idle.run("erase", "no one", "--purge")
    idle.run("configure", "--threshold", 0.7)
    documents = idle.documents()
    for threshold in 0.95, 0.8, 0.7:  # from the manifest, a checkpoint and the log
        idle.workers[-1].stop()
        idle.redis.delete(*idle.redis.keys(idle.prefix + ":*"))
        idle.start_worker(threshold=threshold)
        eventually(lambda: idle.documents() == documents and "threshold=0.7," in idle.run("status").stdout)
    assert (
        "NORMFUSION_THRESHOLD=0.7 or leave them unset, or run `normfusion configure`"
        in idle.run("worker", threshold=0.6).stderr
    )


def test_a_file_that_is_past_the_horizon_is_pointed_out(idle):
    idle.start_worker(horizon="90d")
    lines = json.dumps(said(time="2020-01-01T00:00:00Z")) + "\n" + json.dumps(said("new", speaker="bo"))
    for command in ("send", "-", "--wait"), ("fold", "-", "--horizon", "90d"):
        assert "1 testimony is past the horizon of 90d" in idle.run(*command, input=lines).stderr
    eventually(lambda: idle.counts() == {"flarps|wearing shoes|": 1})


def test_new_topics_keep_a_fortnight_and_erase_says_if_one_keeps_more(idle):
    idle.create_topic("testimony", 2, **{"retention.ms": "-1"})
    idle.start_worker()
    (described,) = idle.admin.describe_configs([ConfigResource("topic", idle.topic("testimony-rejected"))]).values()
    assert described.result()["retention.ms"].value == str(14 * 86_400_000)
    idle.produce([said()])
    assert "FOR EVER" in idle.run("erase", "mary").stderr


def test_rights_and_a_kafka_that_will_not_delete(own, servers, tmp_path, request):  # noqa: F811
    acls = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
    own.started(
        local.kafka(
            tmp_path / "kafka", port := free_port(), free_port(), acls | {"allow.everyone.if.no.acl.found": "true"}
        )
    )
    pipeline = Pipeline(f"{HOST}:{port}", servers[1], tmp_path)
    request.addfinalizer(pipeline.close)
    worker, log = pipeline.start_worker(), ("topic", pipeline.topic("testimony-by-frame"), "literal", "User:*", "*")

    def deny(operation):
        bindings = [AclBinding(*log, "all", "allow"), AclBinding(*log, operation, "deny")]
        for each in pipeline.admin.create_acls(bindings).values():
            each.result()

    deny("delete")
    with pipeline.blocking_client() as client:
        client.send(HERS, wait=True)
        with pytest.raises(Unavailable, match=r"log is not purged.*allow them Delete"):
            client.erase("Rumpel", purge=True)
        assert "cannot purge" in pipeline.run("status").stdout and "CANNOT" in pipeline.run("erase", "Rumpel").stderr
        client.send(said(time=now_ms()), wait=True)
        assert pipeline.counts() == {"flarps|wearing shoes|": 1}

        for each in pipeline.admin.delete_acls([AclBindingFilter(*log, "delete", "deny")]).values():
            each.result()
        eventually(lambda: pipeline.run("erase", "Rumpel", "--purge").returncode == 0)
        assert is_gone(pipeline)

    worker.stop()
    deny("write")
    eventually(lambda: "operator" in pipeline.run("configure", "--quorum", 2).stderr)
