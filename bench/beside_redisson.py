"""The Java client beside Redisson, on one Redis. Lockstock's requests pass through one process more."""

import json
import os
import subprocess
from functools import partial

from load import SECONDS, Run, at_least, race
from servers import TARGET, lockstock, redis

CLIENT = TARGET.parent / "clients/java"
PROGRAM = TARGET.parent / "bench/redisson"
BUILT = TARGET / "redisson"
WARM_UP_SECONDS = int(os.environ.get("BENCH_WARM_UP", "20"))


def build() -> str:
    """Returns the class path."""
    maven = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={BUILT}"]
    subprocess.run([*maven, "-f", CLIENT, "compile"], check=True)
    subprocess.run([*maven, "-f", PROGRAM], check=True)
    path = f"{BUILT}:{BUILT}/*:{CLIENT}/target/classes"
    compiler = ["javac", "-Xlint:all,-path", "-Werror", "-proc:none", "-cp", path, "-d", str(BUILT)]
    subprocess.run([*compiler, PROGRAM / "Cycles.java"], check=True)
    return path


def java_locks() -> None:
    command = ["java", "-cp", build(), "Cycles"]
    with redis() as store, lockstock(store) as service:
        command += [f"http://127.0.0.1:{service.port}", f"redis://127.0.0.1:{store.port}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

            def run(library: str, names: str, seconds: int = SECONDS) -> Run:
                print(library, names, seconds, file=java.stdin, flush=True)
                figures = java.stdout and java.stdout.readline()
                if not figures:
                    raise SystemExit(f"void: {library} failed")
                return Run(**json.loads(figures))

            def compare(title: str, names: str, libraries: dict[str, str]) -> dict[str, float]:
                for library in libraries.values():
                    run(library, names, WARM_UP_SECONDS)
                return race(title, {label: partial(run, library, names) for label, library in libraries.items()})

            fair = {"Lockstock": "lockstock", "Redisson, fair lock": "redisson-fair"}
            rates = compare("Lock and unlock distinct names from Java", "distinct", fair | {"Redisson": "redisson"})
            for peer in ("Redisson, fair lock", "Redisson"):
                print(f"  Lockstock / {peer}: {rates['Lockstock'] / rates[peer]:.2f}")
            rates = compare("16 Java threads on one fair lock", "one", fair)
            at_least("Lockstock / Redisson", rates["Lockstock"] / rates["Redisson, fair lock"], 1)
