"""Help, the summary, and bad input: one clear message with the fix, and the right status."""
import os
import re

import pytest

from harness import workload

pytestmark = pytest.mark.any_kernel

ABSENT_PID = 2**22 + 1


@pytest.mark.unprivileged
def test_help_has_examples_and_every_command_has_its_own(bpfprof):
    overview = bpfprof.run("--help", status=0).stdout
    assert "Examples:" in overview and "--no-children" in overview
    for command in ["record", "report", "export", "info", "dump", "check"]:
        assert f"\n  {command} " in overview
        assert bpfprof.run(command, "--help", status=0).stdout.startswith(
            f"Usage: bpfprof {command} "
        )
    assert re.fullmatch(r"bpfprof \d+\.\d+\.\d+\n", bpfprof.run("--version", status=0).stdout)


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-F fast -c true", '"fast" is not a whole number'),
        ("-F 0 -c true", "out of range"),
        ("-F -5 -c true", "not a whole number"),
        ("-F 99999999999999999999999 -c true", "out of range"),
        ("-d soon -c true", "not a duration"),
        ("-d 5x -c true", "not a duration"),
        ("-d nan -c true", "not a duration"),
        ("-d 0 -c true", "above zero"),
        ("-p nginx", "use -n NAME"),
        ("-p 0", "out of range"),
        ("-p ,", "no id was given"),
        ("-p", "needs a value"),
        ("-c true -p 1", "choose one of"),
        ("-c true -- true", "choose one of"),
        ("-c 'unclosed", "unclosed ' quote"),
        ("--", "no command follows"),
        ("-q", "nothing to record"),
        ("--cpu -c true", "unknown option --cpu"),
        ("--cpu-only=1 -c true", "takes no value"),
        ("ls -l", "bpfprof -- ls"),
        ("record ls -l", "bpfprof -- ls"),
        ("-t 1 -c true", "would record nothing"),
        ("export", "choose with -f: folded"),
        ("export -f gif", 'no format "gif"'),
        ("export -f folded --view idle", "cpu, wait, wall"),
        ("export -f folded --wakers", "--view wait"),
    ],
)
def test_a_usage_error_exits_2_and_gives_the_fix(bpfprof, directory, arguments, message):
    result = bpfprof.run(*arguments.split(), status=2)
    assert message in result.stderr and re.match(r"bpfprof: .*\n  \S", result.stderr)
    assert not result.stdout and not os.listdir(directory)


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (f"-p {ABSENT_PID}", 1, "no such process"),
        ("-n no-such-program", 1, "no running program has that name"),
        ("--cgroup no-such-cgroup", 1, "no such cgroup"),
        ("-o absent/data -- touch ran", 125, "create the directory"),
        ("-o . -- touch ran", 125, "Is a directory"),
        ("-o /proc/data -p 1", 1, "cannot write /proc/data"),
        ("-F 1000000 -- touch ran", 125, "perf_event_max_sample_rate"),
        ("report", 1, "bpfprof.data: No such file"),
        ("report .", 1, "Is a directory"),
        ("report /dev/zero", 1, "is a device"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(
    bpfprof, directory, arguments, status, message
):
    result = bpfprof.run(*arguments.split(), status=status)
    assert message in result.stderr and re.fullmatch(r"bpfprof: .*\n  \S.*\n", result.stderr)
    assert not os.listdir(directory)


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", ["report", "info", "dump", "export -f folded"])
@pytest.mark.parametrize(
    "contents, message",
    [
        (b"", "is empty"),
        (b"some text\n" * 100, "is not a bpfprof capture"),
        (b"PERFILE2" + bytes(100), "was written by perf"),
        (b"BPFPROF\0\1\0\0\0\xb9BLK", "no intact block"),
        (b"BPFPROF\0\x63\0\0\0", "newer bpfprof"),
    ],
    ids=["empty", "text", "perf", "cut", "newer"],
)
def test_a_file_that_is_not_a_capture(bpfprof, directory, command, contents, message):
    (directory / "file").write_bytes(contents)
    result = bpfprof.run(*command.split(), "file", status=1)
    assert message in result.stderr and not result.stdout


def test_the_summary_fits_one_screen_on_standard_error(bpfprof):
    capture = bpfprof.record("--", workload("threads"), "join", 100, "pool", "pool", "other")
    lines = capture.recording.stderr.splitlines()
    assert not capture.recording.stdout and len(lines) <= 24
    assert re.search(
        r" exited 0 · [\d.]+ m?s wall · [\d.]+ m?s CPU · 1 process, 4 threads$", lines[0]
    )
    assert re.match(
        rf"{capture.info['samples']:,} samples · {capture.info['switches']:,} switches · 0 lost · ",
        lines[1],
    )
    assert lines[3].split() == ["THREAD", "RUNNING", "RUNNABLE", "WAITING"]
    assert lines[4].startswith("pool ×2") and sum(map(int, re.findall(r"(\d+)%", lines[4]))) in (
        99,
        100,
        101,
    )
    assert re.search(r"^CPU +\d+%  worker$", capture.recording.stderr, re.M)
    assert re.match(r"wrote bpfprof.data \(.*B\) · next: bpfprof report", lines[-1])
    assert capture.read("report").splitlines()[:7] == lines[:7]


def test_quiet_prints_nothing(bpfprof):
    assert bpfprof.run("-q", "--", workload("chain"), 50, status=0).stderr == ""


def test_a_capture_without_samples_is_explained_even_when_quiet(bpfprof):
    capture = bpfprof.record(
        "-q", "-F", 1, "--cpu-only", "-d", "20ms", "-p", bpfprof.hold(workload("chain")).pid
    )
    assert not capture.info["samples"] and "no samples" in capture.recording.stderr
    assert "no samples" in capture.read("report")


def test_report_ranks_functions_by_their_own_samples(bpfprof):
    capture = bpfprof.record("--", workload("recursion"), 50, 1024, 300)
    rows = {
        row[3]: row
        for row in re.findall(
            r"^ *([\d.]+)% +([\d.]+)% +([\d,]+)  (\S+) +(\S+)$",
            capture.read("report", "--top", 0),
            re.M,
        )
    }
    own = sum(event["stack"][0]["function"] == "bottom" for event in capture.events("sample"))
    assert next(iter(rows)) == "bottom" and rows["bottom"][2:] == (
        f"{own:,}",
        "bottom",
        "recursion",
    )
    assert float(rows["bottom"][1]) <= float(rows["descend_1k"][1]) <= 100


def test_export_goes_to_a_file_whose_extension_names_the_format(bpfprof, directory):
    capture = bpfprof.record("--", workload("chain"), 50)
    bpfprof.run("export", "-o", "out.folded", status=0)
    assert (directory / "out.folded").read_text() == capture.read(
        "export", "-f", "folded", "-o", "-"
    )
    assert (
        "capture being read"
        in bpfprof.run("export", "-f", "folded", "-o", "bpfprof.data", status=1).stderr
    )


@pytest.mark.parametrize("command", ["report", "info", "dump", "export -f folded"])
def test_a_failed_write_to_standard_output_is_a_failure(bpfprof, command):
    bpfprof.record("--", workload("chain"), 50)
    with open("/dev/full", "w") as full:
        assert "No space left" in bpfprof.run(*command.split(), stdout=full, status=1).stderr
