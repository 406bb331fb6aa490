"""Servers of a test's own, which it may break."""

import signal
from contextlib import suppress

import redis

from normfusion.local import programs, servers
from normfusion.local.process import HOST, Process, free_port
from tests.support.pipeline import eventually


class Servers:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def close(self):
        for process in self.processes:
            process.stop(signal.SIGKILL)

    def started(self, *processes):
        self.processes += processes
        for process in processes:
            process.launch()
        for process in processes:
            process.wait_until_ready()
        return processes

    def kafka(self, brokers=1):
        """Their addresses, and the brokers."""
        ports = {node: (free_port(), free_port()) for node in range(1, brokers + 1)}
        common = {
            "controller.quorum.voters": ",".join(f"{node}@{HOST}:{port}" for node, (_, port) in ports.items()),
            "offsets.topic.replication.factor": brokers,
            "transaction.state.log.replication.factor": brokers,
            "transaction.state.log.min.isr": max(1, brokers - 1),
            "log.cleaner.backoff.ms": 500,
            "leader.imbalance.check.interval.seconds": 5,
        }
        nodes = [servers.kafka(self.folder / f"kafka-{n}", *ports[n], common | {"node.id": n}) for n in ports]
        return ",".join(f"{HOST}:{port}" for port, _ in ports.values()), self.started(*nodes)

    def redis(self, *flags):
        """A process, with its `port` and a `client`. It keeps only what it is told to save."""
        port = free_port()
        quick = ["--appendonly", "no", "--enable-debug-command", "local", "--repl-diskless-sync-delay", "0"]
        (process,) = self.started(servers.redis(self.folder / f"redis-{port}", port, *quick, *flags))
        process.port, process.client = port, redis.Redis(HOST, port, decode_responses=True, retry=None, protocol=2)
        return process

    def sentinel(self, master_port, *lines):
        """Its port."""
        port = free_port()
        config = self.folder / f"sentinel-{port}.conf"
        watching = [
            f"monitor main {HOST} {master_port} 1",
            "down-after-milliseconds main 1500",
            "failover-timeout main 3000",
        ]
        text = [
            f"bind {HOST}",
            f"port {port}",
            f"dir {self.folder}",
            *(f"sentinel {each}" for each in watching),
            *lines,
        ]
        config.write_text("\n".join(text).replace("PORT", str(port)))
        command = [programs.redis_server(), config, "--sentinel"]
        self.started(Process("Sentinel", command, config.with_suffix(".log"), "+monitor"))
        return port

    def cluster(self):
        """Three masters, and then a replica of each."""
        flags = ["--cluster-enabled", "yes", "--cluster-node-timeout", "2000"]
        nodes = [self.redis(*flags, "--cluster-port", str(free_port())) for _ in range(6)]
        for number, node in enumerate(nodes):
            node.id = node.client.execute_command("CLUSTER", "MYID")
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes[:3]):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", number * 16384 // 3, (number + 1) * 16384 // 3 - 1)
        for node in nodes[1:]:
            node.client.execute_command("CLUSTER", "MEET", HOST, nodes[0].port, nodes[0].command[-1])
        for master, replica in zip(nodes[:3], nodes[3:], strict=True):
            eventually(lambda: succeeds(replica, "CLUSTER", "REPLICATE", master.id))  # noqa: B023
        eventually(lambda: all(map(cluster_is_whole, nodes)))
        return nodes


def succeeds(node, *command):
    with suppress(redis.RedisError):
        return node.client.execute_command(*command)


def cluster_is_whole(node):
    described = succeeds(node, "CLUSTER", "NODES") or ""
    synced = described and node.client.info("replication").get("master_link_status", "up") == "up"
    state = described and node.client.execute_command("CLUSTER", "INFO")
    return synced and described.count("slave") == 3 and "fail" not in described and "cluster_state:ok" in state
