"""Who is inside a lock object, which threads or tasks may share."""

import inspect
import os
import threading
from collections.abc import Callable

from ._locks import Claim


class Entries:
    """`__exit__` is not told which entry it ends, so each is noted with the thread or task that made it."""

    def __init__(self) -> None:
        self._callers: dict[Claim, object] = {}
        # How many have left from another thread or task than the one that they entered in.
        self._strays = 0
        # A fork may copy a guard while it is held, so each process has its own.
        self._guards: dict[int, threading.RLock] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Nobody is inside a copy."""
        return Entries, ()

    def enter(self, caller: object, claim: Claim) -> None:
        with self._guard():
            self._callers[claim] = caller

    def leave(self, caller: object) -> list[Claim]:
        """The claims that are over. A stray's claim could be anybody's, so it is kept until all have left."""
        with self._guard():
            over = [claim for claim, entered_by in self._callers.items() if entered_by is caller][-1:]
            self._strays += not over
            others = [claim for claim in self._callers if claim not in over and not claim.is_inherited()]
            if self._strays >= len(others):
                over, self._strays = over + others or list(self._callers), 0
            for claim in over:
                del self._callers[claim]
            return over

    def _guard(self) -> threading.RLock:
        return self._guards.setdefault(os.getpid(), threading.RLock())


def check_decorated(function: Callable[..., object], is_async: bool) -> None:
    """Refuses a function whose body would run after the lock has been released."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("A lock cannot decorate a generator: use a `with` block inside it")
    if inspect.iscoroutinefunction(function) != is_async:
        raise TypeError("The lock of a `Client` decorates a `def`, and that of an `AsyncClient` an `async def`")
