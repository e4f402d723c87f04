"""scripts/bench still runs, and its checks can fail. No figure is asserted."""
import re

import pytest

from harness import BUILD, ROOT, need, output_of

pytestmark = pytest.mark.host
BENCH = ROOT / "scripts" / "bench"


def table_lines(text):
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def targets_of(lines):
    return [(line[0], line[4]) for line in lines]


def bench(bpfprof, *arguments):
    """The status, and the table's lines below its head."""
    command = [BENCH, "--brief", "--rounds", "1", "--no-others", *arguments]
    result = bpfprof.wait(bpfprof.spawn(*command))
    assert not result.stderr
    return result.returncode, table_lines(result.stdout)[1:]


def test_the_manual_has_the_tools_targets(bpfprof):
    for peer in ("perf", "bpftrace", "uftrace", "redis-server", "redis-benchmark", "sqlite3"):
        need(peer)
    usage = " ".join(output_of(BENCH, "--help").split())
    rows = re.search(r"Rows: (.*?)\.", usage)[1].replace("- ", "-").split(", ")
    # On a busy machine a row may be void, so the status says nothing.
    printed = [line for row in rows for line in bench(bpfprof, row)[1]]
    manual = table_lines((ROOT / "docs" / "performance.md").read_text())
    ours = [line for line in manual if line[1].startswith("bpfprof: ")]
    assert len(printed) >= len(rows)
    assert targets_of(printed) == targets_of(ours[: len(printed)])


def test_a_build_that_records_less_is_void(bpfprof):
    lazy = bpfprof.directory / "lazy"
    lazy.write_text(
        f'#!/bin/sh\n[ "$1" != -q ] || set -- --cpu-only "$@"\nexec "{BUILD}/bpfprof" "$@"\n'
    )
    lazy.chmod(0o755)
    status, lines = bench(bpfprof, "--also", lazy, "ping-pong")
    verdict = lines[-1][-1]
    assert status == 1
    assert verdict.startswith("**void**")
    assert "0 switches of" in verdict and "no waker's stack" in verdict
