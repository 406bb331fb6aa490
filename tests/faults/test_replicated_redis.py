import signal
import time

import redis

from normfusion.local.process import HOST
from tests.faults.rig import PARTITIONS
from tests.faults.topologies import cluster_is_whole
from tests.support.events import said
from tests.support.pipeline import eventually, json_lines


def works_through_client_and_commands(rig):
    with rig.blocking_client() as client:
        client.send([said(population="asked", behavior=str(n), time=10**12) for n in range(20)], wait=True)
        assert len(client.list("asked")) == 20 and "asked" in client.populations()
        assert all(client.get("asked", str(n)).count == 1 for n in range(20))
    assert len(json_lines(rig.run("query", "asked", "--json").stdout)) == 20
    with rig.blocking_client() as client:
        client.rename("asked", "0", "renamed")
        assert client.get("asked", "renamed").count == 1 and client.drop("asked").frames == 20
        rig.dropped.add("asked|")
        rig.redis.flushall()
        rig.recover()
        assert "asked" not in client.populations()
    assert rig.run("status").returncode == 0


def test_failover_to_a_replica_that_is_behind(servers, own, make_rig):
    master = own.redis()
    replica = own.redis("--replicaof", HOST, str(master.port))
    eventually(lambda: master.client.info("replication").get("slave0", {}).get("state") == "online")
    sentinel = own.sentinel(master.port)
    rig = make_rig(servers[0], f"redis+sentinel://{HOST}:{sentinel}/main")
    rig.master = lambda: master.client

    def failover(rig):
        replica.client.config_set("masterauth", "wrong")  # so that it cannot come back
        master.client.client_kill_filter(_type="replica")
        rig.recover()
        assert replica.client.dbsize() < master.client.dbsize()
        master.stop(signal.SIGKILL)
        eventually(lambda: replica.client.info("replication")["role"] == "master")
        rig.master = lambda: replica.client

    rig.begin().survive(failover)
    works_through_client_and_commands(rig)
    rig.check()


def test_cluster_through_a_slot_migration_and_a_failover(servers, own, make_rig):
    nodes = own.cluster()
    rig = make_rig(servers[0], "redis://" + ",".join(f"{HOST}:{node.port}" for node in nodes[:3]))
    rig.cluster = nodes
    rig.master = lambda: redis.RedisCluster(HOST, nodes[-1].port, decode_responses=True)
    slots = [redis.crc.key_slot(str(number).encode()) for number in range(PARTITIONS)]

    def holder(slot):
        return next(node for node in nodes[:3] if node.client.execute_command("CLUSTER", "COUNTKEYSINSLOT", slot))

    def slot_migration(rig):
        source = holder(slot := rig.rng.choice(slots))
        target = rig.rng.choice([node for node in nodes[:3] if node is not source])
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 2):
            source.client.migrate(HOST, target.port, keys, 0, 5000)
            time.sleep(0.05)  # long enough for commits to meet a slot that is half moved
        for node in (target, source):
            node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target.id)
        assert holder(slot) is target

    def cluster_failover(rig):
        master = holder(slots[0])
        replica = nodes[nodes.index(master) + 3]
        master.stop(signal.SIGKILL)
        eventually(lambda: replica.client.info("replication")["role"] == "master")
        rig.recover()
        master.start()
        eventually(lambda: all(map(cluster_is_whole, nodes)))

    rig.begin()
    assert len({holder(slot) for slot in slots}) == 3
    for fault in slot_migration, slot_migration, cluster_failover:
        rig.survive(fault)
    works_through_client_and_commands(rig)
    rig.check()
