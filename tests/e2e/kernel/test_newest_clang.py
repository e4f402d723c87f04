"""Each clang shapes BPF code in its own way, and the verifier must accept the newest one's too."""
import os

import pytest

from harness import IN_GUEST, ROOT, workload

PROGRAM = workload("bpfprof_by_newest_clang")

# Only the guests of this machine's own architecture get it.
pytestmark = [pytest.mark.optional] if IN_GUEST else []

USES_THE_OTHER_ROUTINES = """
global seen
probe process(@1).function("main"), process(@1).function("main").return, timer.profile {
    println(uaddr())
}
probe process(@2).mark("*") { println($$name) }
probe process.begin, process.end {
    text = sprintf("%-8s %5d %#x %c", execname(), pid(), strtol("ff", 16), 65)
    if (text =~ "^(ch.*n) " && isinstr(text, "0xff") && text < "z")
        seen[matched(1), text_str(substr(text, 0, 2)), tokenize(text, " "), backtrace()] <<< 1
    println(task_execname(pid2task(ppid())), cmdline_arg(0), str_replace(text, "A", "B"))
}
"""


@pytest.fixture
def newest(bpfprof):
    if not os.path.exists(PROGRAM):
        pytest.skip("NOT TESTED: run make newest-clang")
    bpfprof.program = PROGRAM
    return bpfprof


def test_its_recorder_walks_whole_stacks_and_sees_sleepers(newest):
    capture = newest.attach(newest.hold(workload("chain"), 300))
    assert capture.info["has_kernel_time"], "it fell back to recording without BPF"
    assert capture.whole_share > 0.9 and capture.stacks_in("main", "--view", "wait")


def test_its_script_routines_pass_the_verifier(newest):
    examples = ROOT / "docs" / "examples"
    for name in ("lock-waits", "bytes-by-file", "runqueue-latency"):
        newest.run("run", "--check", examples / f"{name}.stp", status=0)
    programs = [workload("chain"), workload("calls")]
    newest.run("--check", "-e", USES_THE_OTHER_ROUTINES, *programs, status=0)
