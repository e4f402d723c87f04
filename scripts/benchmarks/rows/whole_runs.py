"""Launches, from start to exit, and what they leave."""
import json
import os
from collections.abc import Iterator
from pathlib import Path

from ..capture import Capture
from ..common import COMPILE_REGEX, PERF_RECORD, SQLITE, SQLITE_SHELL
from ..processes import elapsed_ms, run
from ..table import Bench, Line, Reading, Target, at_most, unless
from ..usage import peak_memory_mib

BRIEF_SQL = "select count(distinct hex(value)) from generate_series(1, 100000)"


def sqlite(bench: Bench) -> list[str]:
    return [*SQLITE_SHELL, BRIEF_SQL] if bench.is_brief else SQLITE


def record_true(bench: Bench) -> Iterator[Line]:
    def ours(bpfprof: str) -> Reading:
        elapsed = elapsed_ms([bpfprof, "--", "true"])
        capture = Capture(bpfprof)
        saw_it = capture.info["processes"] == 1
        return Reading([elapsed], capture.faults() + unless(saw_it, "no process"))

    def perf() -> Reading:
        return Reading([elapsed_ms([*PERF_RECORD, "dwarf", "--", "true"])])

    turns = bench.take_turns(21, ours, {"perf": perf})
    return turns.lines("Record `true`, start to exit", " ms", "perf", at_most(0.5))


def our_capture(bench: Bench, bpfprof: str) -> Reading:
    run([bpfprof, "-q", "-F", "5000", "--", *sqlite(bench)])
    return Reading([os.path.getsize("bpfprof.data") / 1000], Capture(bpfprof).faults())


def perfs_capture(bench: Bench) -> Reading:
    Path("perf.data").unlink(missing_ok=True)
    run([*PERF_RECORD, "dwarf,16384", "-F", "5000", "--", *sqlite(bench)])
    return Reading([os.path.getsize("perf.data") / 1000])


def size(bench: Bench) -> Iterator[Line]:
    turns = bench.take_turns(
        3, lambda bpfprof: our_capture(bench, bpfprof), {"perf": lambda: perfs_capture(bench)}
    )
    return turns.lines("Capture of sqlite3 at 5 kHz", " kB", "perf", Target(1 / 500, "≤ 0.002×"))


def report(bench: Bench) -> Iterator[Line]:
    captures = {}
    # Each build reads its own, since an older one may not know the newer format.
    for number, build in enumerate(bench.builds.values()):
        captures[build] = f"{number}.data", our_capture(bench, build).faults
        os.rename("bpfprof.data", captures[build][0])
    perfs_capture(bench)

    def ours(bpfprof: str) -> Reading:
        path, faults = captures[bpfprof]
        elapsed = elapsed_ms([bpfprof, "report", path])
        hottest = json.loads(run([bpfprof, "report", "--json", path]))["functions"][0]["function"]
        is_named = hottest.startswith("sqlite3") and hottest in run([bpfprof, "report", path])
        return Reading([elapsed], faults + unless(is_named, f"{hottest} is hottest"))

    def perf() -> Reading:
        return Reading(
            [elapsed_ms(["perf", "report", "-i", "perf.data", "--stdio", "--no-inline"])]
        )

    turns = bench.take_turns(7, ours, {"perf": perf})
    return turns.lines("`report` on that capture", " ms", "perf", at_most(0.05))


def memory_of(bench: Bench, title: str, command: list[str], most_mib: int) -> Iterator[Line]:
    def ours(bpfprof: str) -> Reading:
        return Reading([peak_memory_mib([bpfprof, "--", *command])], Capture(bpfprof).faults())

    turns = bench.take_turns(3, ours)
    return turns.lines(f"Peak memory, {title}", " MiB", None, at_most(most_mib, " MiB"))


def memory(bench: Bench) -> Iterator[Line]:
    clang = ["clang++", *COMPILE_REGEX] + ["-E", "-o", os.devnull] * bench.is_brief
    yield from memory_of(bench, "sqlite3", sqlite(bench), 32)
    yield from memory_of(bench, "clang with libLLVM", clang, 96)
