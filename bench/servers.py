"""Starts the contestants on free loopback ports, and ends them again."""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

TARGET = Path(__file__).resolve().parent.parent / "target"
BINARY = os.environ.get("BENCH_BINARY", str(TARGET / "release/lockstock"))
ETCDS = {"etcd 3.4": "etcd", "etcd 3.7": str(TARGET / "tools/etcd/etcd")}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(what: str, condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting until {what}")
        time.sleep(0.05)


@dataclass
class Server:
    port: int
    pid: int

    def call(self, method: str, path: str, body: object = None, key: str = "") -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        if response.status >= 300:
            raise SystemExit(f"void: {method} {path} gave {response.status} {answer!r}")
        return json.loads(answer) if "json" in response.getheader("content-type", "") else answer.decode()

    def answers(self, path: str, key: str) -> bool:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {key}"})
            return connection.getresponse().status == 200

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def ask(redis: Server, *command: str) -> Any:
    words = ["redis-cli", "-2", "--json", "-p", str(redis.port), *command]
    return json.loads(subprocess.check_output(words, errors="replace"))


def used_mib(redis: Server) -> float:
    stats = ask(redis, "MEMORY", "STATS")
    return int(stats[stats.index("total.allocated") + 1]) / 2**20


@contextmanager
def started(command: Callable[[int, Path], list[str]]) -> Iterator[Server]:
    # Under target/, since /tmp may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(dir=TARGET) as folder:
        port, quiet = free_port(), subprocess.DEVNULL
        words = command(port, Path(folder))
        process = subprocess.Popen(words, cwd=folder, stdout=quiet, stderr=quiet)
        try:
            server = Server(port, process.pid)
            wait_until(f"{words[0]} listens", server.listens)
            yield server
        finally:
            process.kill()
            process.wait()


@contextmanager
def redis(durable: bool = False) -> Iterator[Server]:
    flags = ["--appendonly", "yes", "--appendfsync", "always"] if durable else []
    with started(
        lambda port, _: ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *flags]
    ) as it:
        yield it


@contextmanager
def lockstock(store: Server | str | Path | None, *flags: str) -> Iterator[Server]:
    """On this Redis, on the Cluster or PostgreSQL of this URL, or embedded in this folder or a new one."""

    def command(port: int, folder: Path) -> list[str]:
        if isinstance(store, Server):
            flag = f"--redis-url=redis://127.0.0.1:{store.port}"
        elif isinstance(store, str):
            flag = f"--postgres-url={store}" if store.startswith("postgres") else f"--cluster-url={store}"
        else:
            flag = f"--data-dir={store or folder}"
        return [BINARY, "serve", f"--listen=127.0.0.1:{port}", flag, "--allow-volatile", *flags]

    with started(command) as server:
        server.call("GET", "/readyz")
        yield server


@contextmanager
def etcd(binary: str, members: int = 1) -> Iterator[Server]:
    """Yields the leader."""
    peers = [f"http://127.0.0.1:{free_port()}" for _ in range(members)]

    def command(number: int, port: int, folder: Path) -> list[str]:
        return [
            binary,
            f"--name=member-{number}",
            f"--data-dir={folder}/data",
            f"--listen-client-urls=http://127.0.0.1:{port}",
            f"--advertise-client-urls=http://127.0.0.1:{port}",
            f"--listen-peer-urls={peers[number]}",
            f"--initial-advertise-peer-urls={peers[number]}",
            "--initial-cluster=" + ",".join(f"member-{index}={peer}" for index, peer in enumerate(peers)),
        ]

    with ExitStack() as stack:
        servers = [stack.enter_context(started(partial(command, number))) for number in range(members)]
        # The wrk scripts take locks under these leases, so that granting them is not timed.
        for lease in range(1, 65):
            servers[0].call("POST", "/v3/lease/grant", {"ID": lease, "TTL": 600})
        statuses = [(server, server.call("POST", "/v3/maintenance/status", {})) for server in servers]
        yield next(server for server, status in statuses if status["leader"] == status["header"]["member_id"])


@contextmanager
def webdis(store: Server) -> Iterator[Server]:
    def command(port: int, folder: Path) -> list[str]:
        settings = {
            "redis_host": "127.0.0.1",
            "redis_port": store.port,
            "http_host": "127.0.0.1",
            "http_port": port,
            "threads": 2,
            "daemonize": False,
            "verbosity": 0,
        }
        (folder / "webdis.json").write_text(json.dumps(settings))
        return ["webdis", "webdis.json"]

    with started(command) as server:
        time.sleep(0.5)  # It connects to Redis in the background, and has no way to say when it has.
        yield server
