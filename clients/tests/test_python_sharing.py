"""One lock object, or one client, used by many threads or tasks."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import lockstock
from python_programs import run
from servers import Instance, wait_until


def view(url: str, name: str) -> dict[str, int]:
    return dict(httpx.get(f"{url}/locks/{name}", timeout=None).json())


def overlap_decorated_calls(url: str) -> None:
    @lockstock.Client(url).lock(iter(["job"]))
    def job(number: int) -> int:
        wait_until(lambda: view(url, "job")["waiter_count"] == 2 - len(done))
        done.append(number)
        return number

    done: list[int] = []
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(job, range(3))) == [0, 1, 2]
    assert job.__name__ == "job"


async def overlap_decorated_tasks(url: str) -> None:
    @lockstock.AsyncClient(url).lock("job")
    async def job(number: int) -> int:
        await asyncio.to_thread(wait_until, lambda: view(url, "job")["waiter_count"] == 2 - len(done))
        done.append(number)
        return number

    done: list[int] = []
    assert await asyncio.gather(*map(job, range(3))) == [0, 1, 2]


def share_among_threads(url: str) -> None:
    client = lockstock.Client(url)
    lock = client.lock("job", slots=2)
    with ThreadPoolExecutor(1) as other:
        with lock:
            second = other.submit(lock.__enter__).result()
        client.set_stock("mug", 1, under=second)
        assert view(url, "job")["holder_count"] == 1
        other.submit(lock.__exit__, None, None, None).result()


async def share_among_tasks(url: str) -> None:
    async def second() -> None:
        async with lock as hold:
            entered.set()
            await first_left.wait()
            await client.set_stock("mug", 1, under=hold)

    client, entered, first_left = lockstock.AsyncClient(url), asyncio.Event(), asyncio.Event()
    lock = client.lock("job", slots=2)
    async with lock:
        task = asyncio.create_task(second())
        await asyncio.wait([task, asyncio.create_task(entered.wait())], return_when=asyncio.FIRST_COMPLETED)
    first_left.set()
    await task


def leave_from_other_threads(url: str) -> None:
    lock = lockstock.Client(url).lock("job", slots=2)
    with ThreadPoolExecutor(1) as other:
        for _ in range(2):
            other.submit(lock.__enter__).result()
    lock.__exit__(None, None, None)
    assert view(url, "job")["holder_count"] == 2
    lock.__exit__(None, None, None)


def decorate_what_would_run_unlocked(url: str) -> None:
    def generator() -> Iterator[None]:
        yield

    for function in (generator, asyncio.sleep):
        with pytest.raises(TypeError):
            lockstock.Client(url).lock("job")(function)
    with pytest.raises(TypeError):
        lockstock.AsyncClient(url).lock("job")(print)  # type: ignore[arg-type]


@pytest.mark.parametrize(
    "program",
    [
        overlap_decorated_calls,
        overlap_decorated_tasks,
        share_among_threads,
        share_among_tasks,
        leave_from_other_threads,
        decorate_what_would_run_unlocked,
    ],
)
def test_each_entry_has_a_hold_of_its_own(program: Callable[..., object], service: Instance) -> None:
    run(program, service.url)
    assert not service.view("job")["locked"]
