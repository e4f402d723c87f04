"""Checks that a recording holds the work that it was given."""
import json

from .common import BPFPROF
from .processes import run
from .table import unless

LEAST_WHOLE_SHARE = 0.99


class Capture:
    """bpfprof.data, as the build that wrote it reads it."""

    def __init__(self, bpfprof: str) -> None:
        self.bpfprof = bpfprof
        self.info = json.loads(run([bpfprof, "info", "--json"]))

    @property
    def command_cpu_seconds(self) -> float:
        return float(self.info["rusage_user_ns"] + self.info["rusage_system_ns"]) / 1e9

    def stacks(self, *options: str) -> list[tuple[list[str], int]]:
        """Each folded stack's frames and weight."""
        lines = run([self.bpfprof, "export", "-f", "folded", *options]).splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines)
        return [(frames.split(";"), int(weight)) for frames, weight in pairs]

    def faults(self, cpu_seconds: float | None = None) -> list[str]:
        """Nothing is lost, stacks are whole, and the samples stand for the target's CPU time."""
        info = self.info
        faults = [f"lost {count:,} {kind}" for kind, count in info["lost"].items() if count]
        for kind, counts in info["stacks"].items():
            total = sum(counts.values())
            cut = total - counts["whole"]
            is_whole = cut <= 1 + total * (1 - LEAST_WHOLE_SHARE)
            faults += unless(is_whole, f"cut {cut:,} of {total:,} {kind}")
        for part in ("scheduler_events", "kernel_stacks"):
            faults += unless(info[f"has_{part}"], f"no {part.replace('_', ' ')}")
        if cpu_seconds is None:
            cpu_seconds = self.command_cpu_seconds
        due = round(1e9 * cpu_seconds / info["period_ns"])
        # A thread that runs in short bursts meets the clock by chance.
        is_sampled = info["samples"] >= 0.9 * due - 4 * due**0.5 - 5
        return faults + unless(is_sampled, f"{info['samples']:,} samples of {due:,}")


def record(*arguments: str) -> Capture:
    run([BPFPROF, "-q", *arguments])
    return Capture(BPFPROF)
