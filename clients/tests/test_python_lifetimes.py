"""A client outlives forks, event loops and the interpreter's end."""

import asyncio
import copy
import gc
import multiprocessing
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import pytest

import lockstock
from proxy import Exchange, Proxy, relay
from python_programs import run
from servers import Instance


def in_a_child(work: Callable[[], object]) -> None:
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def sell_before_during_and_after_a_fork(url: str) -> None:
    client = lockstock.Client(url)
    client.decrement("mug")
    in_a_child(lambda: client.decrement("mug"))
    in_a_child(client.close)
    client.decrement("mug")


def the_same_on_one_loop(url: str) -> None:
    client, loop = lockstock.AsyncClient(url), asyncio.new_event_loop()
    loop.run_until_complete(client.decrement("mug"))
    in_a_child(lambda: asyncio.run(client.decrement("mug")))
    loop.run_until_complete(client.decrement("mug"))


@pytest.mark.parametrize("program", [sell_before_during_and_after_a_fork, the_same_on_one_loop])
def test_a_child_has_its_own_connection_and_keys(program: Callable[..., None], service: Instance, proxy: Proxy) -> None:
    def note_the_port(exchange: Exchange) -> None:
        ports.append(exchange.client_address[1])
        relay(exchange)

    ports: list[int] = []
    service.stock(mug=3)
    proxy.otherwise = note_the_port
    run(program, proxy.url)
    assert ports[0] == ports[2] != ports[1]
    assert service.available("mug") == 0


def exit_inside_the_parents_block(url: str) -> None:
    client = lockstock.Client(url)
    with client.lock("deploy") as hold:
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
        client.decrement("mug", under=hold)


def leave_the_parents_block(url: str) -> None:
    client = lockstock.Client(url)
    try:
        with client.lock("deploy") as hold:
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                client.decrement("mug", under=hold)
    except lockstock.LockLost as loss:
        assert not child and "forked" in str(loss)
    else:
        assert child


def ask_in_a_child(url: str) -> None:
    def ask() -> None:
        assert hold.lost.is_set() and hold.lost.wait()
        with pytest.raises(lockstock.LockLost):
            client.decrement("mug", under=hold)
        with pytest.raises(lockstock.LockBusy), lock:
            pass

    client = lockstock.Client(url)
    lock = client.lock("deploy", wait=0)
    with lock as hold:
        in_a_child(ask)
        client.decrement("mug", under=hold)


async def ask_in_a_child_of_a_task(url: str) -> None:
    async def ask() -> None:
        assert hold.lost.is_set()
        with pytest.raises(lockstock.LockLost):
            await client.decrement("mug", under=hold)
        with pytest.raises(lockstock.LockLost):
            await lock.__aexit__(None, None, None)

    client = lockstock.AsyncClient(url)
    lock = client.lock("deploy")
    async with lock as hold:
        in_a_child(lambda: asyncio.run(ask()))
        await client.decrement("mug", under=hold)


@pytest.mark.parametrize(
    "program", [exit_inside_the_parents_block, leave_the_parents_block, ask_in_a_child, ask_in_a_child_of_a_task]
)
def test_a_hold_stays_with_the_parent(program: Callable[..., object], service: Instance) -> None:
    service.stock(mug=5)
    run(program, service.url)
    assert service.available("mug") == 4 and not service.view("deploy")["locked"]


def lock_in_a_child(url: str) -> None:
    def work() -> None:
        with lock as hold:
            assert not hold.lost.wait(3)

    lock = lockstock.Client(url).lock("deploy", ttl=3)
    in_a_child(work)


def test_a_child_renews_its_own_hold(proxy: Proxy) -> None:
    run(lock_in_a_child, proxy.url)
    assert proxy.requests("/locks/deploy/renew")


def sell_one(client: lockstock.Client, lock: "lockstock.Lock") -> int:
    with lock as hold:
        return client.decrement("mug", under=hold).available


def copy_and_spawn(url: str) -> None:
    client = lockstock.Client(url)
    lock = client.lock("till")
    assert sell_one(client, lock) == 2
    assert sell_one(*copy.deepcopy((client, lock))) == 1
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        assert workers.submit(sell_one, client, lock).result() == 0
        refusal = workers.submit(sell_one, client, lock).exception()
    assert isinstance(refusal, lockstock.InsufficientStock) and refusal.short[0].sku == "mug"
    assert asyncio.run(pickle.loads(pickle.dumps(lockstock.AsyncClient(url))).stock("mug")).available == 0
    with lock as hold, pytest.raises(TypeError, match="stays in the process"):
        pickle.dumps(hold)


def test_a_client_is_copied_and_a_hold_is_not(service: Instance) -> None:
    service.stock(mug=3)
    run(copy_and_spawn, service.url)


def use_many_loops(url: str) -> None:
    async def sell() -> None:
        async with client.lock("till"):
            await client.decrement("mug")

    warnings.simplefilter("always", ResourceWarning)
    client = lockstock.AsyncClient(url, retry_for=0)
    for _ in range(3):
        asyncio.run(sell())
    threads = [threading.Thread(target=asyncio.run, args=(sell(),)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    gc.collect()


def test_a_client_serves_one_loop_after_another_and_several_at_once(service: Instance) -> None:
    service.stock(mug=7)
    run(use_many_loops, service.url)
    assert service.available("mug") == 0


def outlive_the_loop_that_renews(url: str) -> None:
    lock = lockstock.AsyncClient(url).lock("deploy", ttl=2)
    hold = asyncio.run(lock.__aenter__())
    with lockstock.Client(url).lock("deploy"):
        assert hold.lost.is_set()
    with pytest.raises(lockstock.LockLost):
        asyncio.run(lock.__aexit__(None, None, None))


def close_inside_a_block(url: str) -> None:
    client = lockstock.Client(url)
    with client.lock("deploy", ttl=3) as hold:
        client.close()
        assert not hold.lost.wait(3)


async def end_the_loop_during_a_release(url: str) -> None:
    async def work() -> None:
        async with lockstock.AsyncClient(url).lock("deploy", ttl=600):
            leaving.set()

    leaving = asyncio.Event()
    task = asyncio.create_task(work())
    await leaving.wait()
    assert not task.done()


def exit_with_a_generator_inside(url: str) -> None:
    def work() -> Iterator[None]:
        with lockstock.Client(url).lock("deploy", ttl=600):
            yield

    vars(sys.modules["__main__"])["unfinished"] = unfinished = work()
    next(unfinished)


@pytest.mark.parametrize(
    "program",
    [outlive_the_loop_that_renews, close_inside_a_block, end_the_loop_during_a_release, exit_with_a_generator_inside],
)
def test_no_end_leaves_a_lock_held(program: Callable[..., object], service: Instance) -> None:
    run(program, service.url)
    assert not service.view("deploy")["locked"]
