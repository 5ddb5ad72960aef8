"""Whether a filter costs what it answers, however much the store holds."""

import os
import time
from datetime import UTC, datetime
from functools import partial

from load import race, under, wrk
from scale import fill
from servers import Server, lockstock
from stores import each_store

SKUS = int(os.environ.get("BENCH_SKUS", "1000000"))
MOVEMENTS = int(os.environ.get("BENCH_MOVEMENTS", "10000000"))


def now() -> str:
    time.sleep(0.01)
    instant = datetime.now(UTC).strftime("%FT%T.%fZ")
    time.sleep(0.01)
    return instant


def fill_shop(service: Server, skus: int, movements: int) -> dict[str, str]:
    """One order lies in the middle of the ledger. Returns reads that have the same answer in a shop of any size."""

    def deliver(count: int) -> None:
        items = [{"sku": f"sku-{number:07}", "change": 1} for number in range(1000)]
        for _ in range(count // 1000):
            service.call("POST", "/stock-adjustments", {"items": items})

    fill(service, skus)
    deliver((movements - skus) // 2)
    since = now()
    service.call("PUT", "/stock/tea", {"quantity": 2})
    service.call("PUT", "/reservations/order", {"items": [{"sku": "tea", "amount": 2}]})
    service.call("POST", "/reservations/order/commit")
    service.call("POST", "/reservations/order/refund?refund=broken&restock=false")
    until = now()
    deliver((movements - skus) // 2)
    return {
        "one order": "/movements?reservation=order",
        "one type": "/movements?type=refund",
        "one span of time": f"/movements?since={since}&until={until}",
        "what is sold out": "/stock?max_available=0",
    }


def filters_at_size() -> None:
    for name, store in each_store():
        flag = f"--ledger-size={2 * MOVEMENTS}"
        # Two instances cannot share an embedded store's folder.
        beside = None if name == "embedded" else store
        with lockstock(beside, flag, "--key-prefix=small") as small, lockstock(store, flag) as large:
            few, many = fill_shop(small, 1000, 10_000), fill_shop(large, SKUS, MOVEMENTS)
            for what in few:
                answers = small.call("GET", few[what]), large.call("GET", many[what])
                if not 0 < len(answers[0]["items"]) == len(answers[1]["items"]) or answers[1].get("has_more"):
                    raise SystemExit(f"void: the two shops answer differently for {what}")
                reads = {
                    "small": partial(wrk, small, "numbered", "GET", few[what], connections=1),
                    "large": partial(wrk, large, "numbered", "GET", many[what], connections=1),
                }
                times = race(f"{name}: {what}, among {SKUS:,} SKUs and {MOVEMENTS:,} movements", reads, "p50_ms")
                under("p50 / that among 1,000 and 10,000", times["large"] / times["small"], 2)
