"""How right source lines are, and what they cost."""
import json
import shutil
import subprocess
from pathlib import Path

from .capture import record
from .common import BPFPROF, ROOT, SQLITE, percent, print_table, synthesize
from .processes import elapsed_ms
from .recording import PYTHON_WORK
from .table import Bench, Reading
from .usage import peak_memory_mib

WORKLOAD_SOURCES = ROOT / "tests" / "workloads"


def agreement_row(name: str, command: list[str]) -> list[str]:
    without = record("-F", "5000", "--no-lines", "--", *command)
    subprocess.run([BPFPROF, "symbolize"], check=True, stderr=subprocess.DEVNULL)
    added_bytes = Path("bpfprof.data").stat().st_size - without.info["file"]["bytes"]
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


def agreement(_: Bench) -> None:
    synthesize("large.data", samples=1000000)
    commands = {
        "python3": [shutil.which("python3") or "python3", "-c", PYTHON_WORK],
        "sqlite3": SQLITE,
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


def line_cost_row(bench: Bench, name: str, command: list[str]) -> list[str]:
    def recorded(*options: str) -> Reading:
        words = [BPFPROF, "-q", *options, "--", *command]
        return Reading([elapsed_ms(words), peak_memory_mib(words)])

    turns = bench.run_rounds(7, {"with": recorded, "without": lambda: recorded("--no-lines")})
    return [
        name,
        f"{turns.ratio('with', 'without'):.2f}",
        f"{turns.median('with', 1):.0f} / {turns.median('without', 1):.0f}",
    ]


def line_costs(bench: Bench) -> None:
    print_table(
        ["Recording", "Time ÷ that with `--no-lines`", "Peak MiB, with / without lines"],
        [line_cost_row(bench, "`true`", ["true"]), line_cost_row(bench, "sqlite3", SQLITE)],
    )


SECTIONS = {"lines": agreement, "line-costs": line_costs}
