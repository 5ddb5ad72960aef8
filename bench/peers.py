"""Lockstock beside etcd and Webdis. Every run gets new servers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from load import Run, at_least, pairs, race, wrk
from servers import ETCDS, Server, ask, etcd, lockstock, redis, webdis

PLENTY = 10**12


def on_redis(work: str, *arguments: str, durable: bool = False, callers: int = 0) -> Run:
    with redis(durable) as store, lockstock(store) as service:
        service.call("PUT", "/stock/hot", {"quantity": PLENTY})
        return wrk(service, work, *arguments, callers=callers)


def on_embedded(work: str, *arguments: str, callers: int = 0) -> Run:
    with lockstock(None) as service:
        service.call("PUT", "/stock/hot", {"quantity": PLENTY})
        return wrk(service, work, *arguments, callers=callers)


def on_etcds(load: Callable[[Server], Run], members: int = 1) -> dict[str, Callable[[], Run]]:
    """A contestant for each version of etcd."""

    def run(binary: str) -> Run:
        with etcd(binary, members) as server:
            return load(server)

    return {name: partial(run, binary) for name, binary in ETCDS.items()}


def beside_etcds(rates: dict[str, float], name: str, target: float) -> None:
    for peer in ETCDS:
        at_least(f"{name} / {peer}", rates[name] / rates[peer], target)


def on_webdis(script: str, keys_and_arguments: str) -> Run:
    with redis() as store, webdis(store) as server:
        digest = ask(store, "SCRIPT", "LOAD", (Path(__file__).parent / f"webdis/{script}.lua").read_text())
        ask(store, "SET", "counter", str(PLENTY))
        run = wrk(server, "numbered", "GET", f"/EVALSHA/{digest}/{keys_and_arguments}")
        # Webdis answers 200 even when a script fails.
        if abs(int(ask(store, "GET", "counter")) - PLENTY) < run.requests:
            raise SystemExit(f"void: Webdis did not run its {script} script for every request")
        return run


def acquire() -> None:
    distinct = ("numbered", "POST", "/locks/job-#")
    rates = race(
        "Acquire distinct names",
        {
            "Lockstock, Redis": lambda: on_redis(*distinct),
            "Webdis": lambda: on_webdis("acquire", "4/lock:job-#/queue:job-#/counter/names/token-#/30000"),
            "Lockstock, Redis, appendfsync always": lambda: on_redis(*distinct, durable=True),
            **on_etcds(lambda server: wrk(server, "etcd_acquire")),
            "Lockstock, embedded": lambda: on_embedded(*distinct),
            "Lockstock, Redis, all expiring": lambda: on_redis("numbered", "POST", "/locks/job-#?ttl=100ms"),
        },
    )
    at_least("Redis / Webdis", rates["Lockstock, Redis"] / rates["Webdis"], 0.85)
    beside_etcds(rates, "Lockstock, Redis, appendfsync always", 4)
    beside_etcds(rates, "Lockstock, embedded", 3)


def decrement() -> None:
    hot = ("numbered", "POST", "/stock/hot/decrement")
    rates = race(
        "Decrement one hot SKU",
        {
            "Lockstock, Redis": lambda: on_redis(*hot),
            "Webdis": lambda: on_webdis("decrement", "1/counter/1"),
            "Lockstock, embedded": lambda: on_embedded(*hot),
        },
    )
    at_least("Redis / Webdis", rates["Lockstock, Redis"] / rates["Webdis"], 0.8)


def handover() -> None:
    rates = race(
        "Lock and release one name (latencies are of single requests)",
        {
            "Lockstock, Redis, 16 callers": lambda: pairs(on_redis("take_turns", callers=16)),
            **on_etcds(lambda server: pairs(wrk(server, "etcd_take_turns", callers=16))),
            "Lockstock, Redis, 1 caller": lambda: pairs(on_redis("take_turns", callers=1)),
        },
    )
    contended = rates["Lockstock, Redis, 16 callers"]
    beside_etcds(rates, "Lockstock, Redis, 16 callers", 15)
    at_least("16 callers / 1 caller", contended / rates["Lockstock, Redis, 1 caller"], 0.7)
