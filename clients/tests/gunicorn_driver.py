"""The blocking driver under `gunicorn --preload`. This file is both gunicorn's settings and its application."""

import json
import os
import sys
from contextlib import suppress

import lockstock
from python_driver import Blocking, parse, say

driver = Blocking()


def load() -> object:
    """The master obeys the first order, `connect`, and uses the client so that the worker inherits a connection."""
    driver.obey(*parse(json.loads(sys.stdin.readline()), None), None)
    with suppress(lockstock.NotFound):
        driver.client.stock("read by the master")
    say(result=None)
    return lambda environ, start_response: []


def post_worker_init(worker: object) -> None:
    driver.main()


def child_exit(master: object, worker: object) -> None:
    """The worker ends when the orders do, and no other takes its place."""
    os._exit(0)
