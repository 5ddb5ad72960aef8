"""The bytes that each kind of record takes in Redis, with its share of every index."""

import http.client
import json
from collections.abc import Callable

from servers import lockstock, redis, used_mib

COUNT = 20_000
Request = tuple[str, str, object, dict[str, str]]


def basket(lines: int, **fields: object) -> Request:
    items = [{"sku": f"in-stock-{line:03}"} for line in range(lines)]
    return ("POST", "/reservations", {"items": items, **fields}, {})


KINDS: dict[str, Callable[[int], Request]] = {
    "a SKU": lambda number: ("PUT", f"/stock/sku-{number:08}", {"quantity": 1000}, {}),
    "a held reservation of 1 line": lambda _: basket(1),
    "a held reservation of 3 lines": lambda _: basket(3),
    "the same, with a buyer": lambda number: basket(3, buyer=f"buyer-{number:06}"),
    "a settled reservation of 3 lines": lambda _: basket(3, commit=True),
    "a movement": lambda _: ("POST", "/stock/in-stock-000/decrement", {}, {}),
    "a settled line, with its movements": lambda _: basket(1, commit=True),
    "a buyer's count under a cap": lambda number: (
        "POST",
        "/stock/capped/decrement",
        {"buyer": f"buyer-{number:06}"},
        {},
    ),
    "an idempotency record": lambda number: (
        "POST",
        "/stock/in-stock-000/decrement",
        {},
        {"Idempotency-Key": f"{number}"},
    ),
}


def record_sizes() -> None:
    print(f"\nBytes in Redis, averaged over {COUNT:,}, with names of 12 bytes")
    for kind, request in KINDS.items():
        # Every write leaves a movement too, which has a row of its own.
        ledger_size = 2 * COUNT if "movement" in kind else 1
        with redis() as store, lockstock(store, f"--ledger-size={ledger_size}") as service:
            service.call("PUT", "/stock/capped", {"quantity": 10**6, "per_buyer": 2})
            for line in range(3):
                service.call("PUT", f"/stock/in-stock-{line:03}", {"quantity": 10**6})
            connection, before = http.client.HTTPConnection("127.0.0.1", service.port), used_mib(store)
            for method, path, body, headers in map(request, range(COUNT)):
                connection.request(method, path, json.dumps(body).encode(), headers)
                response = connection.getresponse()
                if response.read() and response.status >= 300:
                    raise SystemExit(f"void: {method} {path} gave {response.status}")
            print(f"  {kind:38}{(used_mib(store) - before) * 2**20 / COUNT:9.0f}", flush=True)
