"""What ten times the work costs the recorder and the report."""
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .capture import Capture
from .churn import with_new_build_id
from .common import BENCH_PROGRAMS, BPFPROF, PERF_RECORD, WORKLOADS, print_table, sqlite_times
from .processes import children_cpu_seconds, cost_of, elapsed_ms, held
from .table import Bench, Reading, at_most, digits, print_lines, unless
from .usage import peak_memory_mib, proc_text

FIGURES = [
    "Recorder's CPU, ms",
    "Its memory, MiB",
    "Capture, kB",
    "Report's CPU, ms",
    "Its memory, MiB",
    "Attach and stop, ms",
]


@dataclass
class Dimension:
    usual: int
    command: Callable[[int], list[str]]
    hz: int = 999
    holds: bool = False


def sprawl(kind: str, count: int) -> list[str]:
    if kind == "libraries":
        original = (WORKLOADS / "alpha.so").read_bytes()
        for number in range(count):
            Path(f"{number}.so").write_bytes(with_new_build_id(original))
    return [str(BENCH_PROGRAMS / "sprawl"), kind, str(count)]


DIMENSIONS = {
    "threads": Dimension(300, functools.partial(sprawl, "threads"), holds=True),
    "processes": Dimension(200, functools.partial(sprawl, "processes"), holds=True),
    "mapped libraries": Dimension(200, functools.partial(sprawl, "libraries"), holds=True),
    "runs of the sqlite3 script": Dimension(2, sqlite_times),
    # At this rate, each sample has a stack of its own.
    "distinct stacks": Dimension(
        10000, lambda count: [str(WORKLOADS / "wander"), str(count // 10)], hz=10000
    ),
}


def attach_and_stop(bpfprof: str, pid: int) -> Reading:
    pids = [str(pid), *proc_text(pid, f"task/{pid}/children").split()]
    threads = sum(len(os.listdir(f"/proc/{each}/task")) for each in pids)
    elapsed = elapsed_ms([bpfprof, "-p", ",".join(pids), "-d", "1ms"])
    capture = Capture(bpfprof)
    stacks = sum(capture.info["stacks"]["sleeps"].values())
    faults = unless(stacks >= threads, f"{stacks:,} stacks of {threads:,} threads")
    return Reading([elapsed], capture.faults(0) + faults)


def costs_at(dimension: Dimension, count: int) -> Reading:
    command = dimension.command(count)
    cpu_seconds = -children_cpu_seconds()
    mib = peak_memory_mib([BPFPROF, "-F", str(dimension.hz), "--", *command])
    cpu_seconds += children_cpu_seconds()
    capture = Capture(BPFPROF)
    report = cost_of([BPFPROF, "report"])
    figures = [1000 * (cpu_seconds - capture.command_cpu_seconds), mib]
    figures += [capture.info["file"]["bytes"] / 1000]
    figures += [1000 * report.cpu_seconds, report.resident_mib]
    attach = Reading([])
    if dimension.holds:
        with held(command) as target:
            attach = attach_and_stop(BPFPROF, target.pid)
            target.finish()
    return Reading(figures + attach.figures, capture.faults() + attach.faults)


def growth_row(bench: Bench, name: str) -> list[str]:
    dimension = DIMENSIONS[name]
    usual = max(1, bench.amount(dimension.usual))
    turns = bench.run_rounds(
        3,
        {
            "usual": lambda: costs_at(dimension, usual),
            "more": lambda: costs_at(dimension, 10 * usual),
        },
    )
    cells = [
        f"{digits(turns.median('more', figure))} ({turns.ratio('more', 'usual', figure):.1f}×)"
        for figure in range(len(turns.readings["more"][0].figures))
    ]
    cells += [""] * (len(FIGURES) - len(cells))
    faults = "; ".join(turns.faults("more") or turns.faults("usual"))
    return [f"{10 * usual:,} {name}" + f" (**{faults}**)" * bool(faults), *cells]


def growth(bench: Bench) -> None:
    print_table(
        ["Work (× the cost of a tenth of it)", *FIGURES],
        (growth_row(bench, name) for name in DIMENSIONS),
    )


def attach(bench: Bench) -> None:
    with held([WORKLOADS / "hung", "1000"]) as target:
        perf = [*PERF_RECORD, "dwarf", "-p", str(target.pid), "--", "true"]
        turns = bench.take_turns(
            11,
            lambda bpfprof: attach_and_stop(bpfprof, target.pid),
            {"perf": lambda: Reading([elapsed_ms(perf)])},
        )
    print_lines(turns.lines("Attach to 1,000 threads and stop", " ms", "perf", at_most(0.5)))


SECTIONS = {"growth": growth, "attach": attach}
