"""The sections and filters of a report, on made-up captures."""
import json
import os
import pty
import re
import shutil
import subprocess

import pytest

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]
MS = 1_000_000


@pytest.fixture
def capture(bpfprof):
    return bpfprof.synthesize(samples=4000, switches=2000, stacks=300, zones=1, losses=2)


@pytest.mark.parametrize("view", ["cpu", "wait", "wall", "critical", "zones"])
def test_every_section_adds_up_to_the_total_and_the_usual_ones_fit_a_screen(capture, view):
    report = capture.report("--view", view, "--min-percent", 0)
    for section, key in [
        ("functions", "self"),
        ("modules", "self"),
        ("threads", "weight"),
        ("processes", "weight"),
        ("tree", "self"),
    ]:
        assert sum(row[key] for row in report[section]) == report["total"] > 0, section
    assert sum(row["total"] for row in report["callers"] if not row["depth"]) == report["total"]
    lines = capture.read("report", "--view", view).splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 120


def test_functions_agree_with_the_dump(capture):
    stacks = [[frame["function"] for frame in event["stack"]] for event in capture.events("sample")]
    for row in capture.report("--top", 20)["functions"]:
        assert row["self"] == sum(stack[0] == row["function"] for stack in stacks)
        assert row["total"] == sum(row["function"] in stack for stack in stacks)


def test_filters_agree_with_the_dump(capture):
    samples, start = capture.events("sample"), capture.info["start_ns"]

    def has(event, name):
        return any(frame["function"] == name for frame in event["stack"])

    for options, passes in [
        (["--pid", 1001], lambda event: event["pid"] == 1001),
        (["--tid", "1002,1003"], lambda event: event["tid"] in (1002, 1003)),
        (["--thread", "worker-1?"], lambda event: event["tid"] >= 1010),
        (["--from", "0.1", "--to", "250ms"], lambda e: 100 * MS <= e["time_ns"] - start < 250 * MS),
        (["--ignore", "^main$"], lambda event: not has(event, "main")),
        (["--focus", "^main$", "--pid", 1000], lambda e: has(e, "main") and e["pid"] == 1000),
    ]:
        assert capture.report(*options)["total"] == sum(map(passes, samples)) > 0, options


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("--pid 7", 1, "no process 7\n  its processes:\n       100.  made-up --serve"),
        ("--tid 7", 1, r"no thread 7\n  its threads:\n +10\d\d  worker-\d+, of process 100"),
        ("--thread nobody*", 1, r'like "nobody\*"\n  its threads:\n(.*worker.*\n){12} +and 4 more'),
        ("--pid 1000 --tid 1001", 1, "none of those threads is in a process"),
        ("--focus nothing", 1, 'matches "nothing"\n  its functions:\n    main\n    work_'),
        ("--ignore nothing", 0, "--ignore matches no function"),
        ("--focus work_ --ignore work_", 0, "the filters leave nothing"),
        ("--from 9s", 1, r"nothing from 9.00 s on\n.*it lasts 500 ms"),
        ("--from 2s --to 1s", 2, "is empty"),
        ("--focus (", 1, "not a regular expression"),
        ("--show tree,tres", 2, 'no section "tres"\n  choose from: all, summary'),
        ("--view hot", 2, "choose one of: cpu, wait, wall, critical, zones"),
    ],
)
def test_a_filter_that_matches_nothing_says_what_there_is(bpfprof, capture, options, status, words):
    assert re.search(words, bpfprof.run("report", *options.split(), status=status).stderr)


def test_several_captures_read_as_one(bpfprof, capture, directory):
    shutil.copy(capture.path, directory / "again")
    for view in ("cpu", "critical"):
        one, both = capture.report("--view", view), capture.report("--view", view, "again")
        assert both["total"] == 2 * one["total"] and both["to_ns"] == 2 * one["to_ns"]
        assert both["functions"][0] == {
            k: v * 2 if isinstance(v, int) else v for k, v in one["functions"][0].items()
        }


def test_odd_names_stay_text_in_every_section(bpfprof):
    capture = bpfprof.synthesize(odd_names=1, zones=1, stacks=300)
    text = capture.read("report", "--show", "all", "--view", "wall", "--top", 0)
    assert r"\x1b[31mred" in text and not re.search(r"[\x00-\x09\x0b-\x1f\udc80-\udcff]", text)
    assert "</script><b>" in [thread["thread"] for thread in capture.report()["threads"]]


@pytest.mark.parametrize("no_color, styled", [("", True), ("1", False)])
def test_a_terminal_gets_its_width_and_styles_unless_no_color_is_set(
    bpfprof, capture, no_color, styled
):
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "72"], stdin=theirs, check=True)
    bpfprof.run(
        "report",
        "--show",
        "processes,waits",
        "--top",
        3,
        stdout=theirs,
        env={"TERM": "xterm", "NO_COLOR": no_color},
        status=0,
    )
    os.close(theirs)
    text = b""
    with pytest.raises(OSError):
        while True:
            text += os.read(ours, 4096)
    os.close(ours)
    assert (b"\033[" in text) == styled and "\033" not in capture.read("report")
    assert max(map(len, re.sub("\033.*?m", "", text.decode()).splitlines())) <= 72


def test_numbered_captures_are_read_in_the_order_of_their_numbers(bpfprof):
    bpfprof.synthesize("piece.2", threads=2)
    bpfprof.synthesize("piece.10", threads=4, samples=100)
    result = bpfprof.run("report", "--json", "piece.10", "piece.2", status=0)
    assert sum(thread["start_ns"] == 0 for thread in json.loads(result.stdout)["threads"]) == 2
    # Both claim to start at the same moment on one host.
    assert "overlap" in result.stderr
