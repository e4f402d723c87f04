"""What a script's handler adds to each event, beside bpftrace's."""
import re
from dataclasses import dataclass

from .common import WORKLOADS, print_table
from .processes import run
from .table import Bench, Reading, Turns, unless


@dataclass
class Handler:
    """The same work on system-call entry, in each language."""

    ours: str
    bpftraces: str
    ending: str = ""

    @property
    def prints_counts(self) -> bool:
        return "count()" in self.bpftraces

    def under_bpfprof(self, bpfprof: str) -> list[str]:
        return [bpfprof, "-e", f"global a probe process.syscall {{ {self.ours} }} {self.ending}"]

    def under_bpftrace(self) -> list[str]:
        probe = "tracepoint:raw_syscalls:sys_enter /pid == cpid/"
        return ["bpftrace", "-e", f"{probe} {{ {self.bpftraces} }}"]


COUNT_BY_CALL = Handler("a[$syscall]++", "@a[args->id] = count()")
HANDLERS = {
    "Count by system call": COUNT_BY_CALL,
    "Count by name and system call": Handler(
        "a[execname(), $syscall]++", "@a[comm, args->id] = count()"
    ),
    "Histogram": Handler(
        "a <<< $arg1", "@a = hist(args->args[0])", "probe end { print(@hist_log(a)) }"
    ),
    "Store and delete": Handler(
        "a[tid()] = $arg1; delete a[tid()]", "@a[tid] = args->args[0]; delete(@a[tid])"
    ),
}


def call_ns(output: str) -> float:
    return next(float(line[:-3]) for line in output.splitlines() if line.endswith(" ns"))


def added_costs(bench: Bench, handler: Handler) -> Turns:
    """The figures are what is added to the workload's CPU time for a call, and that time."""
    calls = bench.amount(1000000)
    hammer = [str(WORKLOADS / "hammer"), "1", str(calls)]

    def added(tracer: list[str]) -> Reading:
        untraced = call_ns(run(hammer, HAMMER_TIME="1"))
        output = run([*tracer, "-c", " ".join(hammer)], HAMMER_TIME="1")
        is_exact = not handler.prints_counts or bool(
            re.search(rf"\b({calls}|{calls:#x})$", output, re.M)
        )
        return Reading([call_ns(output) - untraced, untraced], unless(is_exact, "a wrong count"))

    return bench.take_turns(
        5,
        lambda bpfprof: added(handler.under_bpfprof(bpfprof)),
        {"bpftrace": lambda: added(handler.under_bpftrace())},
    )


def script_events(bench: Bench) -> None:
    def row(title: str) -> list[str]:
        turns = added_costs(bench, HANDLERS[title])
        return [
            title,
            f"{turns.median('bpfprof', 1):.0f}",
            f"{turns.median('bpfprof'):.0f}",
            f"{turns.median('bpftrace'):.0f}",
            f"{turns.ratio('bpfprof', 'bpftrace'):.2f}",
        ]

    print_table(
        ["On system-call entry", "Untraced ns", "bpfprof adds", "bpftrace adds", "Ratio"],
        map(row, HANDLERS),
    )


SECTIONS = {"script-events": script_events}
