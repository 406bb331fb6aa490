"""A relay to Redis that can lose the reply to a commit."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from normfusion.local.process import HOST, free_port


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, redis_port):
        super().__init__((HOST, free_port()), _Relay)
        self.redis_port, self.url = redis_port, f"redis://{HOST}:{self.server_address[1]}"
        self.to_lose, self.lost = threading.Semaphore(0), []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client, losing = self.server, self.request, False
        with suppress(OSError), socket.create_connection((HOST, proxy.redis_port)) as redis:
            for end in (client, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, redis], [], [])[0][0]).recv(1 << 16):
                if source is redis and losing:
                    if answer := data.replace(b"+OK\r\n", b"").replace(b"+QUEUED\r\n", b"")[:20]:
                        proxy.lost.append(answer)
                        return
                    continue
                if source is client and b"outbox" in data and b"charter" in data:
                    losing = proxy.to_lose.acquire(blocking=False)
                (redis if source is client else client).sendall(data)
