"""Keys, and addresses at which something else answers."""

import socket

from drivers import Driver
from proxy import Proxy, answer, cut_when_idle, relay
from servers import Instance, Servers, wait_until


def test_an_api_key_is_sent_and_never_shown(client: Driver, proxy: Proxy, servers: Servers, store_flag: str) -> None:
    key = "secret-0123456789abcdef0123456789abcdef"
    proxy.upstream = servers.instance(store_flag, f"--api-key={key}")
    client.fails("AccessDenied", "lock", names="deploy")
    client.connect(f"{proxy.url}/", apiKey=f"{key}\n")
    with client.lock("deploy"):
        pass
    refusal = client.fails("BadArgument", "connect", url=proxy.url, retryForMs=0, apiKey=f"{key}\nmore")
    assert key not in refusal["message"]


def test_a_missing_route_names_an_old_service(client: Driver, proxy: Proxy) -> None:
    no_route = {"code": "not_found", "detail": "No route has the path /latches/tests."}
    no_method = {"code": "method_not_allowed", "detail": "/reservations/cart does not take PUT."}
    no_field = {"code": "invalid_request", "detail": "`reason` is not a field here. Accepted: `amount` or `buyer`."}
    proxy.plan("/latches/tests", answer(404, no_route))
    proxy.plan("/reservations/cart", answer(405, no_method))
    proxy.plan("/stock/mug/decrement", answer(400, no_field))
    assert "upgrade it" in client.fails("ServerTooOld", "create_latch", name="tests", count=1, ttlMs=60_000)["message"]
    client.fails("ServerTooOld", "set_cart", id="cart", items={})
    client.fails("InvalidRequest", "decrement", sku="mug", amount=1, reason="sale")


def test_a_foreign_answer_is_no_grant_and_no_sale(client: Driver, proxy: Proxy) -> None:
    for fault in (answer(200, b"<h1>Sign in</h1>"), answer(302, b""), answer(501, b"Not Implemented")):
        proxy.plan("/locks/deploy", fault)
        proxy.plan("/stock/mug/decrement", fault)
        client.fails("LockstockError", "lock", names="deploy")
        client.fails("LockstockError", "decrement", sku="mug", amount=1)


def test_a_wait_without_end_gives_up_on_a_dead_address(client: Driver) -> None:
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        client.connect(f"http://127.0.0.1:{never_listens.getsockname()[1]}", retry_for_ms=200)
        client.fails("Unavailable", "lock", names="deploy")
        client.fails("Unavailable", "decrement", sku="mug", amount=1)


def test_a_first_wait_without_end_outlasts_an_outage(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.take("deploy")
    client.connect(proxy.url, retry_for_ms=0)
    proxy.plan("/locks/deploy", relay, cut_when_idle, cut_when_idle)
    client.start("lock", names="deploy")
    wait_until(lambda: len(proxy.requests("/locks/deploy")) == 4)
    assert proxy.seen[0].fields["wait"] == "1ms"
    service.release("deploy")
    client.result()
    client.do("leave")
