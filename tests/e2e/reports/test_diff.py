"""What diff flags, and what it leaves alone."""
import json
import re

import pytest

from harness import compile_workload, workload

pytestmark = pytest.mark.host

# The machine may be anything but quiet. scripts/bench tries a tenth on real runs.
NOISY = ["--noise", 20]


def record(bpfprof, path, program, *costs):
    bpfprof.run("-F", 4999, "-o", path, "--", program, "costs", *costs, status=0)


def changed(bpfprof, *arguments):
    diff = json.loads(bpfprof.run("diff", "--json", *arguments, status=0).stdout)
    return {
        row.get("function") or row["site"]: row["verdict"]
        for row in diff["with_callees"] + diff["waits"]
        if row["verdict"] != "noise"
    }


def gate(bpfprof, old, new, percent, status):
    return bpfprof.run("diff", old, new, *NOISY, "--fail-above", percent, status=status)


def test_a_regression_is_flagged_across_a_rebuild_and_a_rerun_is_not(bpfprof, directory):
    rebuilt = compile_workload(
        "scenes", directory / "rebuilt", "-O2", "-pthread", "-fno-pie", "-no-pie"
    )
    record(bpfprof, "old", workload("scenes"), 200, 200, 0)
    record(bpfprof, "same", workload("scenes"), 200, 200, 0)
    record(bpfprof, "slower", rebuilt, 200, 400, 0)
    record(bpfprof, "moved", workload("scenes"), 50, 350, 0)
    assert "no function or wait changed" in gate(bpfprof, "old", "same", 1, status=0).stdout
    verdicts = changed(bpfprof, "old", "slower", *NOISY)
    assert verdicts["growing"] == "grew" and "steady" not in verdicts
    assert "growing grew from" in gate(bpfprof, "old", "slower", 50, status=1).stderr
    gate(bpfprof, "old", "slower", "200%", status=0)
    assert re.search(r"shrank +growing", gate(bpfprof, "slower", "old", 5, status=0).stdout)
    # Time that only moved is shown, but is no regression.
    assert re.search(r"grew +growing", gate(bpfprof, "old", "moved", 10, status=0).stdout)


def test_a_longer_sleep_is_flagged(bpfprof):
    record(bpfprof, "old", workload("scenes"), 10, 10, 200)
    record(bpfprof, "new", workload("scenes"), 10, 10, 400)
    assert changed(bpfprof, "old", "new")["usleep ← nap ← main"] == "grew"


def test_a_tenth_more_is_flagged_and_a_fiftieth_is_noise(bpfprof):
    for name, samples in [("old", 20000), ("same", 20400), ("slower", 22000)]:
        bpfprof.synthesize(name, samples=samples, switches=0, stacks=100, ended=1)
    assert changed(bpfprof, "old", "same") == {}
    assert changed(bpfprof, "old", "slower")["main"] == "grew"
    bpfprof.run("diff", "old", "slower", "--fail-above", 5, status=1)


def test_stretches_of_different_lengths_are_compared_by_rate(bpfprof):
    bpfprof.synthesize("short", samples=20000, switches=0, stacks=100)
    bpfprof.synthesize("long", samples=60000, switches=0, stacks=100)
    assert changed(bpfprof, "short", "long") == {}
    assert "scaled by 0.333" in bpfprof.run("diff", "short", "long", status=0).stdout


def test_mistakes_are_named(bpfprof):
    bpfprof.synthesize("one")
    assert "needs two captures" in bpfprof.run("diff", "one", status=2).stderr
    assert "two: No such file" in bpfprof.run("diff", "one", "two", status=1).stderr
    assert (
        "not a percentage"
        in bpfprof.run("diff", "one", "one", "--fail-above", "lots", status=2).stderr
    )


def test_the_gate_fails_when_it_has_nothing_whole_to_judge(bpfprof, directory):
    whole = bpfprof.synthesize("whole").path.read_bytes()
    (directory / "cut").write_bytes(whole[:-10])
    assert "NEW, which is unfinished" in gate(bpfprof, "whole", "cut", 5, status=1).stderr
    empty = bpfprof.run("diff", "whole", "whole", "--view", "zones", "--fail-above", 5, status=1)
    assert "nothing to judge" in empty.stderr


def test_one_long_wait_for_another_process_is_flagged(bpfprof):
    for path, seconds in [("old", 0.1), ("new", 0.9)]:
        bpfprof.run("-o", path, "-c", f"sleep {seconds} | cat", status=0)
    waits = json.loads(bpfprof.run("diff", "--json", "old", "new", status=0).stdout)["waits"]
    assert [wait["verdict"] for wait in waits if wait["kind"] == "sleep"] == ["grew"]
    gate(bpfprof, "old", "new", 5, status=1)
