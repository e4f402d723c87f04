"""What Python's frames cost, beside py-spy and austin."""
import functools
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from .common import ROOT
from .processes import PATIENCE_S, Command, Running, recording, run, running
from .table import Bench, Line, Reading, at_most, print_lines, unless
from .usage import cpu_seconds_with_helpers

PEERS = ROOT / "build" / "tools" / "python-peers" / "bin"
TARGET: Command = ["/usr/bin/python3", Path(__file__).with_name("python_target.py")]
PY_SPY: Command = [PEERS / "py-spy", "record", "-r", "999", "-f", "raw", "-o", "peer.out"]
# py-spy gives mixed stacks only if it blocks. austinp is austin's build for them.
MIXED_PEER = "py-spy --native"
COMMANDS: dict[str, Command] = {
    MIXED_PEER: [*PY_SPY, "--native", "-p"],
    "py-spy": [*PY_SPY, "-p"],
    "py-spy --nonblocking": [*PY_SPY, "--nonblocking", "-p"],
    "austin": [PEERS / "austin", "-i", "1001", "-o", "peer.out", "-p"],
    "austinp": [PEERS / "austinp", "-i", "1001", "-o", "peer.out", "-p"],
}
WARM_UP_MS = 500


def spin_under(profiler: Running, target: Running, milliseconds: int) -> list[float]:
    """The target's lost time and the profiler's CPU time, as percentages."""
    target.ask(WARM_UP_MS)
    before = cpu_seconds_with_helpers(profiler.pid)
    (lost_ns,) = target.ask(milliseconds)
    return [lost_ns / 1e7, (cpu_seconds_with_helpers(profiler.pid) - before) * 1e5 / milliseconds]


def lacks(stacks: str, function: str) -> list[str]:
    return unless(function in stacks and "level35" in stacks, "no Python stack")


def spin_ours(milliseconds: int, bpfprof: str) -> Reading:
    with running([*TARGET, "spin"]) as target:
        (untraced_ns,) = target.ask(milliseconds)
        with recording(bpfprof, [target.pid]) as recorder:
            figures = spin_under(recorder, target, milliseconds)
    faults = lacks(run([bpfprof, "export", "-f", "folded"]), "spin")
    return Reading([*figures, figures[0] - untraced_ns / 1e7], faults)


def spin_peer(milliseconds: int, command: Command) -> Reading:
    with running([*TARGET, "spin"]) as target:
        (untraced_ns,) = target.ask(milliseconds)
        with running([*command, str(target.pid)]) as peer:
            figures = spin_under(peer, target, milliseconds)
            # Their statuses after an interrupt differ, so the output is the check.
            peer.process.send_signal(signal.SIGINT)
            peer.process.communicate(timeout=PATIENCE_S)
    faults = lacks(Path("peer.out").read_text(errors="replace"), "spin")
    return Reading([*figures, figures[0] - untraced_ns / 1e7], faults)


def rally(rounds: int, bpfprof: str) -> Reading:
    with running([*TARGET, "rally"]) as target:
        (untraced_ns,) = target.ask(rounds)
        with recording(bpfprof, [target.pid]):
            target.ask(rounds)
            (traced_ns,) = target.ask(rounds)
    stacks = run([bpfprof, "export", "-f", "folded", "--view", "wait"])
    return Reading([(traced_ns - untraced_ns) / 1000], lacks(stacks, "rally"))


def lines(bench: Bench) -> Iterator[Line]:
    milliseconds = bench.amount(2000)
    peers = {
        name: functools.partial(spin_peer, milliseconds, command)
        for name, command in COMMANDS.items()
    }
    mixed = {MIXED_PEER: peers.pop(MIXED_PEER)}
    turns = bench.take_turns(5, functools.partial(spin_ours, milliseconds), mixed, peers)
    yield from turns.lines("The target's lost time", "%", MIXED_PEER, at_most(0.5))
    yield from turns.lines("The profiler's CPU time", "%", MIXED_PEER, at_most(0.5), figure=1)
    yield from turns.lines("Added to the lost time", "%", None, at_most(1.5, "%"), figure=2)
    turns = bench.take_turns(9, functools.partial(rally, bench.amount(20000)))
    yield from turns.lines("Added to a sleep and its wake-up", " µs", None, at_most(3, " µs"))


def python(bench: Bench) -> None:
    if not PEERS.exists():
        sys.exit("scripts/bench: the peers are missing; run `make build/tools/python-peers`")
    print_lines(lines(bench))


SECTIONS = {"python": python}
