"""What a recording ends with answers the question that it was made for."""
import fcntl
import os
import re
import shutil
import unicodedata

import pytest

from harness import IN_GUEST, children_of, need, state_of, threads_of, wait_until, workload

pytestmark = pytest.mark.any_kernel

MS = 1_000_000


def still_waiting(bpfprof, process, *options):
    """The findings, which the summary, the report and the capture's notes must all have."""
    wait_until(lambda: all(state_of(tid) == "S" for tid in os.listdir(f"/proc/{process.pid}/task")))
    capture = bpfprof.record("-p", process.pid, "-d", "2s" if IN_GUEST else "600ms", *options)
    notes = [n for n in capture.info["notes"] if n.startswith("still waiting: ")]
    lines = [note.removeprefix("still waiting: ") for note in notes]
    assert [finding["text"] for finding in capture.info["findings"]] == lines
    for text in (capture.recording.stderr, capture.read("report")):
        assert all(text.count(f"\n{line}\n") == 1 for line in lines) and "no samples" not in text
    return lines


def test_a_deadlock_is_named_and_those_behind_it_are_counted(bpfprof):
    target = bpfprof.hold(workload("deadlock"), 1)
    tids = wait_until(lambda: len(tids := threads_of(target.pid)) == 4 and tids)
    teller, auditor = (f"{name} (tid {tids[name]})" for name in ("teller", "auditor"))
    assert still_waiting(bpfprof, target) == [
        f"{teller} for a mutex, held by {auditor}: a deadlock",
        f"{auditor} and 1 more for a mutex, held by {teller}: a deadlock",
        f"deadlock (tid {target.pid}) for data in a pipe, from {own_name()}",
    ]


def test_a_deadlock_is_stored_as_data(bpfprof):
    target = bpfprof.hold(workload("deadlock"), 1)
    tids = wait_until(lambda: len(tids := threads_of(target.pid)) == 4 and tids)
    wait_until(lambda: all(state_of(tid) == "S" for tid in tids.values()))
    capture = bpfprof.record("-p", target.pid, "-d", "600ms")
    teller, auditor, reader = capture.report()["summary"]["findings"]
    for finding, holder, waiters in (teller, "auditor", 1), (auditor, "teller", 2):
        assert finding["tid"] == tids[finding["thread"]] and finding["deadlock"]
        assert finding["holders"] == [{"tid": tids[holder], "name": holder}]
        word = open(f"/proc/{target.pid}/task/{finding['tid']}/syscall").read().split()[1]
        assert (finding["waiters"], finding["resource"]) == (waiters, dict(kind="mutex", name=word))
    assert reader["resource"] == dict(kind="pipe", name=os.readlink(f"/proc/{target.pid}/fd/0"))
    assert [holder["pid"] for holder in reader["holders"]] == [os.getpid()]
    assert not reader["deadlock"] and not capture.events("note")


def own_name():
    return f"{open('/proc/self/comm').read().strip()} (pid {os.getpid()})"


@pytest.mark.host
def test_every_thread_behind_a_mutex_is_counted(bpfprof):
    target = bpfprof.hold(workload("hung"), 300)
    assert " and 299 more for a mutex" in still_waiting(bpfprof, target)[0]


@pytest.mark.host
def test_a_mutex_that_is_only_held_is_no_deadlock(bpfprof):
    target = bpfprof.hold(workload("hung"), 1)
    stuck = wait_until(lambda: threads_of(target.pid).get("stuck"))
    assert still_waiting(bpfprof, target, "-t", stuck) == [
        f"stuck (tid {stuck}) for a mutex, held by hung (tid {target.pid})"
    ]


@pytest.mark.parametrize("call", ["flock", pytest.param("lockf", marks=pytest.mark.host)])
def test_the_holder_of_a_file_lock_is_named_but_not_one_who_only_has_the_file_open(
    bpfprof, directory, call
):
    with open(directory / "lock", "w") as held, open(directory / "lock") as merely_open:
        getattr(fcntl, call)(held, fcntl.LOCK_EX)
        bpfprof.spawn("sleep", 1000, stdin=merely_open)
        code = f"import fcntl; f = open('lock', 'w'); print(flush=True); fcntl.{call}(f, 2)"
        target = bpfprof.spawn("/usr/bin/python3", "-c", code)
        target.stdout.readline()
        assert still_waiting(bpfprof, target) == [
            f"python3 (tid {target.pid}) for a lock on {directory}/lock, held by {own_name()}"
        ]


@pytest.mark.host
def test_a_locks_holder_is_known_by_the_file_and_the_kind_of_lock(bpfprof, directory):
    def lock(call, name):
        code = (
            f"import fcntl; f = open('{name}', 'w'); fcntl.{call}(f, 2); print(flush=True); input()"
        )
        return bpfprof.spawn("/usr/bin/python3", "-c", code)

    lock("lockf", "lock").stdout.readline()
    os.link(directory / "lock", directory / "other name")
    holder = lock("flock", "other name")
    holder.stdout.readline()
    target = bpfprof.spawn(need("flock"), "lock", "true")
    wait_until(lambda: re.search(rf"-> FLOCK .* {target.pid} ", open("/proc/locks").read()))
    (line,) = still_waiting(bpfprof, target)
    assert line.endswith(f"/lock, held by python3 (pid {holder.pid})")


@pytest.mark.host
def test_the_reader_of_a_full_pipe_is_named(bpfprof):
    target = bpfprof.spawn("yes")
    reader = bpfprof.spawn("sleep", 1000, stdin=target.stdout)
    target.stdout.close()
    assert still_waiting(bpfprof, target) == [
        f"yes (tid {target.pid}) for room in a pipe, not read by sleep (pid {reader.pid})"
    ]


@pytest.mark.host
@pytest.mark.parametrize("user", ["bpfprof", "nobody"])
def test_an_attach_takes_the_descendants_that_exist(request, user):
    bpfprof = request.getfixturevalue(user)
    target = bpfprof.spawn(*bpfprof.prefix, "sh", "-c", "sh -c 'head -c1 <&3; :' 3<&0; :")
    (child,) = wait_until(lambda: children_of(target.pid))
    (grandchild,) = wait_until(lambda: children_of(child))
    rows = bpfprof.record("-p", target.pid, "-d", "100ms").report()["processes"]
    parents = {row["pid"]: row["parent_pid"] for row in rows}
    assert parents == {target.pid: 0, child: target.pid, grandchild: child}
    assert bpfprof.record("-p", target.pid, "--no-children", "-d", "50ms").info["processes"] == 1


@pytest.mark.host
def test_a_rare_stall_is_shown_with_its_cause_and_the_command_for_a_closer_look(bpfprof):
    capture = bpfprof.record("--", workload("stall"), 300, 50, 2)
    (stall,) = [row for row in capture.report()["stalls"] if row["kind"] == "lock"]
    assert (stall["thread"], stall["count"]) == ("worker", 2)
    assert stall["functions"][:2] == ["pthread_mutex_lock", "handle_request"]
    assert stall["max_ns"] >= 200 * MS and stall["total_ns"] >= 400 * MS <= 2 * stall["start_ns"]
    assert re.search(r"\n *STALL +AT .*\n.* (worker|flusher) ", capture.recording.stderr)
    text = capture.read("report", "--show", "stalls", "--thread", "worker")
    hint = re.search("longest: bpfprof (.*)", text)[1].split()
    assert str(capture.path) in hint
    closer = bpfprof.run(*hint, status=0).stdout
    assert "usleep ← flush_log" in closer
    inside = (stall["start_ns"] + 150 * MS) / 1e9
    assert "lock" in [row["kind"] for row in capture.report("--to", f"{inside:.3f}")["stalls"]]


@pytest.mark.host
def test_a_pause_between_clients_is_no_stall_though_requests_wait_more_often(bpfprof):
    server = """import select, time
for client in range(15):
    select.poll().poll(30)
    for query in range(3):
        time.sleep(0.0005)"""
    capture = bpfprof.record("--", "/usr/bin/python3", "-c", server)
    assert len(capture.events("switch_out", state="sleeping")) > 30
    assert "poll" not in [row["kind"] for row in capture.report()["stalls"]]


@pytest.mark.host
def test_a_server_of_many_processes_is_not_taken_for_a_build(bpfprof):
    server = bpfprof.spawn("sh", "-c", f"read go; {workload('stall')} 200 0 & wait")
    idle = [bpfprof.spawn("sleep", 1000).pid for _ in range(4)]
    recorder = bpfprof.start_recording("-p", ",".join(map(str, [server.pid, *idle])))
    bpfprof.wait(server, status=0, input="go\n")
    recorder.terminate()
    assert "STALL" in bpfprof.wait(recorder, status=0).stderr


@pytest.mark.host
def test_a_steady_loop_has_no_stall_of_its_own(bpfprof):
    capture = bpfprof.record("--", workload("stall"), 200, 0, 0)
    # A hypervisor's pause counts as running.
    kinds = {row["kind"] for row in capture.report()["stalls"]}
    assert kinds <= {"queued", "preempted", "running"}


@pytest.mark.host
def test_threads_say_who_started_them_and_what_they_run(bpfprof):
    rows = bpfprof.record("--", workload("stall"), 100, 0, 0).report()["threads"]
    threads = {row["thread"]: row for row in rows}
    main = threads.pop("flusher")
    assert (main["creator_tid"], main["first_function"]) == (0, None)
    assert {name: (t["creator_tid"], t["first_function"]) for name, t in threads.items()} == {
        "worker": (main["tid"], "worker"),
        "sleeper": (main["tid"], "sleeper"),
    }


@pytest.mark.host
def test_a_long_command_is_known_by_its_source_file_or_else_its_output(bpfprof):
    options = "-Ione/long/directory -Ianother/long/directory"
    lines = [f"{options} main.c -o main.o", f"{options} -o app", options, "-c short.c"]
    capture = bpfprof.record("-c", "; ".join(f"/bin/true {line}" for line in lines) + "; :")
    text = capture.read("report", "--show", "processes")
    shown = {"true … main.c …", "true … app", f"true {options}", "true -c short.c"}
    assert set(re.findall(r"  (true .*)", text)) == shown
    assert "CPU TIME" in capture.recording.stderr


@pytest.mark.host
def test_a_stripped_program_comes_with_the_way_to_get_names(bpfprof):
    stripped = bpfprof.copy("chain")
    assert "stripped" not in bpfprof.record("--", stripped, 150).recording.stderr
    bpfprof.wait(bpfprof.spawn(need("strip"), stripped), status=0)
    capture = bpfprof.record("--", stripped, 150)
    for text in (capture.recording.stderr, capture.read("report")):
        assert re.search(r"note: chain is stripped.*\n.*bpfprof symbolize", text)


@pytest.mark.host
def test_a_shortened_name_keeps_its_offset(bpfprof):
    program = shutil.move(bpfprof.copy("chain"), bpfprof.directory / ("long" * 20))
    bpfprof.wait(bpfprof.spawn(need("strip"), program), status=0)
    capture = bpfprof.record("--", program, 50)
    offset = capture.report()["functions"][0]["function"].partition("+")[2]
    assert f"…+{offset} " in capture.read("report", "--show", "functions")


@pytest.mark.host
def test_a_capture_without_waits_is_not_taken_for_one_without_stalls(bpfprof):
    capture = bpfprof.record("--cpu-only", "--", workload("chain"), 20)
    assert capture.read("report", "--show", "stalls,waits,latency").count("--cpu-only") == 3


@pytest.mark.host
def test_a_critical_path_without_wakers_says_so(nobody):
    nobody.record("-c", "sleep 0.01; sleep 0.01")
    assert "no wakers" in nobody.run("report", "--view", "critical", status=0).stderr


@pytest.mark.host
@pytest.mark.parametrize("command", ["report", "report --view wait", "diff bpfprof.data other"])
def test_nothing_is_wider_than_a_narrow_terminal(bpfprof, command):
    bpfprof.synthesize("other", samples=9000, stacks=50, seed=1, ended=1)
    bpfprof.synthesize(samples=3000, stacks=50, ended=1)
    text = bpfprof.run(*command.split(), env={"COLUMNS": "72"}, status=0).stdout
    assert max(text.splitlines(), key=len)[72:] == ""


@pytest.mark.host
def test_columns_line_up_beside_wide_names(bpfprof):
    def width(text):
        return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)

    capture = bpfprof.record("--", workload("threads"), "join", 50, "日本語の名", "plain")
    for text, next_cell in [
        (capture.recording.stderr, r"\d+%"),
        (capture.read("report", "--show", "threads"), "worker"),
    ]:
        rows = re.findall(rf"^.*(?:日本語の名|plain) +{next_cell}", text, re.M)
        assert len(rows) == 2 and width(rows[0]) == width(rows[1]), text
