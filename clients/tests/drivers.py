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


def _python(style: str) -> list[str]:
    return [sys.executable, "-B", str(CLIENTS / "tests/python_driver.py"), style]


def _java() -> list[str]:
    built = CLIENTS / "java/target"
    classpath = f"{built}/classes:{built}/test-classes:{(built / 'classpath').read_text()}"
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath, "lockstock.Driver"]


# Each name starts with that of the client's folder.
COMMANDS: dict[str, Callable[[], list[str]]] = {
    "python-sync": lambda: _python("sync"),
    "python-asyncio": lambda: _python("asyncio"),
    "typescript": lambda: ["node", str(CLIENTS / "typescript/target/driver.js")],
    "java": _java,
}


class Driver:
    def __init__(self, name: str) -> None:
        self.name = name
        environment = os.environ | {"PYTHONPATH": str(CLIENTS / "python/src"), "NO_PROXY": "127.0.0.1"}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(COMMANDS[name](), stdin=pipe, stdout=pipe, encoding="utf-8", env=environment)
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
