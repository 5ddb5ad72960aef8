"""Whether costs stay flat as the store fills, and what clearing up costs."""

import json
import time
from functools import partial

from load import ROUNDS, SECONDS, Run, at_least, race, under, wrk
from servers import Server, ask, lockstock, redis, used_mib, wait_until
from stores import each_store

# More units come back than the buyers can take, so that any refusal is a false one.
UNITS_EACH = 100
EXPIRING = 200_000


def held_locks() -> None:
    with redis() as small_store, lockstock(small_store) as small, redis() as store, lockstock(store) as large:
        for number in range(10_000):
            small.call("POST", f"/locks/held-{number}?ttl=1h")
        # The baseline has a full history, whose size is fixed.
        warm_up = wrk(large, "hold_briefly", "warm", seconds=2)
        wait_until("the warm-up has ended", lambda: not large.call("GET", "/locks")["items"])
        keys, mib = ask(store, "DBSIZE"), used_mib(store)

        # The leases have to outlast the filling and the race, however fast the machine is.
        ends = time.monotonic() + 1.7 * 1_000_000 / warm_up.rate + 2 * ROUNDS * SECONDS
        while ask(store, "DBSIZE") < 1_000_000:
            path = f"/locks/held-{time.monotonic_ns()}-#?ttl={ends - time.monotonic():.0f}s"
            wrk(large, "numbered", "POST", path, seconds=1)
        held, full_mib = ask(store, "DBSIZE") - keys, used_mib(store)
        rates = race(
            "Acquire and release distinct names, beside others that are held (requests)",
            {
                "10,000 held": lambda: wrk(small, "hold_briefly", str(time.monotonic_ns())),
                f"{held:,} held": lambda: wrk(large, "hold_briefly", str(time.monotonic_ns())),
            },
        )
        if time.monotonic() > ends - 1:
            raise SystemExit("void: the held locks ended before the race did")
        at_least("1,000,000 / 10,000", rates[f"{held:,} held"] / rates["10,000 held"], 0.8)
        print(f"  bytes in Redis for each held lock: {(full_mib - mib) * 2**20 / held:.0f}")
        wait_until("the keys are gone", lambda: ask(store, "DBSIZE") <= keys, seconds=300)
        print(f"  keys were back at {keys} {time.monotonic() - ends:.0f} s after the leases ended")
        wait_until("the memory is free", lambda: used_mib(store) < mib + 2)
        print(f"  MiB in Redis: {mib:.1f} before, {full_mib:.0f} full, {used_mib(store):.1f} after")


def fill(service: Server, skus: int) -> None:
    for start in range(0, skus, 1000):
        items = [{"sku": f"sku-{number:07}", "quantity": 10**9} for number in range(start, start + 1000)]
        service.call("PUT", "/stock", {"items": items})


def many_skus() -> None:
    with redis() as small_store, lockstock(small_store) as small, redis() as store, lockstock(store) as large:
        fill(small, 10_000)
        fill(large, 1_000_000)
        # A prefix that leaves off the last two digits matches a full page.
        for title, method, path, step in [
            ("Decrement a random SKU", "POST", "/stock/sku-%07d/decrement", 1),
            ("List a random page of 100 SKUs", "GET", "/stock?prefix=sku-%05d", 100),
        ]:
            few = (small, "random", method, path, str(10_000 // step))
            many = (large, "random", method, path, str(1_000_000 // step))
            rates = race(title, {"10,000 SKUs": partial(wrk, *few), "1,000,000 SKUs": partial(wrk, *many)})
            print(f"  1,000,000 / 10,000: {rates['1,000,000 SKUs'] / rates['10,000 SKUs']:.2f}")


def mass_expiry() -> None:
    for name, store in each_store():
        with lockstock(store) as service:
            ends = reserve_until_sold_out(service)
            # Each second's reservations end within a second after `ends`.
            time.sleep(ends + 0.5 - time.monotonic())
            buyers = wrk(service, "numbered", "POST", "/stock/hot/decrement?buyer=late-#", seconds=4)
            wait_until("all are cleared", lambda: not service.call("GET", "/stock/hot")["reserved"], seconds=300)
            print(f"\n{name}: {EXPIRING:,} reservations of one capped SKU expire as 64 buyers arrive")
            print(f"  {buyers.requests:,} sales in 4 s, none refused; all cleared in {time.monotonic() - ends:.0f} s")
            under("ms that the slowest sale took", buyers.max_ms, 1000)


def reserve_until_sold_out(service: Server) -> float:
    """Returns when the reservations begin to end."""

    def reserve(sku: str, ttl: float) -> Run:
        buyer = f"buyer-{time.monotonic_ns()}-#"
        basket = {"items": [{"sku": sku, "amount": UNITS_EACH}], "buyer": buyer, "ttl": f"{ttl:.3f}s"}
        return wrk(service, "numbered", "POST", "/reservations", json.dumps(basket), seconds=1)

    for sku in ("warm", "hot"):
        service.call("PUT", f"/stock/{sku}", {"quantity": 10**9, "per_buyer": 10**6})
    rate = max(reserve("warm", 3600).rate for _ in range(2))
    # The rate falls as the store fills.
    ends, made = time.monotonic() + 4 * EXPIRING / rate + 5, 0
    while made < EXPIRING:
        made += reserve("hot", ends - time.monotonic()).requests
    reserved = service.call("GET", "/stock/hot")["reserved"]
    service.call("PUT", "/stock/hot", {"quantity": reserved})
    return ends
