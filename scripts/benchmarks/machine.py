"""The hardware and the versions that the figures belong to."""
import os
import platform
import re
import subprocess
from pathlib import Path

from .common import BPFPROF

PEERS = ["linux-perf", "bpftrace", "libbpf-tools", "uftrace", "redis-server", "sqlite3"]


def package_versions() -> list[str]:
    query = ["dpkg-query", "-W", "-f", "${Package} ${source:Upstream-Version}\n", *PEERS]
    try:
        return subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    except FileNotFoundError:
        return []


def describe_machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpus, re.M)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    own_version = subprocess.check_output([BPFPROF, "--version"], text=True).splitlines()[0]
    return (
        f"{os.cpu_count()} {'virtual ' * (' hypervisor' in cpus)}CPUs"
        f" ({model[1] if model else platform.machine()}), {memory_gib:.0f} GiB,"
        f" load average {os.getloadavg()[0]:.1f}; Linux {platform.release().partition('-')[0]},"
        f" {platform.freedesktop_os_release()['PRETTY_NAME']}.\n"
        f"{', '.join([own_version, *package_versions()])}."
    )
