"""No client is left out of a scenario."""

import importlib
import inspect
import re

from drivers import CLIENTS, COMMANDS


def test_every_client_runs_every_scenario() -> None:
    folders = {readme.parent.name for readme in CLIENTS.glob("*/README.md")}
    assert folders == {name.partition("-")[0] for name in COMMANDS}

    for path in (CLIENTS / "tests/scenarios").glob("*.py"):
        assert not re.search(r"client\.name|COMMANDS", path.read_text()), f"{path.name} tells the clients apart"
        for name, scenario in inspect.getmembers(importlib.import_module(f"scenarios.{path.stem}")):
            if name.startswith("test_"):
                assert {"client", "all_clients"} & inspect.signature(scenario).parameters.keys(), name
