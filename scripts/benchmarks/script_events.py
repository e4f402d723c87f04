"""What a script's handler adds to each event, beside bpftrace's."""
import os
import statistics
import subprocess

from .common import BPFPROF, RUNS, WORKLOADS, print_table

HAMMER = f"{WORKLOADS / 'hammer'} 1 1000000"
# bpftrace finds tracepoints in tracefs, which need not be mounted.
WITH_TRACEFS = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"']
# Each title with our handler and bpftrace's.
HANDLERS = {
    "Count by system call": ("a[$syscall]++", "@a[args->id] = count()"),
    "Count by name and system call": ("a[execname(), $syscall]++", "@a[comm, args->id] = count()"),
    "Histogram": ("a <<< $arg1", "@a = hist(args->args[0])"),
    "Store and delete": (
        "a[tid()] = $arg1; delete a[tid()]",
        "@a[tid] = args->args[0]; delete(@a[tid])",
    ),
}


def call_ns(command: list[str]) -> float:
    """The workload's own CPU time for one call, which includes the handler's."""
    environment = {**os.environ, "HAMMER_TIME": "1"}
    result = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    return next(float(line[:-3]) for line in result.stdout.splitlines() if line.endswith(" ns"))


def compare(ours: str, peers: str) -> list[str]:
    printing = "probe end { print(@hist_log(a)) }" if "<<<" in ours else ""
    script = f"global a probe process.syscall {{ {ours} }} {printing}"
    peer_script = f"tracepoint:raw_syscalls:sys_enter /pid == cpid/ {{ {peers} }}"
    commands = [
        HAMMER.split(),
        [BPFPROF, "-e", script, "-c", HAMMER],
        [*WITH_TRACEFS, "sh", "bpftrace", "-e", peer_script, "-c", HAMMER],
    ]
    runs = [[call_ns(command) for command in commands] for _ in range(RUNS)]
    untraced, own, peer = (statistics.median(column) for column in zip(*runs))
    own, peer = own - untraced, peer - untraced
    return [f"{untraced:.0f}", f"{own:.0f}", f"{peer:.0f}", f"{own / peer:.2f}"]


def measure_script_events() -> None:
    print_table(
        ["On system-call entry", "Untraced ns", "bpfprof adds", "bpftrace adds", "Ratio"],
        ([title, *compare(*handlers)] for title, handlers in HANDLERS.items()),
    )


SECTIONS = {"script-events": measure_script_events}
