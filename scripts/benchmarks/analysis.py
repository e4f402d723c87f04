"""How exact reports and diffs are, and what a large report costs."""
import json
import re
import subprocess
from pathlib import Path
from typing import Any

from .common import BPFPROF, WORKLOADS, percent, print_table, synthesize
from .processes import cost_of
from .table import Bench, Reading

SCENES = str(WORKLOADS / "scenes")
DIFF_PAIRS = 10


def report(*options: str) -> Any:
    return json.loads(subprocess.check_output([BPFPROF, "report", "--json", *options]))


def record_scene(*arguments: str) -> dict[int, dict[str, int]]:
    """What each thread said of itself, by tid."""
    output = subprocess.check_output([BPFPROF, "-q", "--", SCENES, *arguments], text=True)
    accounts = [
        {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
        for line in output.splitlines()
    ]
    return {account["tid"]: account for account in accounts}


def path_share() -> str:
    critical = report("--view", "critical")
    return percent(critical["total"], critical["summary"]["wall_ns"])


def scene_row(title: str, waiters: set[str], *arguments: str) -> list[str]:
    accounts = record_scene(*arguments)
    whole = report()
    threads = [thread for thread in whole["threads"] if thread["tid"] in accounts]
    waited = sum(wait["total_ns"] for wait in whole["waits"] if waiters & set(wait["functions"]))

    def against_the_kernel(ours: int, key: str) -> str:
        theirs = sum(account[key] for account in accounts.values())
        return f"{ours / 1e6:,.1f} / {theirs / 1e6:,.1f}" if theirs else ""

    return [
        title,
        against_the_kernel(waited, "blocked"),
        against_the_kernel(sum(thread["running_ns"] for thread in threads), "running"),
        against_the_kernel(sum(thread["runnable_ns"] for thread in threads), "runnable"),
        path_share(),
    ]


def command_row(title: str, command: str, kind: str, thread: str, built_in_ms: int) -> list[str]:
    subprocess.run([BPFPROF, "-q", "-c", command], check=True, stdout=subprocess.DEVNULL)
    waits = report("--thread", thread)["waits"]
    waited = sum(wait["total_ns"] for wait in waits if wait["kind"] == kind)
    return [title, f"{waited / 1e6:,.1f} / {built_in_ms:,}", "", "", path_share()]


def waits(_: Bench) -> None:
    link = "\tsleep 0.5\n"
    Path("Makefile").write_text(
        f"all: decoy c\ndecoy:\n\t{WORKLOADS}/chain 800\na:\n{link}b: a\n{link}c: b\n{link}"
    )
    print_table(
        [
            "Workload",
            "Waits / expected, ms",
            "Running / kernel's",
            "Runnable / kernel's",
            "Path ÷ elapsed",
        ],
        [
            scene_row("lock convoy", {"take_lock"}, "convoy", "4", "40", "10"),
            scene_row("producer and consumer", {"produce", "consumer"}, "queue", "50", "20"),
            scene_row("8 threads on one CPU", set(), "contend", "8", "200"),
            command_row("`sleep 1 \\| cat \\| wc`", "sleep 1 | cat | wc", "pipe", "cat", 1000),
            command_row("`make -j2`, a chain beside a decoy", "make -sj2", "sleep", "sleep", 1500),
        ],
    )


def flagged(old: list[str], new: list[str]) -> int:
    """How many of several pairs of runs fail the gate."""
    failures = 0
    for _ in range(DIFF_PAIRS):
        for path, command in (("old", old), ("new", new)):
            subprocess.run(
                [BPFPROF, "-q", "-o", path, "--", *command], check=True, stdout=subprocess.DEVNULL
            )
        gate = [BPFPROF, "diff", "old", "new", "--fail-above", "5"]
        failures += subprocess.run(gate, capture_output=True).returncode
    return failures


def diffs(_: Bench) -> None:
    usual = [SCENES, "costs", "500", "500", "200"]
    print_table(
        ["Second run", f"Pairs flagged, of {DIFF_PAIRS}"],
        (
            [title, str(flagged(usual, [SCENES, "costs", *costs.split()]))]
            for title, costs in [
                ("the same", "500 500 200"),
                ("one of two functions 10% slower", "500 550 200"),
                ("a sleep 10% longer", "500 500 220"),
            ]
        ),
    )


def large_report_cells(bench: Bench, options: list[str]) -> list[str]:
    def read(path: str) -> Reading:
        cost = cost_of([BPFPROF, "report", path, *options])
        return Reading([cost.cpu_seconds, cost.resident_mib])

    turns = bench.run_rounds(3, {"1": lambda: read("1.data"), "10": lambda: read("10.data")})
    return [
        f"{turns.median('1'):.2f} s, {turns.median('1', 1):.0f} MiB",
        f"{turns.ratio('10', '1'):.1f}× the time, {turns.ratio('10', '1', 1):.1f}× the memory",
    ]


def large_reports(bench: Bench) -> None:
    choices: list[list[str]] = [[], ["--view", "critical"], ["--json"]]
    usual = bench.amount(1000000)
    rows = []
    for switches, more_stacks in [(0, False), (0, True), (1, True)]:
        for scale in (1, 10):
            samples, stacks = scale * usual, 20000 * (scale if more_stacks else 1)
            synthesize(f"{scale}.data", samples=samples, switches=switches * samples, stacks=stacks)
        for options in choices[: 1 + 2 * switches]:
            rows.append(
                [
                    f"`{' '.join(['report', *options])}`",
                    "as many" if switches else "none",
                    "ten times" if more_stacks else "the same",
                    *large_report_cells(bench, options),
                ]
            )
    print_table(
        ["Command", "Switches", "Stacks in the larger", f"{usual:,} samples", f"{10 * usual:,}"],
        rows,
    )


SECTIONS = {"waits": waits, "diffs": diffs, "large-reports": large_reports}
