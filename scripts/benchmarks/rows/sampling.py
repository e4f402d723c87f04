"""What sampling costs the target, and the recorder."""
import collections
import statistics
import time
from collections.abc import Iterator

from ..capture import Capture
from ..common import BENCH_PROGRAMS, sqlite_times
from ..processes import Running, held, recording, running
from ..table import Bench, Line, Reading, at_most, unless
from ..usage import cpu_seconds, cpu_seconds_with_helpers

PHASE_STEP_NS = 2000
GAPS_LEVELS = [f"level_{level}" for level in range(14, -1, -1)]


def tick_cost(gaps: Running, hz: int, ms: int) -> Reading:
    """Of all the interruptions, the timer's are those that start at one phase of its period."""
    period = 10**9 // hz
    gaps.ask(ms // 2)
    numbers = gaps.ask(ms)
    phases = [start % period for start in numbers[::2]]
    steps = collections.Counter(phase // PHASE_STEP_NS for phase in phases)
    commonest = steps.most_common(1)[0][0] * PHASE_STEP_NS
    ticks = [
        length
        for phase, length in zip(phases, numbers[1::2])
        if (phase - commonest + PHASE_STEP_NS) % period < 3 * PHASE_STEP_NS
    ]
    # In a far longer gap, another task or the hypervisor had the CPU.
    longest = 5 * statistics.median(ticks)
    due = ms * hz // 1000
    return Reading(
        [statistics.mean(length for length in ticks if length < longest) / 1000],
        unless(len(ticks) > due / 10, f"found {len(ticks)} ticks of {due}"),
    )


def tick_at(bench: Bench, gaps: Running, hz: int) -> Iterator[Line]:
    ms = bench.amount(500)

    def floor() -> Reading:
        with held([BENCH_PROGRAMS / "floor", str(hz)]):
            return tick_cost(gaps, hz, ms)

    def ours(bpfprof: str) -> Reading:
        with recording(bpfprof, [gaps.pid], "-F", str(hz)):
            used = -cpu_seconds(gaps.pid)
            reading = tick_cost(gaps, hz, ms)
            used += cpu_seconds(gaps.pid)
        capture = Capture(bpfprof)
        deep = [frames for frames, _ in capture.stacks() if "level_0" in frames]
        levels = [[frame for frame in frames if frame in GAPS_LEVELS] for frames in deep]
        is_right = bool(levels) and all(each == GAPS_LEVELS for each in levels)
        reading.faults += capture.faults(used) + unless(is_right, "wrong stacks")
        return reading

    turns = bench.take_turns(9, ours, {"empty program": floor})
    return turns.lines(f"A tick at {hz:,} Hz, 20 frames", " µs", "empty program", at_most(1.25))


def tick(bench: Bench) -> Iterator[Line]:
    with running([BENCH_PROGRAMS / "gaps"]) as gaps:
        for hz in (999, 10000):
            yield from tick_at(bench, gaps, hz)


def recorder_cpu(bench: Bench) -> Iterator[Line]:
    """The first stretch, in which most of the target's code is met and named, is left out."""
    stretch_s = bench.amount(3000) / 1000

    def ours(bpfprof: str) -> Reading:
        with running(sqlite_times(1000)) as target:
            with recording(bpfprof, [target.pid]) as recorder:
                time.sleep(stretch_s)
                own, targets = -cpu_seconds_with_helpers(recorder.pid), -cpu_seconds(target.pid)
                time.sleep(stretch_s)
                own += cpu_seconds_with_helpers(recorder.pid)
                targets += cpu_seconds(target.pid)
        return Reading([100 * own / targets], Capture(bpfprof).faults(targets))

    turns = bench.take_turns(5, ours)
    return turns.lines("Recorder's CPU, as a share of sqlite3's", "%", None, at_most(0.5, "%"))
