"""Runs wrk, alternates contestants, and prints what they did."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from servers import Server

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
SECONDS = int(os.environ.get("BENCH_SECONDS", "3"))


@dataclass
class Run:
    requests: int
    rate: float
    p50_ms: float
    p99_ms: float
    max_ms: float


def wrk(
    server: Server,
    work: str,
    *arguments: str,
    callers: int = 0,
    connections: int = 64,
    seconds: int = SECONDS,
    key: str = "",
) -> Run:
    """`work` is a file under wrk/. With `callers`, each has a thread and one connection; else all share a thread."""
    threads, connections = (callers, callers) if callers else (1, connections)
    command = ["wrk", f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", f"-s{work}.lua"]
    command += [f"--header=Authorization: Bearer {key}"] if key else []
    command += [f"http://127.0.0.1:{server.port}", "--", *arguments]
    output = subprocess.check_output(command, cwd=Path(__file__).parent / "wrk", text=True)
    summary = json.loads(output.splitlines()[-1])
    if summary.pop("failures"):
        raise SystemExit(f"void: not every answer to {arguments} was a success\n{output}")
    return Run(**summary)


def cpu_ticks() -> tuple[int, int]:
    """All of this machine's time so far, and what a hypervisor gave to others."""
    ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks), ticks[7]


def pairs(run: Run) -> Run:
    """For work that takes two requests each time."""
    return replace(run, rate=run.rate / 2)


def race(title: str, contestants: Mapping[str, Callable[[], Run]], figure: str = "rate") -> dict[str, float]:
    """Each contestant's median of one field of its runs."""
    runs: dict[str, list[Run]] = {name: [] for name in contestants}
    before = cpu_ticks()
    for _ in range(ROUNDS):
        for name, contestant in contestants.items():
            runs[name].append(contestant())
    passed, stolen = (now - then for now, then in zip(cpu_ticks(), before, strict=True))
    print(f"\n{title} ({stolen / passed:.0%} of CPU time stolen)")
    print(f"  {'':38}{'a second':>9}{'lowest':>9}{'highest':>9}{'p50 ms':>9}{'p99 ms':>9}")
    for name, its in runs.items():
        rates = [run.rate for run in its]
        p50, p99 = statistics.median(run.p50_ms for run in its), statistics.median(run.p99_ms for run in its)
        print(f"  {name:38}{statistics.median(rates):9,.0f}{min(rates):9,.0f}{max(rates):9,.0f}{p50:9.2f}{p99:9.2f}")
    return {name: statistics.median(getattr(run, figure) for run in its) for name, its in runs.items()}


def at_least(what: str, figure: float, target: float) -> None:
    print(f"  {what}: {figure:.2f} (target: at least {target:g}){'' if figure >= target else '  SHORT'}", flush=True)


def under(what: str, figure: float, target: float) -> None:
    print(f"  {what}: {figure:.2f} (target: under {target:g}){'' if figure < target else '  SHORT'}", flush=True)
