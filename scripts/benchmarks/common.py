"""What the sections share. They run as root, in a scratch directory."""
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BPFPROF = str(ROOT / "build" / "bpfprof")
WORKLOADS = ROOT / "build" / "tests" / "workloads"
BENCH_PROGRAMS = ROOT / "build" / "tests" / "bench"

SQLITE_SHELL = ["/usr/bin/sqlite3", ":memory:", ".output /dev/null"]
SQLITE_WORK = f'.read "{ROOT}/scripts/demo.sql"'
SQLITE = [*SQLITE_SHELL, SQLITE_WORK]
COMPILE_REGEX = ["-O2", "-c", str(ROOT / "tests" / "bench" / "regex.cc")]
PERF_RECORD = ["perf", "record", "--no-bpf-event", "-o", "perf.data", "--call-graph"]


def sqlite_times(count: int) -> list[str]:
    return [*SQLITE_SHELL, *[SQLITE_WORK, "drop table words"] * count]


def synthesize(path: str, **settings: int) -> None:
    """A made-up capture; tests/tools/synthesize.c lists the settings."""
    words = [f"{name}={value}" for name, value in settings.items()]
    with open(path, "wb") as capture:
        subprocess.run([ROOT / "build/tests/synthesize", *words], stdout=capture, check=True)


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.2f}%"
