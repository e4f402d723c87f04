"""A launched command runs as it would without bpfprof, and is never left behind."""
import os
import random
import resource
import signal
import stat
import time

import pytest

from harness import (
    IN_GUEST,
    NOBODY,
    children_of,
    is_alive,
    state_of,
    threads_of,
    wait_until,
    workload,
)

FORWARDED = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]
UNDER_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@pytest.mark.parametrize(
    "script, status", [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 128 + 11)]
)
def test_the_exit_status_is_the_commands(bpfprof, script, status):
    assert bpfprof.record("--", "sh", "-c", script, status=status).info["ending"] == "command_ended"


@pytest.mark.parametrize(
    "program, status, message",
    [
        ("no-such-command", 127, "command not found"),
        ("local-script", 127, "write ./local-script"),
        ("./local-script", 127, "interpreter was not found"),
        ("./data", 126, "chmod +x"),
    ],
)
def test_a_command_that_cannot_run(bpfprof, directory, program, status, message):
    (directory / "data").write_text("")
    (directory / "local-script").write_text("#!/no/such/interpreter\n")
    (directory / "local-script").chmod(0o755)
    result = bpfprof.run("--", program, status=status)
    assert message in result.stderr and result.stderr.count("bpfprof:") == 1
    assert not (directory / "bpfprof.data").exists()


@pytest.mark.parametrize(
    "command, output, first_program",
    [
        (
            """printf '[%s]' 'a  b' "c \\" d" e\\ f '' '$HOME|*'""",
            '[a  b][c " d][e f][][$HOME|*]',
            "printf",
        ),
        ("echo one | tr a-z A-Z", "ONE\n", "sh"),
        ('echo "$((1 + 2))"', "3\n", "sh"),
        ("WORD=set printenv WORD", "set\n", "sh"),
    ],
)
def test_a_shell_is_used_only_where_the_command_needs_one(bpfprof, command, output, first_program):
    capture = bpfprof.record("-c", command)
    assert capture.recording.stdout == output
    assert capture.events("begin")[0]["thread"] == first_program


def test_standard_input_belongs_to_the_command(bpfprof):
    assert bpfprof.run("--", "cat", input="through\n", status=0).stdout == "through\n"


def test_bpfprofs_own_image_is_never_recorded_as_the_commands(bpfprof):
    capture = bpfprof.record("-F", 9999, "--", workload("chain"), 20)
    assert capture.events("begin")[0]["reason"] == "launched"
    assert {event["thread"] for event in capture.all_events if "thread" in event} == {"chain"}
    assert bpfprof.program not in [module["path"] for module in capture.info["modules"]]


def test_the_command_inherits_exactly_what_bpfprof_did(bpfprof):
    def unusual_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
        os.close(0)

    for command in [
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
        ["grep", "^Sig[BIC]", "/proc/self/status"],
    ]:
        alone = bpfprof.wait(bpfprof.spawn(*command, preexec_fn=unusual_state), status=0)
        assert (
            bpfprof.run("--", *command, preexec_fn=unusual_state, status=0).stdout == alone.stdout
        )


def test_under_sudo_the_command_and_the_capture_are_the_users(bpfprof):
    capture = bpfprof.record(
        "-c", f"id -u; id -G; echo $USER; {bpfprof.copy('chain')} 100", env=UNDER_SUDO
    )
    assert capture.recording.stdout.split() == [str(NOBODY), str(NOBODY), "nobody"]
    status = capture.path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (NOBODY, NOBODY, 0o600)
    capture.assert_whole_through("main", "outer", "middle", "leaf")


def test_keep_root(bpfprof):
    assert bpfprof.run("--keep-root", "--", "id", "-u", env=UNDER_SUDO, status=0).stdout == "0\n"


@pytest.mark.parametrize("number", FORWARDED, ids=lambda number: number.name)
def test_a_signal_is_forwarded_once_and_the_capture_is_complete(bpfprof, number):
    recorder = bpfprof.start("--", workload("count_signal"), int(number))
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(number)
    assert bpfprof.wait(recorder, status=7).stdout == "got 1\n"
    assert bpfprof.capture().info["ending"] == "command_ended"


def test_a_signal_reaches_every_part_of_a_pipeline(bpfprof):
    recorder = bpfprof.start(
        "-c", f"{workload('count_signal')} {int(signal.SIGUSR1)} | {{ head -1; sleep 600; }}"
    )
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: "sleep" in bpfprof.run("dump").stdout.partition('"command":"sleep 600"')[1])
    recorder.terminate()
    # Any part that survived would hold the pipes open, and this would time out.
    bpfprof.wait(recorder, status=128 + signal.SIGTERM)


def test_the_time_limit_ends_the_command_with_sigterm_and_status_0(bpfprof):
    capture = bpfprof.record("-d", "1500ms", "--", workload("count_signal"), int(signal.SIGTERM))
    assert capture.recording.stdout == "ready\ngot 1\n"
    assert capture.info["wait_status"] is None
    assert capture.info["ending"] == "duration" and capture.info["wall_ns"] >= 1.5e9


def test_a_command_that_ignores_sigterm_is_killed_after_two_seconds(bpfprof):
    started = time.monotonic()
    capture = bpfprof.record(
        "-d",
        "100ms",
        "--",
        "sleep",
        600,
        preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN),
    )
    assert time.monotonic() - started >= 2 and not is_alive(capture.events("begin")[0]["pid"])


def start_and_freeze_before_the_release(bpfprof, *command):
    """Returns the stopped recorder and its child, which has not called exec yet."""
    while True:
        recorder = bpfprof.start("--", *command)
        while not (children := children_of(recorder.pid)) and is_alive(recorder.pid):
            continue
        os.kill(recorder.pid, signal.SIGSTOP)
        wait_until(lambda: state_of(recorder.pid) in "TZ")
        # The recorder's thread starts before the last look at pending signals.
        alone = len(os.listdir(f"/proc/{recorder.pid}/task")) == 1
        if alone and children and state_of(children[0]) == "S":
            if os.path.samefile(f"/proc/{children[0]}/exe", bpfprof.program):
                return recorder, children[0]
        recorder.send_signal(signal.SIGCONT)
        bpfprof.wait(recorder)
        for path in bpfprof.directory.iterdir():
            path.unlink()


def test_a_signal_to_the_held_child_reaches_it(bpfprof, directory):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    os.kill(child, signal.SIGTERM)
    wait_until(lambda: not is_alive(child))
    recorder.send_signal(signal.SIGCONT)
    assert (
        "SIGTERM before it could start"
        in bpfprof.wait(recorder, status=128 + signal.SIGTERM).stderr
    )
    assert state_of(child) is None and not os.listdir(directory)


@pytest.mark.parametrize(
    "receiver, number, status", [("child", signal.SIGCONT, 0), ("recorder", signal.SIGTERM, 143)]
)
def test_a_stop_of_the_held_child_hangs_nothing(bpfprof, directory, receiver, number, status):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: state_of(child) == "T")
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: "bpfprof-drain" in threads_of(recorder.pid))
    os.kill(child if receiver == "child" else recorder.pid, number)
    bpfprof.wait(recorder, status=status)
    assert state_of(child) is None and (directory / "ran").exists() == (status == 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_during_set_up_leaves_no_child_and_runs_none(bpfprof, directory, number):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    recorder.send_signal(number)
    recorder.send_signal(signal.SIGCONT)
    bpfprof.wait(recorder, status=130 if number == signal.SIGINT else -signal.SIGKILL)
    wait_until(lambda: not is_alive(child))
    assert not (directory / "ran").exists() and not (directory / "bpfprof.data").exists()


def test_a_set_up_failure_after_the_fork_leaves_no_child_and_runs_none(bpfprof, directory):
    # The child would hold the output pipes open if it lived on.
    result = bpfprof.run(
        "--", "touch", "ran", under=[workload("deny"), "bpf,perf_event_open"], status=125
    )
    assert "seccomp" in result.stderr and not os.listdir(directory)


def test_signals_at_random_moments_leave_no_child_and_no_unreadable_capture(bpfprof, directory):
    chance = random.Random(3)
    started = time.monotonic()
    bpfprof.run("-q", "--", "true", status=0)
    window = 1.5 * (time.monotonic() - started)
    for _ in range(int(os.environ.get("BPFPROF_TEST_LAUNCHES", 8 if IN_GUEST else 60))):
        number = chance.choice(FORWARDED)
        recorder = bpfprof.start("-q", "--", "sleep", 600, start_new_session=True)
        time.sleep(chance.uniform(0, window))
        recorder.send_signal(number)
        assert bpfprof.wait(recorder).returncode in (128 + number, -number)
        with pytest.raises(ProcessLookupError):
            os.killpg(recorder.pid, 0)
        assert bpfprof.run("info", status=0).stderr == ""
        assert set(os.listdir(directory)) <= {"bpfprof.data", "bpfprof.data.old"}
