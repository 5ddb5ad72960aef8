"""Real instances and Redis nodes, on free loopback ports."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

ROOT = Path(__file__).resolve().parents[2]
# Only a test that fails waits this long.
PATIENCE = 60


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


@contextmanager
def paused(process: subprocess.Popen[str]) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Instance:
    """Its methods go straight to the service, past the proxy. They play the rivals and the admin."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        address = re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())
        assert address, "the instance did not start"
        self.process, self.url, self.port = process, address[0], int(address[1])

    def call(self, method: str, path: str, **fields: object) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, json.dumps(fields) if fields else None)
        answer = connection.getresponse().read()
        connection.close()
        return json.loads(answer or "{}")

    def do(self, method: str, path: str, **fields: object) -> Any:
        answer = self.call(method, path, **fields)
        assert "code" not in answer, answer
        return answer

    def view(self, name: str) -> Any:
        return self.do("GET", _lock(name))

    def waiters(self, name: str) -> list[str]:
        return [waiter["owner"] for waiter in self.view(name)["waiters"]]

    def take(self, name: str, token: str = "rival", **fields: object) -> Any:
        return self.do("POST", _lock(name), **{"token": token, "owner": token, "ttl": "10m"} | fields)

    def queue(self, name: str, token: str) -> None:
        """Leaves a kept place at the end of the queue."""
        answer = self.call("POST", _lock(name), token=token, owner=token, wait="1ms", keep_place="1m")
        assert answer["code"] == "lock_busy"

    def release(self, name: str, token: str = "rival") -> None:
        self.do("DELETE", _lock(name), token=token)

    def evict(self, name: str) -> None:
        assert self.do("POST", f"{_lock(name)}/evict", all=True)["evicted"] == 1

    def stock(self, **quantities: int) -> None:
        self.do("PUT", "/stock", items=[{"sku": sku, "quantity": count} for sku, count in quantities.items()])

    def available(self, sku: str) -> int:
        return int(self.do("GET", f"/stock/{sku}")["available"])


def _lock(name: str) -> str:
    return f"/locks/{quote(name, safe='')}"


class Servers(ExitStack):
    """Ends all that it started."""

    def node(self) -> tuple[subprocess.Popen[str], str]:
        """A Redis and its URL. It listens on a socket file, so no other test can take its port first."""
        path = f"{self.enter_context(tempfile.TemporaryDirectory())}/redis.sock"
        binary = os.environ.get("LOCKSTOCK_TEST_REDIS", "redis-server")
        process = self._start(binary, "--port", "0", "--unixsocket", path, "--save", "", "--loglevel", "warning")

        def listens() -> bool:
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(path) == 0

        wait_until(listens)
        return process, f"unix://{path}"

    def instance(self, *flags: str) -> Instance:
        binary = str(ROOT / "target/debug/lockstock")
        # The tests' Redis keeps nothing on disk, and there are no earlier instances to wait for.
        usual = ("--listen=127.0.0.1:0", "--log-level=error", "--allow-volatile", "--loss-check-time=0s")
        instance = Instance(self._start(binary, "serve", *usual, *flags))
        wait_until(lambda: "code" not in instance.call("GET", "/readyz"))
        return instance

    def _start(self, *command: str) -> subprocess.Popen[str]:
        clean = {name: value for name, value in os.environ.items() if not name.startswith("LOCKSTOCK_")}
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=clean))
        self.callback(process.kill)
        return process
