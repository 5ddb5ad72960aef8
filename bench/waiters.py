"""What parked waiters cost: in memory, while idle, and for each hand-over."""

import selectors
import socket
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import cast

from load import ROUNDS, under
from servers import Server, lockstock, redis, wait_until

HAND_OVERS = 3000


def send(connection: socket.socket, method: str, target: str) -> None:
    connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())


def expect_ok(connection: socket.socket) -> None:
    answer = connection.recv(4096)
    if not answer.startswith(b"HTTP/1.1 200"):
        raise SystemExit(f"void: {answer!r}")


def park(stack: ExitStack, service: Server, count: int, name: Callable[[int], str]) -> selectors.BaseSelector:
    """Queues `count` waiters of mixed priority behind the token `first`."""
    names = sorted({name(number) for number in range(count)})
    for held in names:
        service.call("POST", f"/locks/{held}?ttl=1h&token=first")
    parked = stack.enter_context(selectors.DefaultSelector())
    for number in range(count):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
        target = f"/locks/{name(number)}?token=t{number}"
        send(connection, "POST", f"{target}&wait=1h&priority={number % 7}")
        parked.register(connection, selectors.EVENT_READ, target)
    last = f"/locks/{name(count - 1)}"
    wait_until("all wait", lambda: service.call("GET", last)["waiter_count"] == count // len(names))
    return parked


def idle_percent(*servers: Server) -> float:
    """Over a whole minute, in which every waiter checks its place once."""
    began, before = time.monotonic(), sum(server.cpu_seconds() for server in servers)
    time.sleep(60)
    return 100 * (sum(server.cpu_seconds() for server in servers) - before) / (time.monotonic() - began)


def hand_over_us(count: int) -> float:
    """The CPU time of service and Redis for each hand-over, while the queue stays `count` long."""
    with redis() as store, lockstock(store) as service, ExitStack() as stack:
        parked = park(stack, service, count, lambda _: "one")
        before = service.cpu_seconds() + store.cpu_seconds()
        service.call("DELETE", "/locks/one?token=first")
        for number in range(HAND_OVERS):
            [(granted, _)] = parked.select(timeout=10)
            connection = cast(socket.socket, granted.fileobj)
            expect_ok(connection)
            send(connection, "DELETE", granted.data)
            expect_ok(connection)
            send(connection, "POST", f"{granted.data}&wait=1h&priority={number % 7}")
        return 1e6 * (service.cpu_seconds() + store.cpu_seconds() - before) / HAND_OVERS


def parked_waiters() -> None:
    print("\n10,000 parked waiters")
    with redis() as store, lockstock(store) as service, ExitStack() as stack:
        # Spread over every shard, which is the costlier case.
        park(stack, service, 10_000, lambda number: f"job-{number % 1000}")
        under("% of a core, service and Redis", idle_percent(service, store), 5)
        under("MiB resident, service and Redis", service.resident_mib() + store.resident_mib(), 200)
    rounds = [(hand_over_us(100), hand_over_us(10_000)) for _ in range(ROUNDS)]
    few, many = (statistics.median(costs) for costs in zip(*rounds, strict=True))
    print(f"  µs of CPU for a hand-over: {few:.0f} behind 100, {many:.0f} behind 10,000")
    under("behind 10,000 / behind 100", many / few, 2)
