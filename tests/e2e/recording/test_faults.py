"""Page faults: a valued event from the kernel, and a view whose unit is not time in each output."""
import json

import pytest

from export_readers import pprof_stacks
from harness import BUILD, workload

pytestmark = pytest.mark.architecture

FEW, MANY = 500, 3000


def record(bpfprof, name, *arguments):
    result = bpfprof.run("--memory", "-o", name, "--", workload("faults"), *arguments, status=0)
    return bpfprof.capture(name, result)


@pytest.fixture(scope="module")
def capture(shared):
    return record(shared, "old", FEW, MANY)


def selves(report):
    return {row["function"]: row["self"] for row in report["functions"]}


def test_each_first_touch_is_counted_where_it_happened(capture):
    report = capture.report("--view", "faults")
    assert (report["unit"], selves(report)["few"], selves(report)["many"]) == ("faults", FEW, MANY)
    stacks = [stack for stack in capture.stacks("--view", "faults") if stack.has("many")]
    assert all(not stack.cut and stack.has("main", "many") for stack in stacks)
    assert capture.info["lost"]["values"] == 0


@pytest.mark.host
def test_major_faults_are_the_kernels(bpfprof):
    # The tests' scratch directory may be a tmpfs, which never reads.
    path = BUILD / "tests" / "cold-file"
    path.write_bytes(b"x" * (200 << 12))
    capture = record(bpfprof, "major", 1, 1, path)
    path.unlink()
    majors = [event for event in capture.events("value") if event["kind"] == "major_faults"]
    in_reader = [e for e in majors if e["stack"] and e["stack"][0]["function"] == "from_disk"]
    assert len(in_reader) == int(capture.recording.stdout) > 0


def test_a_range_has_the_faults_within_it(capture):
    faults = capture.events("value")
    times = [e["time_ns"] for e in faults if e["stack"] and e["stack"][0]["function"] == "many"]
    start, end = (times[at] - capture.info["start_ns"] for at in (100, 1100))
    options = "--from", f"{start / 1e3:.3f}us", "--to", f"{end / 1e3:.3f}us"
    assert selves(capture.report("--view", "faults", *options))["many"] == 1000


@pytest.mark.host
def test_exports_weigh_by_the_unit(shared, capture):
    def export(name):
        result = shared.run("export", "--view", "faults", "-o", name, capture.path, status=0)
        return (shared.directory / name).read_bytes(), result.stderr

    total = capture.report("--view", "faults")["total"]
    stacks = list(pprof_stacks(export("out.pb.gz")[0]))
    assert sum(weight for names, weight in stacks if names[-1] == "many") == MANY
    (thread,) = json.loads(export("out.firefox.json")[0])["threads"]
    assert sum(thread["samples"]["weight"]) == total
    profile = json.loads(export("out.speedscope.json")[0])["profiles"][0]
    assert (profile["unit"], sum(profile["weights"])) == ("none", total)
    assert f"many\n{MANY:,} faults".encode() in export("out.svg")[0]
    assert "can weigh them only by time" in export("out.json")[1]


@pytest.mark.host
def test_diff_and_its_gate_count_faults(shared, capture):
    new = record(shared, "new", FEW, 2 * MANY)
    options = "diff", "--view", "faults", "--fail-above", "20", capture.path
    result = shared.run(*options, new.path, "--json", status=1)
    assert "many grew from 3,000 faults to 6,000 faults" in result.stderr
    rows = {row["function"]: row for row in json.loads(result.stdout)["functions"]}
    assert (rows["many"]["old_faults"], rows["many"]["new_faults"]) == (MANY, 2 * MANY)
    assert (rows["many"]["verdict"], rows["few"]["verdict"]) == ("grew", "noise")
    shared.run(*options, capture.path, status=0)


@pytest.mark.host
def test_the_gate_does_not_pass_a_capture_made_without_the_option(bpfprof, capture):
    new = bpfprof.record("--", workload("faults"), FEW, 2 * MANY)
    options = "diff", "--view", "faults", "--fail-above", "20"
    result = bpfprof.run(*options, capture.path, new.path, status=1)
    assert "cannot judge NEW: the capture has no page faults" in result.stderr


def test_without_the_option_the_view_says_how_to_get_it(bpfprof):
    capture = bpfprof.record("--", workload("faults"), 1, 1)
    assert not capture.events("value")
    result = bpfprof.run("report", "--view", "faults")
    assert "record with --memory" in result.stdout + result.stderr
