"""Lockstock on a primary with two synchronous standbys, beside etcd's three members and plain SQL."""

import os
import shutil
import signal
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from load import SECONDS, Run, at_least, race, under, wrk
from peers import PLENTY, beside_etcds, on_etcds
from servers import free_port, lockstock, wait_until

# /tmp may be in memory, where an fsync costs nothing. PostgreSQL's own user may be unable to reach target/.
ON_DISK = "/var/tmp"
CHURNED_NAMES = 1_000_000
USER = "postgres" if os.geteuid() == 0 else None
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
synchronous_standby_names = 'ANY 1 (*)'
"""


def tool(name: str, *arguments: str | Path) -> dict[str, Any]:
    """What subprocess needs to run one of PostgreSQL's programs, which refuse to run as root."""
    program = max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return {"args": [program, *arguments], "user": USER, "cwd": ON_DISK, "text": True, "stderr": subprocess.DEVNULL}


def sql(url: str, statement: str) -> str:
    """The result, or nothing if it fails."""
    psql = subprocess.run(**tool("psql", "-Atc", statement, url), check=False, stdout=subprocess.PIPE)
    return str(psql.stdout).strip()


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=ON_DISK) as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


@contextmanager
def server(data: Path) -> Iterator[str]:
    port = free_port()
    with subprocess.Popen(**tool("postgres", "-D", data, "-p", str(port))) as process:
        try:
            url = f"postgres://postgres@127.0.0.1:{port}/postgres"
            wait_until("PostgreSQL answers", lambda: sql(url, "SELECT 1"))
            yield url
        finally:
            process.send_signal(signal.SIGQUIT)


@contextmanager
def cluster() -> Iterator[str]:
    """Yields the primary's URL."""
    with scratch() as folder, ExitStack() as stack:
        subprocess.check_output(**tool("initdb", "--username=postgres", "--auth=trust", "-EUTF8", folder / "primary"))
        with (folder / "primary/postgresql.conf").open("a") as settings:
            settings.write(SETTINGS)
        url = stack.enter_context(server(folder / "primary"))
        for standby in (folder / "first", folder / "second"):
            subprocess.check_output(**tool("pg_basebackup", "-d", url, "-D", standby, "-R", "--checkpoint=fast"))
            stack.enter_context(server(standby))
        confirming = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'quorum'"
        wait_until("both standbys confirm", lambda: sql(url, confirming) == "2")
        yield url


def pgbench(url: str, statement: str, clients: int) -> Run:
    with scratch() as folder:
        flags = ["-n", "-f-", "-Mprepared", f"-c{clients}", f"-T{SECONDS}", "-l", f"--log-prefix={folder}/log"]
        subprocess.check_output(**tool("pgbench", *flags, url), input=statement)
        # The third field of each line is the transaction's time in microseconds.
        times = [int(line.split()[2]) / 1000 for log in folder.iterdir() for line in log.read_text().splitlines()]
    cuts = statistics.quantiles(times, n=100)
    return Run(len(times), len(times) / SECONDS, cuts[49], cuts[98], max(times))


def on_postgres(url: str, path: str, connections: int = 64, instances: int = 1) -> Run:
    """Each run starts on empty tables, and spreads its connections over the instances."""
    sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with ExitStack() as stack, ThreadPoolExecutor(instances) as threads:
        services = [stack.enter_context(lockstock(url)) for _ in range(instances)]
        services[0].call("PUT", "/stock/hot", {"quantity": PLENTY})
        each = connections // instances
        runs = list(threads.map(lambda service: wrk(service, "numbered", "POST", path, connections=each), services))
    slowest = max(runs, key=lambda run: run.p99_ms)
    requests, rate = sum(run.requests for run in runs), sum(run.rate for run in runs)
    return Run(requests, rate, slowest.p50_ms, slowest.p99_ms, slowest.max_ms)


def replicated() -> None:
    acquire, sell = "/locks/job-#", "/stock/hot/decrement"
    with cluster() as url:
        tables = "CREATE TABLE peer.stock (sku text PRIMARY KEY, quantity bigint); CREATE TABLE peer.log (at date)"
        sql(url, f"CREATE SCHEMA peer; {tables}; INSERT INTO peer.stock VALUES ('hot', {PLENTY})")

        peers = on_etcds(lambda leader: wrk(leader, "etcd_acquire"), members=3)
        rates = race("Acquire distinct names, replicated", {"Lockstock": lambda: on_postgres(url, acquire)} | peers)
        beside_etcds(rates, "Lockstock", 1.5)

        update = "UPDATE peer.stock SET quantity = quantity - 1 WHERE sku = 'hot' AND quantity >= 1"
        contestants = {
            "one instance": lambda: on_postgres(url, sell),
            "three instances": lambda: on_postgres(url, sell, instances=3),
            "pgbench": lambda: pgbench(url, update, 64),
        }
        rates = race("Decrement one hot SKU, replicated", contestants)
        at_least("one instance / pgbench", rates["one instance"] / rates["pgbench"], 10)
        at_least("three instances / one", rates["three instances"] / rates["one instance"], 0.5)

        contestants = {
            "acquire": lambda: on_postgres(url, acquire, connections=1),
            "INSERT": lambda: pgbench(url, "INSERT INTO peer.log VALUES (now())", 1),
        }
        times = race("One caller, replicated", contestants, "p50_ms")
        under("p50 of an acquire / of an INSERT", times["acquire"] / times["INSERT"], 4)


def churn() -> None:
    """Whether the tables stop growing while names come and go. The server's autovacuum is not tuned."""
    size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    rows = "SELECT count(*) FROM lockstock_entries"
    print(f"\nAcquire and release distinct names, replicated\n  {'names':>9}{'rows':>9}{'MiB':>9}{'service MiB':>13}")
    with cluster() as url, lockstock(url) as service:
        names, sizes = 0, []
        while names < CHURNED_NAMES:
            names += wrk(service, "hold_briefly", f"after-{names}", seconds=30).requests // 2
            sizes.append(int(sql(url, size)) / 2**20)
            print(f"  {names:9,}{int(sql(url, rows)):9,}{sizes[-1]:9.0f}{service.resident_mib():13.0f}", flush=True)
    under("size at the end / halfway", sizes[-1] / sizes[len(sizes) // 2], 1.2)
