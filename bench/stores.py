"""Each kind of store in turn, for the benchmarks that must hold on all of them."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import postgres
from servers import TARGET, Server, redis

Store = Server | str | Path


def each_store() -> Iterator[tuple[str, Store]]:
    """BENCH_STORES='redis embedded' picks some."""
    chosen = os.environ.get("BENCH_STORES", "redis embedded postgres").split()
    if "redis" in chosen:
        with redis() as server:
            yield "Redis", server
    if "embedded" in chosen:
        with tempfile.TemporaryDirectory(dir=TARGET) as folder:
            yield "embedded", Path(folder)
    if "postgres" in chosen:
        with postgres.cluster() as url:
            yield "PostgreSQL", url
