"""The figures of docs/reading.md: memory and time on very long and very deep captures.

To compare with a build that reads only an older format, set SYNTHESIZE to a build/tests/synthesize
that writes it.
"""
import functools
import glob
import os
import subprocess
import sys

from .common import BPFPROF, ROOT, print_table
from .processes import cost_of
from .table import Bench, Reading

MOST_MIB = 256
SUMMED = [
    "info FILE",
    "report FILE",
    "report FILE --view critical",
    "report FILE --json",
    "diff FILE FILE",
    "export FILE -f folded",
    "export FILE -f svg --view wall",
    "export FILE -f pprof",
]
DAY_SECONDS = 24 * 3600
SYNTHESIZE = os.path.abspath(os.environ.get("SYNTHESIZE", ROOT / "build/tests/synthesize"))


def synthesize(path: str, settings: str) -> None:
    with open(path, "wb") as capture:
        subprocess.run([SYNTHESIZE, *settings.split()], stdout=capture, check=True)


def read(bpfprof: str, words: list[str]) -> Reading:
    cost = cost_of([bpfprof, *words])
    return Reading([cost.cpu_seconds, cost.resident_mib, cost.elapsed_ms / 1000])


def summed_row(bench: Bench, command: str, path: str) -> list[str]:
    words = command.replace("FILE", path).split()
    turns = bench.run_rounds(
        3, {name: functools.partial(read, build, words) for name, build in bench.builds.items()}
    )
    mib = turns.median("bpfprof", 1)
    cells = [f"{turns.median('bpfprof'):.1f} s", f"{mib:.0f} MiB" + " **miss**" * (mib > MOST_MIB)]
    for name in list(bench.builds)[1:]:
        cells += [f"{turns.ratio('bpfprof', name):.2f}", f"{turns.median(name, 1):,.0f} MiB"]
    return [f"`{command.replace(' FILE', '')}`", *cells]


def print_summed(bench: Bench, title: str, path: str) -> None:
    header = [f"{title}, {os.path.getsize(path) / 1e6:,.1f} MB", "CPU", "Memory"]
    for name in list(bench.builds)[1:]:
        header += [f"CPU ÷ {name}'s", "Its memory"]
    print_table(header, (summed_row(bench, command, path) for command in SUMMED))
    os.unlink(path)


def long_capture(bench: Bench) -> None:
    # A switch is three events: a wake-up, a switch-out and a switch-in.
    quarter = bench.amount(25_000_000)
    synthesize("long", f"samples={quarter} switches={quarter}")
    print_summed(bench, f"{4 * quarter:,} events", "long")


def deep_capture(bench: Bench) -> None:
    stacks = bench.amount(15_000)
    synthesize("deep", f"samples={stacks} switches=0 depth=1000 stacks=1")
    print_summed(bench, f"{stacks:,} stacks of 1,000 frames", "deep")


def range_row(bench: Bench, command: str, paths: list[str], second: int) -> list[str]:
    words = [*command.split(), *paths, "--from", f"{second}s", "--to", f"{second + 1}s"]
    turns = bench.run_rounds(3, {"": functools.partial(read, BPFPROF, words)})
    figures = [f"{turns.median('', 2):.2f} s", f"{turns.median(''):.2f} s"]
    return [f"`{command}`", f"{second:,} s", *figures, f"{turns.median('', 1):.0f} MiB"]


def day_of_files(bench: Bench) -> None:
    """As docs/bpfprof@.service writes it: a file a minute, and about 99 Hz on each of 8 CPUs."""
    seconds = bench.amount(DAY_SECONDS)
    samples = 8 * 100 * seconds
    settings = f"files={seconds // 60} period_us=10000 samples={samples} switches={2 * samples}"
    synthesize(os.devnull, f"stacks=2000 {settings}")
    paths = glob.glob("made-up.*")
    paths.sort(key=lambda path: int(path.rpartition(".")[2]))
    wall = [BPFPROF, "export", "-f", "folded", "--view", "wall", *paths, "--from=9", "--to=10"]
    lines = subprocess.check_output(wall, text=True).splitlines()
    if abs(sum(int(line.rpartition(" ")[2]) for line in lines) - 16e6) > len(lines):
        sys.exit("scripts/bench: one second of 16 threads did not weigh 16 s")
    size = sum(map(os.path.getsize, paths))
    print_table(
        [f"{len(paths):,} files, {size / 1e9:.1f} GB", "Second", "Elapsed", "CPU", "Memory"],
        (
            range_row(bench, command, paths, second)
            for command in ("report", "export -f perfetto")
            for second in (seconds // 2, seconds - 2)
        ),
    )


SECTIONS = {"long-capture": long_capture, "deep-capture": deep_capture, "day": day_of_files}
