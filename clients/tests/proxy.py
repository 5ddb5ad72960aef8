"""The fault proxy that stands between every client and its instance."""

import http.client
import json
import select
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from servers import PATIENCE, Instance


@dataclass
class Seen:
    path: str
    key: str | None
    fields: Any


class Exchange(BaseHTTPRequestHandler):
    """One request. A fault is a function that deals with it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.path, self.headers["Idempotency-Key"], json.loads(self.body or "{}")))
        self.close_connection = True
        self.server.fault_for(self.path)(self)

    do_GET = do_PUT = do_DELETE = do_POST

    def forward(self, idle_limit: float = PATIENCE, passes_hang_up: bool = True) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream.port)) as upstream:
            upstream.request(self.command, self.path, self.body, dict(self.headers))
            watched = [upstream.sock, self.connection] if passes_hang_up else [upstream.sock]
            if select.select(watched, [], [], idle_limit)[0] != [upstream.sock]:
                raise ConnectionAbortedError
            response = upstream.getresponse()
            return response.status, response.read()

    def reply(self, status: int, body: bytes, sent_bytes: int | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 302:
            self.send_header("Location", "/healthz")
        self.end_headers()
        self.wfile.write(body[:sent_bytes])
        self.close_connection = False

    def wait_for_hang_up(self) -> None:
        select.select([self.connection], [], [], PATIENCE)
        self.close_connection = True

    def handle(self) -> None:
        # Whichever side has gone, the other is cut off.
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


Fault = Callable[[Exchange], object]


def relay(exchange: Exchange) -> None:
    exchange.reply(*exchange.forward())


def lose_reply(exchange: Exchange) -> None:
    exchange.forward()


def swallow(exchange: Exchange) -> None:
    exchange.wait_for_hang_up()


def withhold_reply(exchange: Exchange) -> None:
    exchange.forward()
    exchange.wait_for_hang_up()


def stall_reply(exchange: Exchange) -> None:
    exchange.reply(*exchange.forward(), sent_bytes=5)
    exchange.wait_for_hang_up()


def bad_gateway(exchange: Exchange) -> None:
    exchange.forward()
    exchange.reply(502, b"<h1>Bad Gateway</h1>")


def cut_when_idle(exchange: Exchange) -> None:
    exchange.reply(*exchange.forward(idle_limit=0.3))


def delay_reply(seconds: float) -> Fault:
    def fault(exchange: Exchange) -> None:
        answer = exchange.forward()
        time.sleep(seconds)
        exchange.reply(*answer)

    return fault


def answer(status: int, body: object) -> Fault:
    return lambda exchange: exchange.reply(status, body if isinstance(body, bytes) else json.dumps(body).encode())


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream: Instance) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = upstream
        self.seen: list[Seen] = []
        self.otherwise: Fault = relay
        self._planned: dict[str, list[Fault]] = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def plan(self, path: str, *faults: Fault) -> None:
        """The next requests for `path` meet these faults, one each."""
        self._planned[path] = list(faults)

    def fault_for(self, path: str) -> Fault:
        planned = self._planned.get(path.partition("?")[0])
        return planned.pop(0) if planned else self.otherwise

    def requests(self, path: str) -> list[Seen]:
        return [request for request in self.seen if request.path.partition("?")[0] == path]

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
