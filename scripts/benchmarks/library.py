"""What libbpfprof costs a program."""
import os
import resource
import shutil
import statistics
import subprocess
from pathlib import Path

from .common import BPFPROF, ROOT, WORKLOADS, print_table

COST = WORKLOADS / "library" / "cost"
ROUNDS = 9
TRACING = {"BPFPROF_TRACE": "1", "BPFPROF_TRACE_PATH": "trace.pftrace"}
CALLS = [str(COST), "calls", "30"]
ZONES = [str(COST), "zones", "1000000"]
RECORDED = [BPFPROF, "-q", "--keep-root", "--"]
UFTRACE = "a call under uftrace"
CASES: dict[str, tuple[list[str], dict[str, str]]] = {
    UFTRACE: (["uftrace", "record", "--no-libcall", "--no-event", *CALLS], {}),
    "a call in a session": (CALLS, TRACING),
    "a call that is too short to keep": (CALLS, {**TRACING, "BPFPROF_TRACE_MIN_DURATION": "1ms"}),
    "a call under `bpfprof -c`": ([*RECORDED, *CALLS], {}),
    "a call with tracing off": (CALLS, {}),
    "a zone in a session": (ZONES, TRACING),
    "a zone with tracing off": ([str(COST), "zones", "200000000"], {}),
}


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e9 * (usage.ru_utime + usage.ru_stime)


def cost_ns(command: list[str], variables: dict[str, str]) -> tuple[float, float]:
    """For each call or zone: on its thread, and in all processes until the file is written."""
    Path("trace.pftrace").unlink(missing_ok=True)
    shutil.rmtree("uftrace.data", ignore_errors=True)
    before = children_cpu_ns()
    each, count = subprocess.check_output(command, env={**os.environ, **variables}).split()
    return float(each), (children_cpu_ns() - before) / int(count)


def library() -> None:
    subprocess.run(
        ["make", "-s", "--no-print-directory", "-C", ROOT, COST.relative_to(ROOT)], check=True
    )
    rounds = [{title: cost_ns(*case) for title, case in CASES.items()} for _ in range(ROUNDS)]
    print_table(
        ["ns of CPU time", "On the thread", "× uftrace", "Until the file is written"],
        (
            [
                title,
                f"{statistics.median(costs[title][0] for costs in rounds):.1f}",
                f"{statistics.median(costs[title][0] / costs[UFTRACE][0] for costs in rounds):.2f}",
                f"{statistics.median(costs[title][1] for costs in rounds):.1f}",
            ]
            for title in CASES
        ),
    )


SECTIONS = {"library": library}
