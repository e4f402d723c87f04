"""With capabilities in place of root, with no privilege at all, and what `check` says of each."""
import os
import re
import resource
from pathlib import Path

import pytest

from harness import threads_of, wait_until, workload

pytestmark = pytest.mark.any_kernel

CHAIN = ("main", "outer", "middle", "leaf")
NEEDED = ("bpf", "perfmon", "sys_ptrace")


def as_nobody(nobody, *command):
    return [*nobody.prefix, "env", *command]


def kernel_names_are_public():
    return all(
        int(Path(f"/proc/sys/kernel/{name}").read_text()) <= most
        for name, most in [("kptr_restrict", 0), ("perf_event_paranoid", 1)]
    )


def test_check_passes_as_root_and_records_nothing(bpfprof, directory):
    report = bpfprof.run("check", status=0).stdout
    assert "MISSING" not in report and "can record everything" in report
    assert re.search(r"^info +hardware counters ", report, re.M)
    bpfprof.run("check", "--", "touch", "ran", status=0)
    assert not os.listdir(directory)


def test_check_names_what_an_ordinary_user_lacks(nobody):
    report = nobody.run("check", status=0).stdout
    assert re.search(
        r"MISSING +privilege +BPF needs CAP_BPF and CAP_PERFMON\n +run bpfprof with sudo", report
    )
    assert all(
        f"CAP_{name} would add" in report
        for name in ["SYSLOG", "CHECKPOINT_RESTORE", "DAC_READ_SEARCH"]
    )
    assert re.search(r"^ok +fallback", report, re.M)


def test_check_fails_when_nothing_can_be_recorded(bpfprof):
    report = bpfprof.run("check", under=[workload("deny"), "bpf,perf_event_open"], status=1).stdout
    assert (
        "seccomp filter seems to forbid perf_event_open()" in report
        and "cannot record here" in report
    )


def test_three_capabilities_do_for_root(nobody):
    target = nobody.hold(nobody.copy("chain"), 200)
    nobody.become_nobody(*NEEDED)
    capture = nobody.attach(target)
    capture.assert_whole_through(*CHAIN)
    assert capture.info["stacks_walked_in_kernel"] and capture.events("asleep") + capture.events(
        "switch_out"
    )
    if not kernel_names_are_public():
        assert "user space only: kernel names need CAP_SYSLOG" in capture.recording.stderr
        assert not any(
            frame.endswith("_[k]") for stack in capture.stacks() for frame in stack.frames
        )


def test_without_kernel_names_wakers_are_still_told_from_interrupts(nobody):
    nobody.become_nobody(*NEEDED)
    script = f"{nobody.copy('chain')} 60000 & {nobody.copy('handoff')} pipe 20; kill $!; wait"
    capture = nobody.record("--", "taskset", "-c", "0", "sh", "-c", script)
    wakers = [
        (e["waker"] or {}).get("thread")
        for e in capture.events("wake")
        if e["thread"] in ("producer", "consumer")
    ]
    assert wakers.count("producer") >= 20 and wakers.count(None) >= 15 and "chain" not in wakers


def test_cap_syslog_adds_kernel_frames(nobody):
    nobody.become_nobody(*NEEDED, "syslog")
    capture = nobody.record("--", "sleep", "0.05")
    assert (
        capture.stacks_in("do_nanosleep_[k]", "--view", "wait")
        and "user space only" not in capture.recording.stderr
    )


@pytest.mark.parametrize(
    "extra, named", [((), False), (("checkpoint_restore", "dac_read_search"), True)]
)
def test_a_deleted_library_needs_cap_checkpoint_restore(nobody, extra, named):
    library = nobody.copy("alpha.so")
    target = nobody.spawn(nobody.copy("plugin_host"), 600000, library)
    wait_until(lambda: "turn-1" in threads_of(target.pid))
    os.unlink(library)
    nobody.become_nobody(*NEEDED, *extra)
    capture = nobody.record("-p", target.pid, "-d", "300ms")
    assert any("alpha_work" in stack.frames for stack in capture.stacks()) == named
    assert ("CAP_CHECKPOINT_RESTORE" in capture.recording.stderr) != named


def test_an_ordinary_user_gets_whole_stacks_and_one_line_on_what_is_missing(nobody):
    capture = nobody.record("-q", "-c", f"{nobody.copy('chain')} 200; true")
    capture.assert_whole_through(*CHAIN)
    assert re.fullmatch(
        r"bpfprof: warning: recording without kernel time, .*; run bpfprof with sudo\n",
        capture.recording.stderr,
    )
    assert not capture.info["has_kernel_time"]
    assert capture.info["processes"] == 2 and not capture.info["stacks_walked_in_kernel"]


def test_an_ordinary_user_attaches_to_old_and_new_threads(nobody):
    for ending in ["join", "late", "main-exits"]:
        target = nobody.hold(*as_nobody(nobody, nobody.copy("threads"), ending, 100, "a", "b"))
        capture = nobody.attach(target)
        assert {stack.thread for stack in capture.stacks_in("worker") if not stack.cut} - {
            "threads"
        } == {"a", "b"}
        assert capture.info["threads"] == 3 and capture.events("switch_out")


def test_an_ordinary_user_has_the_same_filters(nobody):
    script = f"{nobody.copy('chain')} 50; exec {nobody.copy('threads')} join 100 a b"
    capture = nobody.record("--no-children", "--thread", "[ac]*", "--", "sh", "-c", script)
    assert {stack.thread for stack in capture.stacks()} == {"a"}
    assert "still running" not in capture.recording.stderr


def test_an_ordinary_user_follows_a_thread_through_exec(nobody):
    capture = nobody.record(
        "--", nobody.copy("threads"), "exec", 100, "a", env={"EXEC": nobody.copy("chain")}
    )
    capture.assert_whole_through(*CHAIN)


def test_without_privilege_a_stack_deeper_than_the_copy_is_marked(nobody):
    capture = nobody.record("--", nobody.copy("recursion"), 400, 1024, 200)
    assert all(
        stack.cut and stack.frames.count("descend_1k") > 40 for stack in capture.stacks_in("bottom")
    )
    assert capture.info["stacks"]["samples"]["not_copied"]


def test_without_privilege_too_many_threads_name_the_limit(nobody):
    target = nobody.hold(*as_nobody(nobody, nobody.copy("hung"), 300))
    result = nobody.run(
        "-p",
        target.pid,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert "each thread needs one for each CPU" in result.stderr and "ulimit -n" in result.stderr


def test_a_low_soft_limit_on_descriptors_is_raised(nobody):
    target = nobody.hold(*as_nobody(nobody, nobody.copy("hung"), 40))
    limits = (32, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    capture = nobody.record(
        "-p",
        target.pid,
        "-d",
        "10ms",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
    )
    assert capture.info["threads"] == 41


def test_a_start_failure_that_no_check_predicts_is_reported(bpfprof, directory):
    result = bpfprof.run(
        "--",
        "touch",
        "ran",
        status=125,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)),
    )
    assert "out of descriptors at the limit of 20" in result.stderr and not os.listdir(directory)


def test_without_privilege_a_program_that_may_not_be_recorded_is_named_as_the_cause(nobody):
    program = nobody.copy("chain")
    os.chmod(program, 0o711)
    assert "only root may record" in nobody.record("--", program, 50).recording.stderr


def test_another_users_process_is_refused_with_the_fix(nobody):
    result = nobody.run("-p", nobody.hold(workload("chain")).pid, status=1)
    assert "no permission" in result.stderr and "sudo" in result.stderr


def test_where_seccomp_forbids_bpf_the_fallback_says_so(bpfprof):
    capture = bpfprof.record("--", workload("chain"), 100, under=[workload("deny"), "bpf"])
    capture.assert_whole_through(*CHAIN)
    assert "a seccomp filter seems to forbid bpf()" in capture.recording.stderr


def test_without_btf_the_fallback_says_so(bpfprof):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    capture = bpfprof.record("--", workload("chain"), 100, under=hidden)
    capture.assert_whole_through(*CHAIN)
    assert "CONFIG_DEBUG_INFO_BTF" in capture.recording.stderr
