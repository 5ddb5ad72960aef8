"""The benchmarks: `make bench`, or some of them with `make bench ONLY='acquire decrement'`."""

import resource
import sys

import beside_redisson
import callers
import division
import filters
import peers
import postgres
import reads
import scale
import sizes
import waiters

BENCHMARKS = {
    "acquire": peers.acquire,
    "decrement": peers.decrement,
    "handover": peers.handover,
    "cycle": callers.whole_cycle,
    "checkout": callers.checkout,
    "latency": callers.fixed_rate,
    "postgres": postgres.replicated,
    "churn": postgres.churn,
    "redisson": beside_redisson.java_locks,
    "waiters": waiters.parked_waiters,
    "locks": scale.held_locks,
    "skus": scale.many_skus,
    "expiry": scale.mass_expiry,
    "reads": reads.reads_at_size,
    "filters": filters.filters_at_size,
    "division": division.division_of_work,
    "sizes": sizes.record_sizes,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(BENCHMARKS)
    if not set(chosen) <= set(BENCHMARKS):
        raise SystemExit(f"choose among: {' '.join(BENCHMARKS)}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in chosen:
        BENCHMARKS[name]()
