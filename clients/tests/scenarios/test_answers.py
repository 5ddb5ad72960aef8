"""Answers that must not be believed, and failures that the HTTP or JSON library meets."""

import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from drivers import Driver
from proxy import Proxy, answer
from servers import Instance

SALE = "/stock/mug/decrement"


def test_a_grant_of_another_lock_is_not_entered(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.take("deploy")
    proxy.plan("/locks/deploy", answer(200, service.take("other")))
    client.fails("LockBusy", "lock", names="deploy", waitMs=0)
    assert len(proxy.requests("/locks/deploy")) == 2


def test_the_renewal_of_another_lock_keeps_none(client: Driver, service: Instance, proxy: Proxy) -> None:
    other = service.take("other")
    client.do("lock", names="deploy", ttlMs=3000)
    proxy.otherwise = answer(200, other)
    assert client.do("await_loss")
    client.fails("LockLost", "leave")


def test_an_answer_about_other_stock_is_asked_for_again(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=0, tea=1)
    proxy.plan(SALE, answer(200, service.do("POST", "/stock/tea/decrement")))
    client.fails("InsufficientStock", "decrement", sku="mug", amount=1)
    assert len({request.key for request in proxy.requests(SALE)}) == 1

    service.stock(mug=1)
    proxy.plan(SALE, answer(409, service.call("POST", "/stock/tea/decrement")))
    assert client.do("decrement", sku="mug", amount=1)["sku"] == "mug"

    service.do("PUT", "/reservations/other", items=[])
    proxy.plan("/reservations/cart/commit", answer(200, service.do("POST", "/reservations/other/commit")))
    client.fails("NotFound", "commit", id="cart")


def test_another_latch_opens_none(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.do("PUT", "/latches/tests", count=1)
    service.do("PUT", "/latches/other", count=1)
    opened = answer(200, service.do("POST", "/latches/other/count-down"))
    proxy.plan("/latches/tests", opened)
    proxy.plan("/latches/tests/wait", opened)
    assert not client.do("wait_for_latch", name="tests", waitMs=500)


def test_answers_that_stay_wrong_leave_the_outcome_unknown(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=1, tea=1)
    mug = service.do("GET", "/stock/mug")
    client.connect(proxy.url, retry_for_ms=100)
    for wrong in (mug | {"sku": "tea"}, {}, {"sku": "mug"}, mug | {"available": "many", "quantity": [1]}):
        proxy.otherwise = answer(200, wrong)
        assert client.fails("OutcomeUnknown", "decrement", sku="mug", amount=1)["key"]
        client.fails("Unavailable", "stock", sku="mug")


def test_an_untrusted_certificate_means_that_nothing_was_sent(client: Driver, tmp_path: Path) -> None:
    pem = tmp_path / "self-signed.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    def shake_hands(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection = listener.accept()[0]
                with suppress(OSError), context.wrap_socket(connection, server_side=True) as secured:
                    secured.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=shake_hands, args=(listener,), daemon=True).start()
        client.connect(f"https://127.0.0.1:{listener.getsockname()[1]}", retry_for_ms=100)
        assert "certificate" in client.fails("Unavailable", "decrement", sku="mug", amount=1)["message"].lower()
        listener.shutdown(socket.SHUT_RDWR)


def test_an_address_that_cannot_work_is_refused_at_once(client: Driver) -> None:
    for url in ("127.0.0.1:5625", "ftp://127.0.0.1", "http://", "http://[::1", "http://127.0.0.1:99999"):
        client.fails("BadArgument", "connect", url=url, retryForMs=0)


def test_text_that_is_not_unicode_is_never_sent(client: Driver, service: Instance, proxy: Proxy) -> None:
    service.stock(mug=1)
    client.fails("BadArgument", "decrement", sku="mug\ud800", amount=1)
    client.fails("BadArgument", "decrement", sku="mug", amount=1, reason="\ud800")
    client.fails("BadArgument", "lock", names="deploy\udc00")
    client.fails("BadArgument", "lock", names="deploy", owner="\ud800")
    assert not proxy.requests(SALE) and not proxy.requests("/locks/deploy")


def test_a_halted_store_is_unavailable(client: Driver, service: Instance, proxy: Proxy, store_flag: str) -> None:
    service.stock(mug=1)
    with socket.socket(socket.AF_UNIX) as redis:
        redis.connect(store_flag.partition("unix://")[2])
        redis.sendall(b"FLUSHALL\r\n")
        assert redis.recv(16) == b"+OK\r\n"
    client.connect(proxy.url, retry_for_ms=100)
    assert "lockstock resume" in client.fails("Unavailable", "decrement", sku="mug", amount=1)["message"]
    assert "lockstock resume" in client.fails("Unavailable", "lock", names="deploy", waitMs=0)["message"]
