"""Keeps waiters from taking all of a process's sockets, which would leave none for a renewal."""

import itertools
import os
import sys
from bisect import bisect_left, insort
from time import monotonic
from typing import Self

from ._session import LONGEST_POLL, Pause, Steps

# Well within the shortest time for which a place is kept.
REST = 3.0
# The shortest wait that takes a place in the queue.
BRIEF_POLL = 0.001

_numbers = itertools.count()
_waiting_by_process: dict[int, list[int]] = {}


class Waiter:
    """The earliest waiters each keep a request open. Any further ones ask briefly, and rest in between."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._number = next(_numbers)
        self._waiting = _waiting_by_process.setdefault(os.getpid(), [])
        self._is_brief = False

    def __enter__(self) -> Self:
        insort(self._waiting, self._number)
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.remove(self._number)

    def next_poll(self) -> float:
        """How long the next request may wait."""
        self._is_brief = bisect_left(self._waiting, self._number) >= _most_open_requests()
        return self._at_most(BRIEF_POLL if self._is_brief else LONGEST_POLL)

    def rest(self) -> Steps[None]:
        if self._is_brief:
            yield Pause(self._at_most(REST))

    def _at_most(self, seconds: float) -> float:
        return max(0.0, min(self._deadline - monotonic(), seconds))


def _most_open_requests() -> int:
    files = -1 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    # The fixed limit bounds the work when all are answered, or cancelled, at the same moment.
    return min(files // 2, 4096) if files > 0 else 4096
