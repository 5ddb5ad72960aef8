"""What only Python's libraries get wrong, and the README's cart."""

import logging
import re
from decimal import Decimal

import pytest

import lockstock
from drivers import CLIENTS
from proxy import Exchange, Proxy, answer, lose_reply, swallow
from python_programs import run
from servers import Instance


def send_what_cannot_be_sent(url: str) -> None:
    client = lockstock.Client(url)
    for call in (
        lambda: client.decrement("mug", Decimal(1)),  # type: ignore[arg-type]
        lambda: client.decrement("mug", key=7),  # type: ignore[arg-type]
        lambda: client.stock("m" * 70_000),
        lambda: client.lock("deploy", ttl=float("inf")),
        lambda: client.lock("deploy", owner="\ud800"),
        lambda: client.reserve({"\ud800": 1}),
        lambda: lockstock.Client("http://127.0.0.1:port"),
        lambda: lockstock.Client("http://a..b"),
    ):
        with pytest.raises(ValueError) as refusal:
            call()
        assert refusal.type is ValueError


def test_what_cannot_be_sent_is_a_value_error(proxy: Proxy) -> None:
    run(send_what_cannot_be_sent, proxy.url)
    assert proxy.seen == []


def read_stock(url: str) -> None:
    with pytest.raises(lockstock.LockstockError):
        lockstock.Client(url, retry_for=0).stock("mug")


def test_what_cannot_be_read_is_a_lockstock_error(proxy: Proxy) -> None:
    def redirect_nowhere(exchange: Exchange) -> None:
        exchange.wfile.write(b"HTTP/1.1 302 Found\r\nLocation: http://xn--/\r\nContent-Length: 0\r\n\r\n")

    for fault in (answer(200, b"[" * 100_000), answer(409, {"code": [], "detail": 1}), redirect_nowhere):
        proxy.otherwise = fault
        run(read_stock, proxy.url)


def renew_a_cart(url: str) -> None:
    with pytest.raises(lockstock.OutcomeUnknown):
        lockstock.Client(url, retry_for=0).renew_reservation("cart", 600)


def test_a_renewal_of_a_cart_is_a_change(proxy: Proxy) -> None:
    proxy.otherwise = lose_reply
    run(renew_a_cart, proxy.url)


def wait_briefly(url: str) -> None:
    # The acquire may have been granted, so the client tries one release, and warns when that hangs too.
    logging.getLogger("lockstock").setLevel(logging.ERROR)
    client = lockstock.Client(url)
    with pytest.raises(lockstock.Unavailable), client.lock("deploy", wait=0.1):
        pass
    with pytest.raises(lockstock.Unavailable):
        client.wait_for_latch("tests", wait=0.1)


def test_a_short_wait_does_not_ask_a_hung_service_again(proxy: Proxy) -> None:
    proxy.otherwise = swallow
    run(wait_briefly, proxy.url)
    assert [request.path for request in proxy.seen] == ["/locks/deploy", "/locks/deploy/release", "/latches/tests"]


def leave_late(url: str) -> None:
    with pytest.raises(lockstock.LockLost), lockstock.Client(url).lock("deploy", ttl=3) as hold:
        hold.lost.wait()


def test_a_hold_that_counts_as_lost_is_still_released(proxy: Proxy, service: Instance) -> None:
    def extend_unseen(exchange: Exchange) -> None:
        service.do("POST", exchange.path, token=exchange.headers["Lock-Token"], ttl="10m")

    proxy.plan("/locks/deploy/renew", *[extend_unseen] * 100)
    run(leave_late, proxy.url)
    assert not service.view("deploy")["locked"]


def follow_the_readme(url: str, example: str) -> None:
    exec(example, {"lockstock": lockstock, "client": lockstock.Client(url)})  # noqa: S102


def test_the_readmes_cart_copes_with_a_sold_out_sku(service: Instance) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (CLIENTS / "python/README.md").read_text(), re.DOTALL)
    (example,) = (block for block in blocks if "set_cart" in block)
    assert 'set_stock("mug", 10)' in example
    run(follow_the_readme, service.url, example.replace('set_stock("mug", 10)', 'set_stock("mug", 2)'))
    assert service.available("mug") == 24
