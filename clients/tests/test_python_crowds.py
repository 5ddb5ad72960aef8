"""Hundreds or thousands of waiters in one process."""

import asyncio
import resource
import signal
import sys
import threading
from collections.abc import Callable
from unittest.mock import patch

import httpx
import pytest

import lockstock
from lockstock._crowd import MOST_OWN_WAITS
from python_programs import run
from servers import Instance, wait_until
from test_python_sharing import view

CROWD = MOST_OWN_WAITS + 10


def limit_files(files: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def lengthen_polls() -> None:
    """On a slow machine, a debug build of the service cannot refuse 3,000 waits every 20 s and still answer in time."""
    patch("lockstock._waiters.LONGEST_POLL", 180.0).start()


async def hold_among_tasks(url: str, count: int, files: int) -> None:
    async def wait() -> None:
        async with client.lock("busy"):
            pass

    limit_files(files)
    lengthen_polls()
    client = lockstock.AsyncClient(url)
    async with client.lock("mine", ttl=12) as hold, httpx.AsyncClient(timeout=None) as observer:
        crowd = [asyncio.create_task(wait()) for _ in range(count)]
        while (await observer.get(f"{url}/lock-totals")).json()["waiters"] < count:
            assert not hold.lost.is_set() and not any(task.done() for task in crowd)
            await asyncio.sleep(0.2)
        async with client.lock("another", wait=0):
            pass
        for task in crowd:
            task.cancel()
        await asyncio.wait(crowd)


def hold_among_threads(url: str, count: int, files: int) -> None:
    def wait() -> None:
        # Threads pass a lock one by one. An event would wake all at once, which stalls Python whatever they then do.
        with gate:
            pass
        with pytest.raises(lockstock.Outdated), client.lock("busy", sequence=1):
            pass

    limit_files(files)
    lengthen_polls()
    client, gate = lockstock.Client(url), threading.Lock()
    crowd = [threading.Thread(target=wait, daemon=True) for _ in range(count)]
    gate.acquire()
    for thread in crowd:
        thread.start()
    with client.lock("mine", ttl=12) as hold, httpx.Client(timeout=None) as observer:
        gate.release()
        while observer.get(f"{url}/lock-totals").json()["waiters"] < count:
            assert not hold.lost.wait(0.2)
        with client.lock("another", wait=0):
            pass
        # An answer wakes the thread that reads its socket, so those must be few however many are waiting.
        assert sum("httpcore" in frame.f_code.co_filename for frame in sys._current_frames().values()) < 100
        # This ends all the waits at the same moment. On a slow machine it can time out, and is then repeated.
        newer = {"token": "newer", "sequence": 2, "wait": "1ms", "keep_place": "1m"}
        wait_until(lambda: observer.post(f"{url}/locks/busy", json=newer).json()["code"] == "lock_busy")
        for thread in crowd:
            thread.join()


@pytest.mark.alone
@pytest.mark.parametrize("program", [hold_among_tasks, hold_among_threads])
@pytest.mark.parametrize(("count", "files"), [(3000, 8192), (300, 256)])
def test_waiters_starve_no_hold(program: Callable[..., object], count: int, files: int, service: Instance) -> None:
    service.take("busy")
    run(program, service.url, count, files, patience=180)
    assert not service.view("mine")["locked"]


async def wait_without_a_socket_to_spare(url: str) -> None:
    async def wait() -> None:
        async with client.lock("busy"):
            assert await client.wait_for_latch("open", wait=0)

    limit_files(128)
    client = lockstock.AsyncClient(url)
    await client.create_latch("open", 1)
    await client.count_down("open")
    async with client.lock("busy"):
        crowd = asyncio.gather(*(wait() for _ in range(150)))
        await asyncio.to_thread(wait_until, lambda: view(url, "busy")["waiter_count"] == 150)
    await crowd


@pytest.mark.alone
def test_more_waiters_than_sockets_are_all_served(service: Instance) -> None:
    run(wait_without_a_socket_to_spare, service.url)


def start_a_crowd(client: lockstock.Client, url: str) -> None:
    """Any further wait in this process is left to the event loop."""
    for _ in range(CROWD):
        threading.Thread(target=client.lock("busy").__enter__, daemon=True).start()
    wait_until(lambda: view(url, "busy")["waiter_count"] == CROWD)


def hold_and_be_refused(url: str) -> None:
    client = lockstock.Client(url)
    start_a_crowd(client, url)
    with client.lock("mine", ttl=6) as hold:
        with pytest.raises(lockstock.LockBusy), client.lock("mine", wait=6):
            pass
        assert not hold.lost.is_set()
    client.create_latch("closed", 1)
    assert not client.wait_for_latch("closed", wait=0.1)


def be_interrupted(url: str) -> None:
    def interrupt() -> None:
        wait_until(lambda: view(url, "busy")["waiter_count"] > CROWD)
        signal.pthread_kill(main_thread, signal.SIGINT)

    client, main_thread = lockstock.Client(url), threading.get_ident()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start_a_crowd(client, url)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt), client.lock(["another", "busy"]):
        pass
    assert view(url, "busy")["waiter_count"] == CROWD and not view(url, "another")["locked"]


def outlive_the_main_thread(url: str) -> None:
    def work() -> None:
        threading.main_thread().join()
        with client.lock("mine"):
            pass

    client = lockstock.Client(url.replace("127.0.0.1", "localhost"))
    start_a_crowd(lockstock.Client(url), url)
    threading.Thread(target=work).start()


@pytest.mark.parametrize("program", [hold_and_be_refused, be_interrupted, outlive_the_main_thread])
def test_a_thread_in_a_crowd_waits_like_any_other(program: Callable[..., object], service: Instance) -> None:
    service.take("busy")
    run(program, service.url)
    assert not service.view("mine")["locked"]
