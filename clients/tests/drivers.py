"""Gives each client the same orders, so that a scenario is written once.

A driver is a small program around one client. It reads an order from each line, such as
`{"do":"decrement","sku":"mug","amount":2}`, and answers `{"result":…}` or `{"error":"InsufficientStock",…}`.

`lock` and `pool` answer twice: with the hold on entering the block, and again after it. Orders in between run inside
the block, until `leave` ends it or `fail` throws in it. `cancel` stops the running order in the language's own way.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from servers import PATIENCE, ROOT

CLIENTS = ROOT / "clients"
# Another copy of the client can be tried, such as the last release's.
PYTHON_CLIENT = os.environ.get("LOCKSTOCK_TEST_PYTHON_CLIENT", CLIENTS / "python/src")


def _python(style: str) -> list[str]:
    return [sys.executable, "-B", str(CLIENTS / "tests/python_driver.py"), style]


def gunicorn(*arguments: str) -> list[str]:
    usual = ("--preload", "--no-control-socket", "--log-level=warning")
    return [sys.executable, "-B", "-m", "gunicorn", *usual, *arguments]


def _gunicorn() -> list[str]:
    return gunicorn("--bind=127.0.0.1:0", "--timeout=0", "--config=python:gunicorn_driver", "gunicorn_driver:load()")


def _java() -> list[str]:
    built = CLIENTS / "java/target"
    classpath = f"{built}/classes:{built}/test-classes:{(built / 'classpath').read_text()}"
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath, "lockstock.Driver"]


# Each name starts with that of the client's folder.
COMMANDS: dict[str, Callable[[], list[str]]] = {
    "python-sync": lambda: _python("sync"),
    "python-asyncio": lambda: _python("asyncio"),
    "python-gunicorn": _gunicorn,
    "typescript": lambda: ["node", str(CLIENTS / "typescript/target/driver.js")],
    "java": _java,
}


class Family(subprocess.Popen[str]):
    """A process whose children get its signals too, so that a worker is paused or killed with its master."""

    def __init__(self, command: list[str], **options: Any) -> None:
        paths = os.pathsep.join([str(PYTHON_CLIENT), str(CLIENTS / "tests")])
        environment = os.environ | {"PYTHONPATH": paths, "NO_PROXY": "127.0.0.1,localhost"}
        super().__init__(command, encoding="utf-8", env=environment, process_group=0, **options)

    def send_signal(self, signal: int) -> None:
        if self.returncode is None:
            os.killpg(self.pid, signal)


class Driver:
    def __init__(self, name: str) -> None:
        self.name = name
        self.process = Family(COMMANDS[name](), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._answers: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def connect(self, url: str, retry_for_ms: int = 30_000, **settings: object) -> None:
        self.do("connect", url=url, retryForMs=retry_for_ms, **settings)

    def start(self, what: str, /, **arguments: object) -> None:
        print(json.dumps({"do": what} | arguments), file=self.process.stdin, flush=True)

    def answer(self) -> Any:
        return json.loads(self._answers.get(timeout=PATIENCE))

    def result(self) -> Any:
        answer = self.answer()
        assert "result" in answer, answer
        return answer["result"]

    def error(self, expected: str) -> Any:
        answer = self.answer()
        assert answer.get("error") == expected, answer
        return answer

    def do(self, what: str, /, **arguments: object) -> Any:
        self.start(what, **arguments)
        return self.result()

    def fails(self, expected: str, what: str, /, **arguments: object) -> Any:
        self.start(what, **arguments)
        return self.error(expected)

    @contextmanager
    def lock(self, names: str | list[str], **terms: object) -> Iterator[Any]:
        yield self.do("lock", names=names, **terms)
        self.do("leave")

    def is_lost(self) -> Any:
        return self.do("is_lost", afterMs=0)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def _listen(self) -> None:
        for line in self.process.stdout or ():
            self._answers.put(line)
        self._answers.put('{"error":"the driver has ended"}')
