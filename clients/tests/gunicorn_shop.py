"""A shop whose client is created and used once, before gunicorn forks its workers."""

import json
import os
from collections.abc import Callable
from typing import Any

import lockstock

client = lockstock.Client(os.environ["LOCKSTOCK_URL"])
client.stock("mug")


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    _, action, name = environ["PATH_INFO"].split("/")
    outcomes = set()
    # The test lets both workers through at the same moment.
    with lockstock.Client(os.environ["LOCKSTOCK_URL"]) as own:
        own.count_down("start")
        own.wait_for_latch("start")
    for _ in range(50):
        try:
            if action == "buy":
                outcomes.add(f"bought {client.decrement(name).sku}")
            else:
                with client.lock(name, wait=0):
                    outcomes.add(f"entered {name}")
        except lockstock.LockstockError as error:
            outcomes.add(type(error).__name__)
    start_response("200 OK", [])
    return [json.dumps(sorted(outcomes)).encode()]
