"""What topics get when a worker starts before all the brokers have."""

import pytest

from normfusion.local import servers as local
from normfusion.local.process import HOST, free_port
from tests.support.pipeline import Pipeline, eventually

TOPICS = "testimony", "testimony-by-frame", "norm-changes", "rulings", "testimony-rejected", "normfusion-offsets"


@pytest.mark.parametrize("others", ["never started", pytest.param("down", marks=pytest.mark.long)])
def test_topics_get_three_replicas_while_one_of_three_brokers_is_up(own, servers, tmp_path, request, others):
    ports, controller = [free_port() for _ in range(3)], free_port()
    common = {"controller.quorum.voters": f"0@{HOST}:{controller}"}
    common["offsets.topic.replication.factor"] = 3 if others == "never started" else 1
    only_broker = [{"process.roles": "broker", "listeners": f"PLAINTEXT://{HOST}:{port}"} for port in ports]
    first, *rest = (
        local.kafka(
            tmp_path / f"kafka-{n}", ports[n], controller, common | {"node.id": n} | (only_broker[n] if n else {})
        )
        for n in range(3)
    )
    pipeline = Pipeline(f"{HOST}:{ports[0]}", servers[1], tmp_path)
    request.addfinalizer(pipeline.close)
    own.started(first)
    if others == "down":
        for broker in own.started(*rest):
            broker.stop()
    worker = pipeline.launch_worker()
    eventually(lambda: "paused" in worker.output() or "assigned" in worker.output(), what=worker.output)
    own.started(*rest)
    worker.wait_until_ready()
    found = pipeline.admin.list_topics(timeout=20).topics
    assert {len(each.replicas) for name in TOPICS for each in found[pipeline.topic(name)].partitions.values()} == {3}
