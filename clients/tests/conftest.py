"""Each test gets a Redis, an instance and a proxy of its own. One that takes `client` runs for every client."""

import subprocess
import sys
from collections.abc import Generator, Iterator

import pytest

from drivers import COMMANDS, PYTHON_CLIENT, Driver
from proxy import Proxy
from servers import Instance, Servers

# The tests of what only Python has import its client.
sys.path.insert(0, str(PYTHON_CLIENT))

# Drivers are slow to start, so they serve one test after another.
drivers: dict[str, Driver] = {}


def connected(name: str, proxy: Proxy) -> Driver:
    if name == "python-gunicorn" and name in drivers:
        # Only a new master can create the client before it forks.
        drivers.pop(name).stop()
    if name not in drivers:
        drivers[name] = Driver(name)
    drivers[name].connect(proxy.url)
    proxy.seen.clear()
    return drivers[name]


def stop_drivers() -> None:
    while drivers:
        drivers.popitem()[1].stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", "No client may skip a scenario."
    if report.failed:
        # It may have left one in the middle of an order.
        stop_drivers()
    return report


def pytest_sessionfinish() -> None:
    stop_drivers()


@pytest.fixture
def servers() -> Iterator[Servers]:
    with Servers() as servers:
        yield servers


@pytest.fixture
def node(servers: Servers) -> tuple[subprocess.Popen[str], str]:
    return servers.node()


@pytest.fixture
def redis(node: tuple[subprocess.Popen[str], str]) -> subprocess.Popen[str]:
    return node[0]


@pytest.fixture
def store_flag(node: tuple[subprocess.Popen[str], str]) -> str:
    return f"--redis-url={node[1]}"


@pytest.fixture
def service(servers: Servers, store_flag: str) -> Instance:
    return servers.instance(store_flag)


@pytest.fixture
def proxy(service: Instance) -> Iterator[Proxy]:
    proxy = Proxy(service)
    yield proxy
    proxy.stop()


@pytest.fixture(params=COMMANDS)
def client(request: pytest.FixtureRequest, proxy: Proxy) -> Driver:
    return connected(request.param, proxy)


@pytest.fixture
def all_clients(proxy: Proxy) -> list[Driver]:
    return [connected(name, proxy) for name in COMMANDS]
