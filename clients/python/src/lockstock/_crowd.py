"""Lets thousands of threads wait, and leaves the processor to a renewal.

A thread that wants the interpreter's lock wakes every 5 ms to ask for it. When the answers to a thousand waits come
together, that takes up all cores, and the process may never catch up. So only a few threads wait on sockets of their
own. The others sleep, while one event loop waits for them all.
"""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from ._session import T

MOST_OWN_WAITS = 64
# The time that a woken thread gets before the next one is woken.
WAKE_INTERVAL = 0.001


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._waking = asyncio.Lock()
        threading.Thread(target=self._run_until_stopped, name="lockstock", daemon=True).start()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Blocks until the work has ended. An interrupt cancels the work first."""
        interrupted = self.create_future()
        ended = asyncio.run_coroutine_threadsafe(self._carry_out(work, interrupted), self)
        try:
            task = ended.result()
        except BaseException:
            self.call_soon_threadsafe(interrupted.cancel)
            ended.result()
            raise
        return task.result()

    async def getaddrinfo(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return await super().getaddrinfo(*args, **kwargs)
        except RuntimeError:
            # Executors take no more work once the main thread has ended, but other threads may still be waiting.
            return socket.getaddrinfo(*args, **kwargs)

    async def _carry_out(self, work: Coroutine[Any, Any, T], interrupted: asyncio.Future[Any]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        await asyncio.wait([task, interrupted], return_when=asyncio.FIRST_COMPLETED)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        async with self._waking:
            await asyncio.sleep(WAKE_INTERVAL)
        return task

    def _run_until_stopped(self) -> None:
        # Closing the runner closes the loop's connections.
        with asyncio.Runner(loop_factory=lambda: self) as runner:
            runner.get_loop().run_forever()


class _Crowd:
    """The threads of one process that are waiting."""

    def __init__(self) -> None:
        self.own_waits = threading.Semaphore(MOST_OWN_WAITS)
        self._lock = threading.Lock()
        self._sleepers = 0

    @contextmanager
    def loop(self) -> Iterator[_Loop]:
        """The loop runs only while some thread needs it."""
        with self._lock:
            if not self._sleepers:
                self._loop = _Loop()
            self._sleepers += 1
        try:
            yield self._loop
        finally:
            with self._lock:
                self._sleepers -= 1
                if not self._sleepers:
                    self._loop.call_soon_threadsafe(self._loop.stop)


_by_process: dict[int, _Crowd] = {}


def wait(in_this_thread: Callable[[], T], on_a_loop: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Carries out a wait in one of these two ways."""
    crowd = _by_process.get(os.getpid()) or _by_process.setdefault(os.getpid(), _Crowd())
    if not crowd.own_waits.acquire(blocking=False):
        with crowd.loop() as loop:
            return loop.wait_for(on_a_loop())
    try:
        return in_this_thread()
    finally:
        crowd.own_waits.release()
