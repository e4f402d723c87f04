"""Which tasks are recorded: threads, children, and the filters on them."""
import pytest

from harness import threads_of, weight, workload


def spinners(capture, function="worker"):
    """Until a worker has named itself, it has the name of the program."""
    return {stack.thread for stack in capture.stacks() if function in stack.frames} - {"threads"}


def test_attach_covers_every_thread_and_no_stranger(bpfprof):
    stranger = bpfprof.spawn(workload("chain"), 60000)
    target = bpfprof.hold(workload("threads"), "join", 100, "a", "b", "c")
    capture = bpfprof.attach(target)
    assert stranger.poll() is None
    assert spinners(capture) == {"a", "b", "c"}
    assert {event["pid"] for event in capture.all_events if "pid" in event} == {target.pid}
    assert (capture.info["processes"], capture.info["threads"]) == (1, 4)


def test_threads_created_after_the_attach_are_followed_from_their_first_switch(bpfprof):
    target = bpfprof.hold(workload("threads"), "late", 50, "a", "b")
    capture = bpfprof.attach(target)
    created = capture.events("begin", reason="created")
    assert spinners(capture) == {"a", "b"} and len(created) == 2
    for begin in created:
        own = [event["type"] for event in capture.all_events if event.get("tid") == begin["tid"]]
        assert begin["creator"]["tid"] == target.pid and own[:2] == ["begin", "switch_in"]


@pytest.mark.parametrize("with_pid", [True, False])
def test_only_threads_chosen_by_id(bpfprof, with_pid):
    target = bpfprof.hold(workload("threads"), "join", 100, "a", "b", "c")
    tids = threads_of(target.pid)
    pid_option = ["-p", target.pid] if with_pid else []
    capture = bpfprof.release(
        target, bpfprof.start_recording(*pid_option, "-t", f"{tids['a']},{tids['c']}")
    )
    assert spinners(capture) == {"a", "c"}
    assert {event["tid"] for event in capture.all_events if "tid" in event} == {
        tids["a"],
        tids["c"],
    }


def test_only_threads_whose_name_matches(bpfprof):
    names = ["io-1", "io-2", "io-x", "net", "other"]
    capture = bpfprof.record(
        "--thread", "io-[0-9]", "--thread=n*", "--", workload("threads"), "join", 60, *names
    )
    assert {event["thread"] for event in capture.events("sample")} == {"io-1", "io-2", "net"}


@pytest.mark.parametrize(
    "glob, seen, unseen", [("renamed", "after_rename", None), ("first", "worker", "after_rename")]
)
def test_a_rename_moves_a_thread_into_or_out_of_the_filter(bpfprof, glob, seen, unseen):
    capture = bpfprof.record("--thread", glob, "--", workload("threads"), "rename", 100, "first")
    spinning = [stack for stack in capture.stacks() if "prctl" not in stack.frames]
    assert {stack.thread for stack in spinning} == {glob}
    # One sample may fall just before the call that renames the thread.
    assert spinners(capture, seen) and weight(s for s in spinning if unseen in s.frames) <= 1


def test_a_filter_that_matches_nothing_says_so(bpfprof):
    capture = bpfprof.record("-q", "--thread", "absent", "--", workload("chain"), 20)
    assert "no thread's name matched --thread" in capture.recording.stderr


def test_children_are_followed_through_fork_and_exec(bpfprof):
    capture = bpfprof.record("--", "sh", "-c", f"sh -c '{workload('chain')} 100; true'; true")
    capture.assert_whole_through("main", "outer", "middle", "leaf")
    assert capture.info["processes"] == 3
    assert capture.events("exec", thread="chain")[0]["command"] == f"{workload('chain')} 100"


def test_no_children_keeps_threads_but_not_processes(bpfprof):
    script = f"{workload('chain')} 100; exec {workload('threads')} join 50 a"
    capture = bpfprof.record("--no-children", "--", "sh", "-c", script)
    assert spinners(capture) == {"a"} and not spinners(capture, "leaf")
    assert capture.info["processes"] == 1


def test_the_recording_outlasts_a_main_thread_that_exits(bpfprof):
    capture = bpfprof.record("--", workload("threads"), "main-exits", 150, "a")
    assert spinners(capture) == {"a"} and capture.whole_share > 0.97


def test_attach_to_a_process_whose_main_thread_is_dead(bpfprof):
    capture = bpfprof.attach(bpfprof.hold(workload("threads"), "main-exits", 150, "a"))
    assert spinners(capture) == {"a"} and capture.whole_share > 0.97


def test_a_thread_that_calls_exec_is_followed_into_the_new_image(bpfprof):
    capture = bpfprof.record(
        "--", workload("threads"), "exec", 100, "a", env={"EXEC": workload("chain")}
    )
    capture.assert_whole_through("main", "outer", "middle", "leaf")
    (executed,) = capture.events("exec")
    assert executed["tid"] == executed["pid"]
    assert executed["thread_id"] == capture.events("begin", reason="created")[0]["thread_id"]


def test_children_left_running_are_mentioned(bpfprof):
    recorder = bpfprof.start("--", "sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &")
    assert recorder.wait(timeout=60) == 0
    assert "1 process that it started was still running" in bpfprof.wait(recorder).stderr
