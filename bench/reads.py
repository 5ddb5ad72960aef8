"""What reads of a large store cost the locks and sales beside them."""

import hashlib
import json
import re
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event

from load import ROUNDS, SECONDS, at_least, under, wrk
from servers import TARGET, Server, lockstock, wait_until
from stores import Store, each_store

# The secret of each key is its name.
KEYS = {"writer": 'role = "admin"', "reader": 'role = "read"', "narrow": 'role = "read"\nprefixes = ["quiet"]'}
# The largest thing of each kind, by the first part of a path.
NAMES = {"locks": "crowded", "pools": "pool-0", "latches": "latch-0", "stock": "hot", "reservations": "basket"}
LISTS = ["", "limit=1000", "prefix=quiet"]
LOW_STOCK = ["max_available=0", "max_available=7&limit=1000"]
STORIES = ["reservation=basket", "type=refund&sku=hot", f"since=1d&until=1s&before={2**53 - 1}"]
QUERIES = {
    "/locks": [*LISTS, "search=nowhere", "sort=waiters&limit=1000"],
    "/locks/{name}/wait": ["timeout=1ms&until=released"],
    "/locks/{name}/waiters": ["limit=1000"],
    "/latches/{name}/wait": ["timeout=1ms"],
    "/events": [*LISTS, "type=evicted&since=7d&until=1s&actor=nobody", "name=crowded&limit=1000"],
    "/stock": [*LISTS, "search=nowhere", *LOW_STOCK, "&".join(f"sku=sku-{number:07}" for number in range(100))],
    "/reservations": [*LISTS, "sku=hot"],
    "/movements": ["limit=1000", "sku=hot&newest_first=true&limit=1000", f"after={2**53 - 1}&wait=1ms", *STORIES],
    "/latches": LISTS[1:],
    "/pools": LISTS[1:],
    "/freezes": LISTS[1:],
}
# A key with prefixes sees next to nothing in these, and so has to look furthest.
NARROW = ["/reservations", "/movements?newest_first=true", "/stock?search=nowhere", "/lock-totals"]
DASHBOARD = ["/whoami", "/halt", "/locks?limit=5", "/stock?limit=5", "/events?limit=300", "/freezes?limit=1000"]
# The dashboard reuses these for 3 s.
REUSED = ["/lock-totals", "/stock-totals", "/locks?sort=waiters&limit=5"]
# A count of a large store comes round within this time.
WATCHED_SECONDS = 51


def every_read() -> Iterator[tuple[str, str]]:
    """A key and a path for each GET in the OpenAPI document, with every field that it takes."""
    for route, operations in json.loads((TARGET.parent / "openapi/openapi.json").read_text())["paths"].items():
        if "get" in operations:
            queries = QUERIES.get(route, [""])
            fields = {it["name"] for it in operations["get"].get("parameters", []) if it.get("in") == "query"}
            if untried := fields - {"cursor", *re.findall(r"(\w+)=", "&".join(queries))}:
                raise SystemExit(f"void: add {untried} of {route} to QUERIES")
            path = re.sub("{.*}", NAMES.get(route.split("/")[1], "any"), route)
            yield from (("reader", f"{path}?{query}".rstrip("?")) for query in queries)
    yield from (("narrow", path) for path in NARROW)


def fill(service: Server, size: int) -> None:
    def repeat(count: int, method: str, path: str, body: object = None) -> None:
        while count > 0:
            its_path, its_body = path.replace("#", f"{count}-#"), [json.dumps(body)] if body else []
            count -= wrk(service, "numbered", method, its_path, *its_body, seconds=1).requests

    repeat(size - 40_000, "POST", "/locks/held-#?ttl=1d")
    repeat(40_000, "POST", "/locks/recorded-#?ttl=1d&history=1d")
    for start in range(0, size, 1000):
        items = [{"sku": f"sku-{number:07}", "quantity": number % 10} for number in range(start, start + 1000)]
        service.call("PUT", "/stock", {"items": items})
    service.call("PUT", "/stock/hot", {"quantity": 10**12})
    repeat(20_000, "PUT", "/reservations/cart-#", {"items": [{"sku": "hot", "amount": 1}], "ttl": "1d"})
    basket = [{"sku": f"sku-{10 * number + 1:07}", "amount": 1} for number in range(100)]
    service.call("PUT", "/reservations/basket", {"items": basket, "ttl": "1d"})
    service.call("PUT", "/latches/latch-0?count=1&ttl=1d")
    repeat(10_000, "PUT", "/latches/latch-#?count=1&ttl=1d")
    for number in range(100):
        service.call("POST", "/locks/crowded?mode=shared&ttl=1d&history=1d")
        service.call("PUT", f"/pools/pool-{number}", {"members": [f"member-{it}" for it in range(1000)]})


def write(service: Server, seconds: int = SECONDS) -> float:
    return wrk(service, "lock_and_sell", str(time.monotonic_ns()), seconds=seconds, key="writer").rate


def beside_read(service: Server, key: str, path: str) -> tuple[float, float]:
    """The rate of writes against that alone, and the rate of the reads."""
    alone = write(service)
    with ThreadPoolExecutor() as threads:
        reads = threads.submit(wrk, service, "reading", path, connections=16, seconds=SECONDS, key=key)
        return write(service) / alone, reads.result().rate


def watch(service: Server, paths: list[str], every: float, has_ended: Event) -> float:
    """Polls as the dashboard does. Returns the age in seconds of the oldest totals that it was given."""
    oldest_ms = 0
    while not has_ended.is_set():
        began = time.monotonic()
        for answer in (service.call("GET", path, key="reader") for path in paths):
            oldest_ms = max(oldest_ms, answer.get("age_ms", 0) if isinstance(answer, dict) else 0)
        has_ended.wait(max(every, 3 * (time.monotonic() - began)))
    return oldest_ms / 1000


def beside_watchers(store: Store, keys: str) -> tuple[float, float]:
    """Each round has an instance of its own, since one goes on counting for a while after it was last asked."""
    with lockstock(store, keys) as service, ThreadPoolExecutor(7) as threads:
        crowded = partial(service.call, "GET", "/locks/crowded", key="reader")
        wait_until("the last instance's waiters are gone", lambda: not crowded()["waiter_count"])
        before, has_ended = write(service, WATCHED_SECONDS // 3), Event()
        polls = [(["/metrics"], 15), *3 * [(DASHBOARD, 1), (REUSED, 3)]]
        for path in REUSED[:2]:
            wait_until("the first count has ended", partial(service.answers, path, "reader"))
        ages = [threads.submit(watch, service, paths, every, has_ended) for paths, every in polls]
        try:
            beside = write(service, WATCHED_SECONDS)
        finally:
            has_ended.set()
        oldest = max(age.result() for age in ages)
    with lockstock(store, keys) as service:
        return 2 * beside / (before + write(service, WATCHED_SECONDS // 3)), oldest


def reads_at_size() -> None:
    reads = list(every_read())
    with tempfile.TemporaryDirectory() as folder:
        entries = (
            f'[[keys]]\nname = "{name}"\nsha256 = "{hashlib.sha256(name.encode()).hexdigest()}"\n{rest}\n'
            for name, rest in KEYS.items()
        )
        (Path(folder) / "keys.toml").write_text("".join(entries))
        for name, store in each_store():
            measure(name, store, f"--keys-file={folder}/keys.toml", reads)


def measure(name: str, store: Store, keys: str, reads: list[tuple[str, str]]) -> None:
    size = 200_000 if name == "PostgreSQL" else 1_000_000
    with lockstock(store) as service:
        fill(service, size)
    print(f"\n{name}, {size:,} locks and SKUs\n  {'writes':>7}{'reads a second':>16}  beside 16 callers of", flush=True)
    lowest = 1.0
    with lockstock(store, keys) as service, ExitStack() as waiters:
        for _ in range(1000):
            waiter = waiters.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            waiter.sendall(b"POST /locks/crowded?wait=1h HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer writer\r\n\r\n")
        for key, path in reads:
            rounds = [beside_read(service, key, path)]
            if rounds[0][0] < 0.6:
                # One short round varies too much to judge a read that comes near the floor.
                rounds = [beside_read(service, key, path) for _ in range(max(3, ROUNDS))]
            ratio, rate = map(statistics.median, zip(*rounds, strict=True))
            print(f"  {ratio:7.2f}{rate:16,.0f}  {path[:60]}{' (narrow key)' * (key == 'narrow')}", flush=True)
            lowest = min(lowest, ratio)
    at_least("writes beside the worst read / alone", lowest, 0.5)
    ratios, ages = zip(*(beside_watchers(store, keys) for _ in range(ROUNDS)), strict=True)
    at_least("writes beside a scrape and three dashboards / alone", statistics.median(ratios), 0.9)
    under("seconds that the oldest totals were old", max(ages), 60)
