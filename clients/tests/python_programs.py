"""Runs a test's body as a program of its own, which may fork, exit or lower its limits."""

import inspect
import subprocess
import sys
from collections.abc import Callable

from drivers import Family
from servers import PATIENCE


def run(program: Callable[..., object], *arguments: object, patience: float = PATIENCE) -> None:
    """The program must end well, without a word on stderr. An async one is run with `asyncio.run`."""
    call = f"{program.__name__}(*{arguments!r})"
    if inspect.iscoroutinefunction(program):
        call = f"asyncio.run({call})"
    source = f"import asyncio; from {program.__module__} import {program.__name__}; {call}"
    with Family([sys.executable, "-B", "-c", source], stderr=subprocess.PIPE) as process:
        try:
            errors = process.communicate(timeout=patience)[1]
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, ""), errors[-3000:]
