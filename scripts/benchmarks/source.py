"""How right source lines are, and what they cost."""
import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from .common import BPFPROF, ROOT, RUNS, comparison, percent, print_table, record
from .recording import PROGRAMS, PYTHON_WORK

WORKLOAD_SOURCES = ROOT / "tests" / "workloads"


def agreement_row(name: str, command: list[str]) -> list[str]:
    without = record("-F", "5000", "--no-lines", "--", *command)
    subprocess.run([BPFPROF, "symbolize"], check=True, stderr=subprocess.DEVNULL)
    added_bytes = Path("bpfprof.data").stat().st_size - without["file"]["bytes"]
    modules = json.loads(
        subprocess.check_output([ROOT / "scripts" / "compare-lines", "bpfprof.data"])
    )
    addresses, inlined, agreeing = (
        sum(module[key] for module in modules.values())
        for key in ("addresses", "inlined", "agreeing")
    )
    return [
        name,
        f"{addresses:,}",
        f"{inlined:,}",
        percent(agreeing, addresses),
        f"{added_bytes / addresses:.1f}",
    ]


def agreement() -> None:
    with open("large.data", "wb") as capture:
        subprocess.run(
            [ROOT / "build" / "tests" / "synthesize", "samples=1000000"], stdout=capture, check=True
        )
    commands = {
        "python3": [shutil.which("python3") or "python3", "-c", PYTHON_WORK],
        "sqlite3": PROGRAMS["sqlite3"],
        "bpfprof export": [BPFPROF, "export", "large.data", "-o", "large.html"],
    }
    for compiler in ("g++", "clang++"):
        source = WORKLOAD_SOURCES / "templates.cc"
        subprocess.run([compiler, "-O2", "-g", "-o", f"by-{compiler}", source], check=True)
        commands[f"templates, {compiler}"] = [f"./by-{compiler}", "1000"]
    print_table(
        ["Program", "Addresses", "In inlined calls", "Agreeing", "Bytes an address in the capture"],
        (agreement_row(name, command) for name, command in commands.items()),
    )


def proportional_mib(pid: int | str) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def peak_with_readers(command: list[str]) -> float:
    recorder = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peak = 0.0
    while recorder.poll() is None:
        try:
            readers = [
                pid
                for task in Path(f"/proc/{recorder.pid}/task").iterdir()
                if (task / "comm").read_text() == "bpfprof-lines\n"
                for pid in (task / "children").read_text().split()
            ]
            peak = max(peak, proportional_mib(recorder.pid) + sum(map(proportional_mib, readers)))
        except OSError:
            continue
        time.sleep(0.01)
    return peak


def costs() -> None:
    rows = []
    commands = {"true": ["true"], "sqlite3": PROGRAMS["sqlite3"]}
    for name, command in commands.items():
        ours = [BPFPROF, "-q", "--", *command]
        peer = [BPFPROF, "-q", "--no-lines", "--", *command]
        peaks = [
            statistics.median(peak_with_readers(words) for _ in range(RUNS))
            for words in (ours, peer)
        ]
        rows.append(
            comparison(name, ours, "--no-lines", peer) + [f"{peaks[0]:.0f} / {peaks[1]:.0f}"]
        )
    print_table(["Recording", "With lines", "Without", "Ratio", "Peak MiB, with / without"], rows)


SECTIONS = {"lines": agreement, "line-costs": costs}
