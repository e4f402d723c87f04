"""The figures of docs/exports.md."""
import functools
import os

from .common import BPFPROF, print_table, synthesize
from .processes import cost_of
from .table import Bench, Reading

FORMATS = ["folded", "svg", "pprof", "perfetto", "firefox", "speedscope", "chrome"]


def write_to_file(*arguments: str) -> Reading:
    cost = cost_of([BPFPROF, *arguments], output="out")
    size = os.path.getsize("out")
    os.unlink("out")
    return Reading([cost.cpu_seconds, cost.elapsed_ms / 1000, cost.resident_mib, size / 1e6])


def exports(bench: Bench) -> None:
    events = bench.amount(1000000)
    synthesize("bpfprof.data", samples=events, switches=events, threads=2000)
    commands = {"report": ["report"], **{name: ["export", "-f", name] for name in FORMATS}}
    turns = bench.run_rounds(
        3, {name: functools.partial(write_to_file, *words) for name, words in commands.items()}
    )
    print_table(
        ["Format", "Elapsed", "CPU", "CPU against report's", "Memory", "Size"],
        (
            [
                name,
                f"{turns.median(name, 1):.2f} s",
                f"{turns.median(name):.2f} s",
                f"{turns.ratio(name, 'report'):.1f}",
                f"{turns.median(name, 2):.0f} MiB",
                f"{turns.median(name, 3):.0f} MB",
            ]
            for name in commands
        ),
    )


SECTIONS = {"exports": exports}
