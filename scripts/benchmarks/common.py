"""What the sections share. They run as root, in a scratch directory."""
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BPFPROF = str(ROOT / "build" / "bpfprof")
WORKLOADS = ROOT / "build" / "tests" / "workloads"
BENCH_PROGRAMS = ROOT / "build" / "tests" / "bench"
SQLITE_SCRIPT = ROOT / "scripts" / "demo.sql"
SQLITE = ["/usr/bin/sqlite3", ":memory:", f'.read "{SQLITE_SCRIPT}"']
RUNS = 7


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def status_mib(pid: int, key: str) -> float:
    """0 once the process has ended."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{key}:"):
            return int(line.split()[1]) / 1024
    return 0


def record(*arguments: str) -> dict[str, Any]:
    """The capture's info, and the recorder's peak memory, which rusage would not tell apart."""
    recorder = subprocess.Popen(
        [BPFPROF, "-q", "--keep-root", *arguments], stdout=subprocess.DEVNULL
    )
    peak = 0.0
    while recorder.poll() is None:
        peak = max(peak, status_mib(recorder.pid, "VmHWM"))
        time.sleep(0.02)
    if recorder.returncode:
        sys.exit(f"bpfprof {' '.join(arguments)} failed")
    return {**json.loads(subprocess.check_output([BPFPROF, "info", "--json"])), "peak_mib": peak}


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.2f}%"


def seconds(command: list[str]) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - started


def comparison(title: str, ours: list[str], peer_name: str, peer: list[str]) -> list[str]:
    times = [(seconds(ours), seconds(peer)) for _ in range(RUNS)]
    our_time, peer_time = (statistics.median(column) for column in zip(*times))
    return [
        title,
        f"{1000 * our_time:.0f} ms",
        f"{peer_name}: {1000 * peer_time:.0f} ms",
        f"{our_time / peer_time:.2f}",
    ]
