"""Two workers of a preloaded application call at once."""

import json
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from drivers import Family, gunicorn
from servers import PATIENCE, Instance, wait_until

Shop = Callable[[str, str], list[object]]


@pytest.fixture
def at_once(service: Instance, monkeypatch: pytest.MonkeyPatch) -> Iterator[Shop]:
    def visit(path: str) -> object:
        with closing(HTTPConnection("127.0.0.1", listener.getsockname()[1], timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            return json.load(connection.getresponse())

    def visit_both(first: str, second: str) -> list[object]:
        visits = [threads.submit(visit, first)]
        # One worker is busy now, so the other gets the second visit.
        wait_until(lambda: service.do("GET", "/latches/start")["remaining"] == 1)
        visits.append(threads.submit(visit, second))
        return [each.result() for each in visits]

    service.stock(mug=100, tea=0)
    service.do("PUT", "/latches/start", count=2)
    monkeypatch.setenv("LOCKSTOCK_URL", service.url)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        command = gunicorn("--workers=2", "--timeout=0", f"--bind=fd://{listener.fileno()}", "gunicorn_shop")
        with Family(command, pass_fds=[listener.fileno()]) as shop:
            yield visit_both
            shop.kill()


def test_what_is_sold_out_is_never_sold(at_once: Shop, service: Instance) -> None:
    assert at_once("/buy/mug", "/buy/tea") == [["bought mug"], ["InsufficientStock"]]
    assert service.available("mug") == 50


def test_a_busy_lock_is_never_entered(at_once: Shop, service: Instance) -> None:
    service.take("busy")
    assert at_once("/lock/free", "/lock/busy") == [["entered free"], ["LockBusy"]]
    assert not service.view("free")["locked"]
