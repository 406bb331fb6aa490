"""A fetch that cannot finish in time is reported, and tried again in a way that can."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

from normfusion.local import servers as local
from normfusion.local.process import HOST, free_port
from tests.support.events import said
from tests.support.pipeline import Pipeline, eventually, http

BYTES_A_SECOND = 250_000


class _Throttle(socketserver.BaseRequestHandler):
    def handle(self):
        def relay(source, target, pause):
            with suppress(OSError):
                while data := source.recv(1 << 14):
                    target.sendall(data)
                    time.sleep(pause * len(data))
                target.shutdown(socket.SHUT_RDWR)

        with suppress(OSError), socket.create_connection((HOST, self.server.broker)) as broker:
            threading.Thread(target=relay, args=(self.request, broker, 0), daemon=True).start()
            relay(broker, self.request, 1 / BYTES_A_SECOND)


def test_a_fetch_that_takes_over_ten_seconds(own, servers, tmp_path, request):
    port, controller = free_port(), free_port()
    link = socketserver.ThreadingTCPServer((HOST, free_port()), _Throttle)
    link.broker, link.daemon_threads, link.block_on_close = port, True, False
    threading.Thread(target=link.serve_forever, daemon=True).start()
    request.addfinalizer(link.shutdown)
    address = f"{HOST}:{link.server_address[1]}"
    own.started(local.kafka(tmp_path / "kafka", port, controller, {"advertised.listeners": f"PLAINTEXT://{address}"}))
    pipeline = Pipeline(address, servers[1], tmp_path)
    request.addfinalizer(pipeline.close)

    pipeline.create_topic("testimony", 1)
    pipeline.produce([said(n, speaker=n, meta="x" * 10_000) for n in range(290)])
    worker = pipeline.start_worker()
    eventually(lambda: "a fetch from Kafka has timed out" in http(worker, "/readyz")[1], what=worker.output)
    eventually(lambda: f'topic="{pipeline.topic("testimony")}"}} 290' in http(worker, "/metrics")[1])
    eventually(lambda: list(pipeline.counts().values()) == [290] and http(worker, "/readyz")[0] == 200, 60)
