"""What a short script costs from start to exit."""
import resource
import statistics
import subprocess
import time

from .common import BPFPROF, RUNS, print_table

PEER = ["bpftrace", "-e", "BEGIN{exit()}"]
COUNTING = "global n; probe process.syscall { n[syscall_name($syscall)]++ }"
SCRIPTS = {
    "Counting system calls over `-c true`": ["-e", COUNTING, "-c", "true"],
    "`probe begin { exit() }`": ["-e", "probe begin { exit() }"],
}


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(command: list[str]) -> tuple[float, float, float]:
    """Wall and CPU milliseconds, and MiB at the peak. A child of Python would inherit its peak."""
    started, cpu_before = time.monotonic(), children_cpu_seconds()
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True
    )
    wall = time.monotonic() - started
    peak_kib = int(result.stderr.splitlines()[-1])
    return 1000 * wall, 1000 * (children_cpu_seconds() - cpu_before), peak_kib / 1024


def measure_script_start() -> None:
    commands = [*([BPFPROF, *words] for words in SCRIPTS.values()), PEER]
    runs = [[cost(command) for command in commands] for _ in range(3 * RUNS)]
    medians = [[statistics.median(column) for column in zip(*own)] for own in zip(*runs)]
    rows = [
        [title, *(f"{own:.0f} ({own / peer:.2f})" for own, peer in zip(figures, medians[-1]))]
        for title, figures in zip([*SCRIPTS, "`bpftrace -e 'BEGIN{exit()}'`"], medians)
    ]
    print_table(["Start to exit (share of bpftrace's)", "Wall ms", "CPU ms", "Peak MiB"], rows)


SECTIONS = {"script-start": measure_script_start}
