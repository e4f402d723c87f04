"""process.begin and related probes, and what a target means to a script."""
import collections
import os
import shutil
from pathlib import Path

import pytest

from harness import children_of, need, threads_of, wait_until, workload
from scripting import refusal, run_script, start_script, stop, watch_to_the_end

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

Event = collections.namedtuple("Event", "kind pid tid name")
ATTACHES = int(os.environ.get("BPFPROF_TEST_ATTACHES", "3"))


def lifecycle(process="process"):
    return " ".join(
        f'probe {process}.{kind} {{ printf("{kind} %d %d %s\\n", pid(), tid(), execname()) }}'
        for kind in ("begin", "end", "thread.begin", "thread.end")
    )


def events_in(lines):
    return [Event(kind, int(pid), int(tid), name) for kind, pid, tid, name in map(str.split, lines)]


def kinds(events):
    return collections.Counter(event.kind for event in events)


def assert_paired(events):
    alive = set()
    for event in events:
        assert (event.tid in alive) == event.kind.endswith("end"), event
        alive ^= {event.tid}
    assert not alive


WHOLE_LIFE = {"begin": 1, "thread.begin": 2, "thread.end": 2, "end": 1}


def test_a_command_begins_once_and_each_thread_in_its_own_context(bpfprof):
    command = f"{workload('threads')} join 0 a b"
    events = events_in(run_script(bpfprof, lifecycle(), "-c", command))
    assert kinds(events) == WHOLE_LIFE
    assert_paired(events)
    assert events[0] == ("begin", events[0].pid, events[0].pid, "threads")
    assert all((event.pid != event.tid) == ("thread" in event.kind) for event in events)
    assert {event.name for event in events if event.kind == "thread.end"} == {"a", "b"}


@pytest.mark.host
@pytest.mark.parametrize("way", ["-x", "process(PID)", "process(TID)"])
def test_every_way_to_name_a_process_sees_all_its_threads(bpfprof, way):
    target = bpfprof.hold(workload("threads"), "join", 0, "a", "b")
    threads = threads_of(target.pid)
    if way == "-x":
        lines = watch_to_the_end(bpfprof, target, lifecycle(), "-x", target.pid)
    else:
        named = target.pid if "PID" in way else threads["a"]
        lines = watch_to_the_end(bpfprof, target, lifecycle(f"process({named})"))
    events = events_in(lines)
    assert kinds(events) == WHOLE_LIFE
    assert_paired(events)
    assert {event.name: event.tid for event in events if "begin" in event.kind} == threads
    assert {event.pid for event in events} == {target.pid}


@pytest.mark.host
def test_threads_that_start_later_begin_too(bpfprof):
    target = bpfprof.hold(workload("threads"), "late", 0, "a", "b")
    events = events_in(watch_to_the_end(bpfprof, target, lifecycle(f"process({target.pid})")))
    assert kinds(events) == WHOLE_LIFE


@pytest.mark.host
def test_a_thread_id_narrows_to_that_thread(bpfprof):
    target = bpfprof.hold(workload("threads"), "join", 0, "a", "b")
    chosen = threads_of(target.pid)["b"]
    events = events_in(watch_to_the_end(bpfprof, target, lifecycle(), "-t", chosen))
    assert [(event.kind, event.tid) for event in events] == [
        ("thread.begin", chosen),
        ("thread.end", chosen),
    ]


@pytest.mark.host
@pytest.mark.parametrize(
    "process, options, processes",
    [("process", [], 2), ("process", ["--no-children"], 1), ("process(PID)", [], 1)],
)
def test_children_belong_to_the_target_but_not_to_a_process_id(
    bpfprof, process, options, processes
):
    target = bpfprof.hold(workload("calls"), 0, "child")
    script = lifecycle(process.replace("PID", str(target.pid)))
    events = events_in(watch_to_the_end(bpfprof, target, script, "-x", target.pid, *options))
    assert kinds(events) == {"begin": processes, "end": processes}


def test_an_exec_ends_one_image_and_begins_another(bpfprof):
    command = f"{workload('threads')} exec 0 a"
    lines = run_script(bpfprof, lifecycle(), "-c", command, env={"EXEC": workload("chain")})
    events = events_in(lines)
    assert_paired(events)
    assert [(event.kind, event.name) for event in events] == [
        ("begin", "threads"),
        ("thread.begin", "threads"),
        ("thread.end", "threads"),
        ("end", "a"),
        ("begin", "chain"),
        ("end", "chain"),
    ]


@pytest.mark.host
def test_a_process_ends_with_its_last_thread(bpfprof):
    command = f"{workload('threads')} main-exits 0 a"
    events = events_in(run_script(bpfprof, lifecycle(), "-c", command))
    assert_paired(events)
    assert kinds(events) == WHOLE_LIFE
    assert [event.kind for event in events if event.tid == event.pid] == ["begin", "thread.end"]


def test_a_path_means_the_file_and_not_the_name(bpfprof, directory):
    (directory / "other").mkdir()
    namesake = shutil.copy(workload("chain"), directory / "other")
    (directory / "link").symlink_to(bpfprof.copy("chain"))
    lines = run_script(bpfprof, lifecycle('process("./chain")'), "-c", f"{namesake}; ./link; true")
    assert [(event.kind, event.name) for event in events_in(lines)] == [
        ("begin", "link"),
        ("end", "link"),
    ]


@pytest.mark.host
@pytest.mark.parametrize("attempt", range(ATTACHES))
def test_begins_and_ends_pair_up_under_churn(bpfprof, attempt):
    target = bpfprof.hold(workload("churn"))
    script = """
        global alive, begins, ends, faults
        probe process.begin, process.thread.begin { begins++; if (alive[tid()]++) faults++ }
        probe process.end, process.thread.end {
            ends++
            if (!(tid() in alive)) faults++
            delete alive[tid()]
        }
        probe end { println(begins, " ", ends, " ", faults) }
    """
    lines = watch_to_the_end(bpfprof, target, script, "-x", target.pid)
    begins, ends, faults = map(int, lines[0].split())
    assert begins == ends >= 5 and not faults


@pytest.mark.host
def test_ids_are_the_namespaces_and_a_reused_one_is_not_traced(bpfprof, directory):
    (directory / "life.stp").write_text('probe begin { println("ready") }' + lifecycle())
    inside = f"""
        mkfifo output
        sleep 100 & first=$!
        until [ "$(cat /proc/$first/comm)" = sleep ]; do :; done
        {bpfprof.program} life.stp -x $first >output & script=$!
        exec <output
        read ready
        kill $first; wait $first
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
        {workload("chain")} & second=$!
        wait $second
        kill $script
        echo $first $second
        cat
    """
    process = bpfprof.spawn(
        need("unshare"), "-pf", "--kill-child", "--mount-proc", "sh", "-c", inside
    )
    ids, *lines = bpfprof.wait(process, status=0).stdout.splitlines()
    first, second = map(int, ids.split())
    assert first == second < 10
    assert events_in(lines) == [("begin", first, first, "sleep"), ("end", first, first, "sleep")]


def test_ids_in_a_container_are_shown_as_the_caller_sees_them(bpfprof):
    outer = bpfprof.hold(need("unshare"), "-pf", "--kill-child", workload("calls"), 1)
    (pid,) = children_of(outer.pid)
    script = f"""
        probe process.syscall("lseek") {{ println(pid(), " ", tid(), " ", target()) }}
        probe begin {{ println(task_execname(pid2task({pid})), " ", pid2task(0x3fffff + 1)) }}
    """
    assert watch_to_the_end(bpfprof, outer, script, "-x", pid) == ["calls 0", f"{pid} {pid} {pid}"]


@pytest.mark.host
def test_the_target_set_holds_descendants_while_they_live(bpfprof):
    script = """
        global child
        probe process.begin {
            child = pid(); println(target_set_pid(pid()), target_set_pid(stp_pid()))
        }
        probe begin { println(target_set_pid(target())) }
        probe end { println(target_set_pid(child)) }
    """
    assert run_script(bpfprof, script, "-c", f"{workload('calls')} 0 child") == [
        "1",
        "10",
        "10",
        "0",
    ]


@pytest.mark.host
def test_attaching_outlives_its_process(bpfprof):
    target = bpfprof.hold(workload("chain"))
    script = (
        "global gone; probe process.end { gone = 1 } probe timer.ms(10) { if (gone++ > 5) exit() }"
    )
    process = start_script(bpfprof, script.replace("gone++", "gone && gone++"), "-x", target.pid)
    bpfprof.wait(target, status=0, input="x")
    bpfprof.wait(process, status=0)


@pytest.mark.host
def test_a_process_that_is_not_there_is_named(bpfprof):
    unused = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert "no such process" in refusal(bpfprof, f"probe process({unused}).begin {{ exit() }}")
    assert 'no program "nowhere"' in refusal(bpfprof, 'probe process("nowhere").end { exit() }')


@pytest.mark.guest
def test_without_a_target_every_process_begins_but_no_kernel_thread(bpfprof):
    process = start_script(bpfprof, lifecycle())
    late = bpfprof.spawn(workload("chain"))
    wait_until(lambda: late.poll() is not None)
    events = events_in(stop(bpfprof, process))
    begun = [event.pid for event in events if event.kind == "begin"]
    assert begun.count(1) == begun.count(os.getpid()) == 1 and 2 not in begun
    assert [event.kind for event in events if event.name == "chain"] == ["begin", "end"]


def test_an_attach_takes_the_descendants_that_exist(bpfprof):
    target = bpfprof.hold("sh", "-c", f"{workload('calls')} 2; :")
    (child,) = children_of(target.pid)
    script = f"""global begun, entered
        probe process.begin {{ begun[pid()]++ }}
        probe process("{workload('calls')}").function("right") {{ entered[pid()]++ }}
        probe end {{ println(begun[{child}], " ", entered[{child}]) }}"""
    assert watch_to_the_end(bpfprof, target, script, "-x", target.pid) == ["1 2"]
