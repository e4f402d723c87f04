"""Scripts beside bpftrace, and the library beside uftrace."""
import re
from collections.abc import Iterator

from ..library import CALLS, in_session, under_uftrace, with_counter_reads_alone
from ..processes import elapsed_ms
from ..script_events import COUNT_BY_CALL, added_costs
from ..table import Bench, Line, Reading, at_most, unless
from ..usage import peak_memory_mib

BRIEF_COMMAND = "/bin/true"
# Long enough for the memory to be read while the probes are live.
LASTING_COMMAND = "/bin/sleep 0.1"


def start_and_memory(command: list[str]) -> Reading:
    elapsed = elapsed_ms([*command, "-c", BRIEF_COMMAND], output="counts")
    with open("counts") as counts:
        # Whichever way it is printed, some system call was made once.
        faults = unless(bool(re.search(r"\b1$", counts.read(), re.M)), "counted nothing")
    return Reading([elapsed, peak_memory_mib([*command, "-c", LASTING_COMMAND])], faults)


def script_start(bench: Bench) -> Iterator[Line]:
    turns = bench.take_turns(
        7,
        lambda bpfprof: start_and_memory(COUNT_BY_CALL.under_bpfprof(bpfprof)),
        {"bpftrace": lambda: start_and_memory(COUNT_BY_CALL.under_bpftrace())},
    )
    yield from turns.lines("Script over `true`, start to exit", " ms", "bpftrace", at_most(0.25))
    yield from turns.lines("That script's peak memory", " MiB", "bpftrace", at_most(0.25), 1)


def script_count(bench: Bench) -> Iterator[Line]:
    turns = added_costs(bench, COUNT_BY_CALL)
    return turns.lines("Added by a keyed count of system calls", " ns", "bpftrace", at_most(0.9))


def call(bench: Bench) -> Iterator[Line]:
    """Only this tree's library can be measured."""
    contenders = {"bpfprof": lambda: in_session(CALLS), "uftrace": under_uftrace}
    if bench.runs_others:
        contenders["counter reads alone"] = with_counter_reads_alone
    turns = bench.run_rounds(15, contenders)
    return turns.lines("One instrumented call", " ns", "uftrace", at_most(0.33))
