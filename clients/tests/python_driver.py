"""Does with `Client` or `AsyncClient` what the scenarios ask. drivers.py describes the lines."""

import asyncio
import dataclasses
import itertools
import json
import os
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Any

import lockstock

Order = dict[str, Any]
orders: queue.Queue[Order] = queue.Queue()


class WorkFailed(Exception):
    pass


def listen(cancel: Callable[[], object]) -> None:
    def read() -> None:
        for order in map(json.loads, sys.stdin):
            if order["do"] == "cancel":
                cancel()
            else:
                orders.put(order)
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()


def parse(order: Order, hold: object) -> tuple[str, Order]:
    """The client's method, and its arguments."""
    what, arguments = order.pop("do"), Order()
    if what == "fail":
        raise WorkFailed
    for name, value in order.items():
        if name.endswith("Ms"):
            name, value = name.removesuffix("Ms"), timedelta(milliseconds=value)
        elif name == "guarded":
            name, value = "under", hold
        elif name in ("countedAt", "since", "until"):
            value = datetime.fromisoformat(value)
        elif name == "items" and what == "adjust":
            name = "changes"
        elif value == "NaN":
            value = float("nan")
        arguments[re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)] = value
    return "cancel" if what == "cancel_reservation" else what, arguments


def to_json(value: Any) -> object:
    if isinstance(value, lockstock.Hold | lockstock.AsyncHold):
        return {name: getattr(value, name) for name in ("fence", "fences", "slot", "members")}
    if isinstance(value, datetime):
        return value.isoformat()
    names = [field.name for field in dataclasses.fields(value)]
    return {re.sub("_(.)", lambda letter: letter[1].upper(), name): getattr(value, name) for name in names}


def say(**line: object) -> None:
    print(json.dumps(line, default=to_json), flush=True)


def say_error(error: BaseException) -> None:
    common = {"KeyboardInterrupt": "Cancelled", "CancelledError": "Cancelled", "ValueError": "BadArgument"}
    name = "LockBusy" if isinstance(error, lockstock.LockBusy) else type(error).__name__
    members = {member: getattr(error, member) for member in ("short", "latest", "key") if hasattr(error, member)}
    say(error=common.get(name, name), message=str(error), **members)


class Blocking:
    client: lockstock.Client
    crowd: list[Future[None]]

    def main(self) -> None:
        main_thread = threading.get_ident()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        listen(lambda: signal.pthread_kill(main_thread, signal.SIGINT))
        self.serve(None)

    def serve(self, hold: lockstock.Hold | None) -> None:
        while (order := orders.get())["do"] != "leave":
            what, arguments = parse(order, hold)
            try:
                say(result=self.obey(what, arguments, hold))
            except (lockstock.LockstockError, ValueError, WorkFailed, KeyboardInterrupt) as error:
                say_error(error)

    def obey(self, what: str, arguments: Order, hold: lockstock.Hold | None) -> object:
        match what:
            case "connect":
                self.client = lockstock.Client(**arguments)
            case "lock" | "pool":
                with getattr(self.client, what)(**arguments) as held:
                    say(result=held)
                    self.serve(held)
            case "is_lost" if hold:
                time.sleep(arguments["after"].total_seconds())
                return hold.lost.is_set()
            case "await_loss" if hold:
                return hold.lost.wait()
            case "movements":
                take = arguments.pop("take", None)
                return list(itertools.islice(self.client.movements(**arguments), take))
            case "list_stock":
                return list(self.client.list_stock(**arguments))
            case "crowd":
                count = arguments.pop("count")
                threads = ThreadPoolExecutor(count)
                self.crowd = [threads.submit(self.pass_through, arguments) for _ in range(count)]
                threads.shutdown(wait=False)
            case "join_crowd":
                return sum(waiter.exception() is None for waiter in self.crowd)
            case _:
                return getattr(self.client, what)(**arguments)
        return None

    def pass_through(self, arguments: Order) -> None:
        with self.client.lock(**arguments):
            pass


class Awaiting:
    client: lockstock.AsyncClient
    crowd: list[asyncio.Task[None]]

    async def main(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(self.serve(None))
        listen(lambda: loop.call_soon_threadsafe(task.cancel))
        await task

    async def serve(self, hold: lockstock.AsyncHold | None) -> None:
        while (order := await asyncio.to_thread(orders.get))["do"] != "leave":
            what, arguments = parse(order, hold)
            try:
                say(result=await asyncio.create_task(self.obey(what, arguments, hold)))
            except (lockstock.LockstockError, ValueError, WorkFailed, asyncio.CancelledError) as error:
                say_error(error)

    async def obey(self, what: str, arguments: Order, hold: lockstock.AsyncHold | None) -> object:
        match what:
            case "connect":
                self.client = lockstock.AsyncClient(**arguments)
            case "lock" | "pool":
                async with getattr(self.client, what)(**arguments) as held:
                    say(result=held)
                    await self.serve(held)
            case "is_lost" if hold:
                time.sleep(arguments["after"].total_seconds())  # noqa: ASYNC251 (the loop is blocked on purpose)
                return hold.lost.is_set()
            case "await_loss" if hold:
                return await hold.lost.wait()
            case "movements":
                take, seen = arguments.pop("take", None), []
                async for movement in self.client.movements(**arguments):
                    seen.append(movement)
                    if len(seen) == take:
                        break
                return seen
            case "list_stock":
                return [stock async for stock in self.client.list_stock(**arguments)]
            case "crowd":
                count = arguments.pop("count")
                self.crowd = [asyncio.create_task(self.pass_through(arguments)) for _ in range(count)]
            case "join_crowd":
                return (await asyncio.gather(*self.crowd, return_exceptions=True)).count(None)
            case _:
                return await getattr(self.client, what)(**arguments)
        return None

    async def pass_through(self, arguments: Order) -> None:
        async with self.client.lock(**arguments):
            pass


if __name__ == "__main__":
    if sys.argv[1] == "sync":
        Blocking().main()
    else:
        asyncio.run(Awaiting().main())
