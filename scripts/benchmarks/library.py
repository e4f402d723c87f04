"""What libbpfprof costs a program."""
import json
import shutil
from pathlib import Path

from .common import BENCH_PROGRAMS, BPFPROF, WORKLOADS, print_table
from .processes import children_cpu_seconds, run
from .table import Bench, Contender, Reading, unless

COST = str(WORKLOADS / "library" / "cost")
CALLS = [COST, "calls", "30"]
ZONES = [COST, "zones", "1000000"]
TRACE = Path("trace.pftrace")
UFTRACE = "a call under uftrace"
UFTRACE_BYTES_A_CALL = 32


def measure(command: list[str], **variables: str) -> tuple[Reading, int, str]:
    """The figures are the nanoseconds of each call or zone: on its thread, and in all processes
    until the file is written. Also gives their number, and a session's result."""
    before = children_cpu_seconds()
    first_line, _, result = run(command, **variables).partition("\n")
    each, count = first_line.split()
    in_all = 1e9 * (children_cpu_seconds() - before) / int(count)
    return Reading([float(each), in_all]), int(count), result


def in_session(command: list[str]) -> Reading:
    reading, count, result = measure(command, BPFPROF_TRACE="1", BPFPROF_TRACE_PATH=str(TRACE))
    TRACE.unlink()
    events = json.loads(result)["events"]
    reading.faults = unless(events == 2 * count, f"{events:,} events of {2 * count:,}")
    return reading


def too_short_to_keep() -> Reading:
    variables = {"BPFPROF_TRACE_PATH": str(TRACE), "BPFPROF_TRACE_MIN_DURATION": "1ms"}
    return measure(CALLS, BPFPROF_TRACE="1", **variables)[0]


def with_counter_reads_alone() -> Reading:
    return measure(CALLS, LD_PRELOAD=str(BENCH_PROGRAMS / "counter_hooks"))[0]


def under_uftrace() -> Reading:
    reading, count, _ = measure(["uftrace", "record", "--no-libcall", "--no-event", *CALLS])
    written = sum(path.stat().st_size for path in Path("uftrace.data").glob("[0-9]*.dat"))
    shutil.rmtree("uftrace.data")
    reading.faults = unless(written >= UFTRACE_BYTES_A_CALL * count, "lost calls")
    return reading


CASES: dict[str, Contender] = {
    UFTRACE: under_uftrace,
    "a call in a session": lambda: in_session(CALLS),
    "a call that is too short to keep": too_short_to_keep,
    "a call under `bpfprof -c`": lambda: measure([BPFPROF, "-q", "--", *CALLS])[0],
    "a call with tracing off": lambda: measure(CALLS)[0],
    "a zone in a session": lambda: in_session(ZONES),
    "a zone with tracing off": lambda: measure([COST, "zones", "200000000"])[0],
}


def library(bench: Bench) -> None:
    turns = bench.run_rounds(9, CASES)
    print_table(
        ["ns of CPU time", "On the thread", "× uftrace", "Until the file is written"],
        (
            [
                title,
                f"{turns.median(title):.1f}",
                f"{turns.ratio(title, UFTRACE):.2f}",
                f"{turns.median(title, 1):.1f}",
            ]
            for title in CASES
        ),
    )


SECTIONS = {"library": library}
