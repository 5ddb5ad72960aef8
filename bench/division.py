"""How the work divides among a Cluster's primaries, and among instances.

On a machine with few cores more processes cannot be faster. So this gives the CPU time that the busiest one spends
on each request, which is what would limit it on a machine of its own.
"""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

from load import ROUNDS, wrk
from servers import Server, free_port, lockstock, redis, started, wait_until

WORK = {"acquire": "/locks/job-{}-#?ttl=1h", "sale": "/stock/hot/decrement"}


@contextmanager
def cluster(size: int) -> Iterator[list[Server]]:
    def command(port: int, _: object) -> list[str]:
        flags = ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *flags]

    def is_up(node: Server) -> bool:
        return b"cluster_state:ok" in subprocess.check_output(["redis-cli", "-p", str(node.port), "cluster", "info"])

    with ExitStack() as stack:
        nodes = [stack.enter_context(started(command)) for _ in range(size)]
        addresses = [f"127.0.0.1:{node.port}" for node in nodes]
        subprocess.check_output(["redis-cli", "--cluster", "create", *addresses, "--cluster-yes"])
        wait_until("the Cluster is up", lambda: all(map(is_up, nodes)))
        yield nodes


def load(services: list[Server], primaries: list[Server], path: str) -> tuple[float, ...]:
    """The rate; the busiest primary's share of all primaries' time; its time and the busiest instance's, in us."""

    def run(service: Server) -> tuple[int, float]:
        its = wrk(service, "numbered", "POST", path.format(time.monotonic_ns()), connections=64 // len(services))
        return its.requests, its.rate

    before = [server.cpu_seconds() for server in primaries + services]
    with ThreadPoolExecutor() as threads:
        requests, rate = map(sum, zip(*threads.map(run, services), strict=True))
    spent = [(it.cpu_seconds() - then) * 1e6 / requests for it, then in zip(primaries + services, before, strict=True)]
    stores, instances = spent[: len(primaries)], spent[len(primaries) :]
    return rate, max(stores) / sum(stores), max(stores), max(instances)


def division_of_work() -> None:
    print("\nprimaries instances     work  a second  share  primary us  instance us")
    for size, instances in [(1, 1), (3, 1), (6, 1), (1, 3)]:
        with ExitStack() as stack:
            primaries = stack.enter_context(cluster(size)) if size > 1 else [stack.enter_context(redis())]
            start = partial(lockstock, f"redis://127.0.0.1:{primaries[0].port}" if size > 1 else primaries[0])
            services = [stack.enter_context(start()) for _ in range(instances)]
            services[0].call("PUT", "/stock/hot", {"quantity": 10**12})
            for work, path in WORK.items():
                rounds = [load(services, primaries, path) for _ in range(ROUNDS)]
                rate, share, primary, instance = map(median, zip(*rounds, strict=True))
                print(f"{size:9}{instances:10}{work:>9}{rate:10,.0f}{share:7.0%}{primary:12.0f}{instance:13.0f}")
