"""The figures of docs/exports.md."""
import os
import statistics
import subprocess
import time

from .common import BPFPROF, ROOT, print_table

FORMATS = ["folded", "svg", "pprof", "perfetto", "firefox", "speedscope", "chrome"]
CAPTURE = ["samples=1000000", "switches=1000000", "threads=2000"]
ROUNDS = 3


def cost(*arguments: str) -> tuple[float, float, float, float]:
    """Seconds that pass, seconds of CPU, peak MiB, and the MB that it leaves in the file `out`."""
    with open("out", "wb") as out:
        started = time.monotonic()
        process = subprocess.Popen([BPFPROF, *arguments], stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.monotonic() - started
    if status:
        raise SystemExit(f"bpfprof {' '.join(arguments)} failed")
    size = os.path.getsize("out")
    os.unlink("out")
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, size / 1e6


def measure_exports() -> None:
    with open("bpfprof.data", "wb") as capture:
        subprocess.run([ROOT / "build/tests/synthesize", *CAPTURE], stdout=capture, check=True)
    commands = {"report": ["report"], **{name: ["export", "-f", name] for name in FORMATS}}
    rounds = [{name: cost(*words) for name, words in commands.items()} for _ in range(ROUNDS)]
    medians = {
        name: [statistics.median(column) for column in zip(*(costs[name] for costs in rounds))]
        for name in commands
    }
    print_table(
        ["Format", "Elapsed", "CPU", "CPU against report's", "Memory", "Size"],
        (
            [name, f"{elapsed:.2f} s", f"{cpu:.2f} s", f"{cpu / medians['report'][1]:.1f}"]
            + [f"{mib:.0f} MiB", f"{mb:.0f} MB"]
            for name, (elapsed, cpu, mib, mb) in medians.items()
        ),
    )


SECTIONS = {"exports": measure_exports}
