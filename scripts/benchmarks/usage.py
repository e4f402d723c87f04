"""What a running profiler uses, with its helper processes and its share of the kernel's memory."""
import contextlib
import os
import re
import time
from pathlib import Path

from .processes import Command, running

CPUCLOCK_SCHED = 2
POLL_S = 0.02
KERNEL_MAPPING = re.compile(
    r"anon_inode:(bpf-map|\[perf_event\])\nSize: +(\d+) kB\n(?:.*\n){2}Rss: +(\d+) kB"
)


def proc_text(pid: int, name: str) -> str:
    return Path(f"/proc/{pid}/{name}").read_text()


def proc_numbers(pid: int, name: str) -> dict[str, int]:
    pairs = re.findall(r"^(\w+):\s+(\d+)", proc_text(pid, name), re.M)
    return {key: int(value) for key, value in pairs}


def is_helper(child: int, parent: int) -> bool:
    """It runs the same program, which a launched command does not. Until its exec, any child has
    its parent's arguments, and perhaps its very memory."""
    # The signal witness has neither arguments nor a program to compare.
    has_run_exec = proc_text(child, "cmdline") not in ("", proc_text(parent, "cmdline"))
    return has_run_exec and os.path.samefile(f"/proc/{child}/exe", f"/proc/{parent}/exe")


def helpers_of(pid: int) -> list[int]:
    helpers = []
    for task in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):
            for child in map(int, proc_text(pid, f"task/{task}/children").split()):
                if is_helper(child, pid):
                    helpers += [child, *helpers_of(child)]
    return helpers


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)


def cpu_seconds_with_helpers(pid: int) -> float:
    reaped_ticks = proc_text(pid, "stat").rpartition(") ")[2].split()[13:15]
    total = cpu_seconds(pid) + sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")
    for helper in helpers_of(pid):
        with contextlib.suppress(OSError):
            total += cpu_seconds(helper)
    return total


def bpf_objects(pid: int) -> list[dict[str, int]]:
    """The fdinfo of each of its maps and programs, once."""
    objects = {}
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            fields = proc_numbers(pid, f"fdinfo/{fd}")
            if "memlock" in fields:
                objects[fields.get("map_id"), fields.get("prog_id")] = fields
    return list(objects.values())


def recent_peak_kib(pid: int) -> int:
    """The most that was resident since the last call."""
    peak = proc_numbers(pid, "status").get("VmHWM", 0)
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak


def memory_mib(pid: int) -> float:
    """The most since the last call. Rings count once and in full, mapped or not."""
    kib = recent_peak_kib(pid) + sum(each["memlock"] for each in bpf_objects(pid)) // 1024
    for kind, size, resident in KERNEL_MAPPING.findall(proc_text(pid, "smaps")):
        kib += (0 if kind == "bpf-map" else int(size)) - int(resident)
    for helper in helpers_of(pid):
        with contextlib.suppress(OSError, KeyError):
            pages = proc_numbers(helper, "smaps_rollup")
            shared = pages["Shared_Clean"] + pages["Shared_Dirty"]
            kib += max(0, recent_peak_kib(helper) - shared)
    return kib / 1024


def peak_memory_mib(command: Command) -> float:
    """The command must print less than a pipe holds."""
    peak = 0.0
    with running(command) as profiler:
        while profiler.process.poll() is None:
            with contextlib.suppress(OSError):
                peak = max(peak, memory_mib(profiler.pid))
            time.sleep(POLL_S)
        profiler.finish()
    return peak
