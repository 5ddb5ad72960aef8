"""What real callers do: several requests for one piece of work, with keys, and at a pace of their own."""

import json
import selectors
import socket
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from load import SECONDS, Run, pairs, race, wrk
from peers import PLENTY, on_etcds, on_webdis
from servers import ETCDS, Server, lockstock, redis

API_KEY = "a-key-for-the-benchmarks-only"
CALLERS = 32
FIXED_RATE = 1000


def on_stores(load: Callable[[Server], Run], *flags: str) -> dict[str, Callable[[], Run]]:
    """A contestant for each store of one machine that flushes what it acknowledges."""

    def run(is_embedded: bool) -> Run:
        with ExitStack() as stack:
            store = None if is_embedded else stack.enter_context(redis(durable=True))
            return load(stack.enter_context(lockstock(store, *flags)))

    return {"Lockstock, Redis, appendfsync always": partial(run, False), "Lockstock, embedded": partial(run, True)}


def two_steps(*requests: str) -> dict[str, Callable[[], Run]]:
    def load(service: Server) -> Run:
        items = [{"sku": sku, "quantity": PLENTY} for sku in ("mug", "tea", "pot")]
        service.call("PUT", "/stock", {"items": items}, key=API_KEY)
        return pairs(wrk(service, "two_steps", API_KEY, *requests, callers=CALLERS))

    return on_stores(load, f"--api-key={API_KEY}")


def print_ratios(figures: dict[str, float], peers: list[str]) -> None:
    for name in (name for name in figures if name not in peers):
        for peer in peers:
            print(f"  {name} / {peer}: {figures[name] / figures[peer]:.2f}", flush=True)


def whole_cycle() -> None:
    acquire = ("POST", "/locks/job-#?token=token-#&owner=bench&ttl=1m", "")
    release = ("POST", "/locks/job-#/release?token=token-#", "")
    peers = on_etcds(lambda server: pairs(wrk(server, "etcd_take_turns", "own", callers=CALLERS)))
    title = f"{CALLERS} callers lock and release, with an API key, a token and idempotency keys"
    print_ratios(race(title, two_steps(*acquire, *release) | peers), list(ETCDS))


def checkout() -> None:
    cart = json.dumps({"items": [{"sku": sku} for sku in ("mug", "tea", "pot")]})
    contestants = two_steps("PUT", "/reservations/order-#", cart, "POST", "/reservations/order-#/commit", "")
    peer = {"Webdis, one bare decrement": partial(on_webdis, "decrement", "1/counter/1")}
    print_ratios(race(f"{CALLERS} buyers fill a cart of three SKUs and commit it", contestants | peer), list(peer))


def paced(server: Server, path: str, body: str) -> Run:
    """Sends a POST at each tick, answered or not. Time counts from the tick, so a stall shows in full."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
    count, sent = FIXED_RATE * SECONDS, 0
    times: list[float] = []
    # select() takes its timeout in microseconds, where epoll would round it up to a millisecond.
    with ExitStack() as stack, selectors.SelectSelector() as answers:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(64)]
        began = time.monotonic()
        while len(times) < count:
            tick = began + sent / FIXED_RATE
            can_send = sent < count and idle
            if can_send and tick <= time.monotonic():
                connection, sent = idle.pop(), sent + 1
                connection.sendall((head + body).replace("########", str(10_000_000 + sent)).encode())
                answers.register(connection, selectors.EVENT_READ, (connection, tick))
                continue
            for ready, _ in answers.select(tick - time.monotonic() if can_send else None):
                connection, due = ready.data
                if not connection.recv(4096).startswith(b"HTTP/1.1 200"):
                    raise SystemExit(f"void: POST {path} was not answered with 200")
                times.append(1000 * (time.monotonic() - due))
                answers.unregister(connection)
                idle.append(connection)
    cuts = statistics.quantiles(times, n=100)
    return Run(count, count / (time.monotonic() - began), cuts[49], cuts[98], max(times))


def fixed_rate() -> None:
    contestants = on_stores(lambda service: paced(service, "/locks/job-########", ""))
    contestants |= on_etcds(lambda server: paced(server, "/v3/lock/lock", '{"name":"########","lease":1}'))
    print_ratios(race(f"Acquire at {FIXED_RATE:,} a second (ratios are of p99)", contestants, "p99_ms"), list(ETCDS))
