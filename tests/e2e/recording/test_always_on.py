"""The flight recorder and rotation."""
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness import ROOT, need, wait_until, weight, workload

pytestmark = pytest.mark.host

MS = 1_000_000


def numbers(bpfprof):
    return sorted(int(path.suffix[1:]) for path in bpfprof.directory.glob("bpfprof.data.[0-9]*"))


def numbered(bpfprof):
    return [bpfprof.capture(f"bpfprof.data.{number}") for number in numbers(bpfprof)]


def names(bpfprof):
    return sorted(path.name for path in bpfprof.directory.iterdir())


def start_flight(bpfprof, *arguments):
    recorder = bpfprof.start("--flight", *arguments)
    assert f"kill -USR2 {recorder.pid}" in recorder.stderr.readline()
    return recorder


def assert_reads_alone(capture):
    """Also a thread that fell asleep long before is there, with its stack."""
    assert capture.bpfprof.run("report", "--view", "wait", capture.path, status=0).stderr == ""
    threads = {event["thread"] for event in capture.events("begin")}
    assert threads == {"flusher", "worker", "sleeper"}
    assert all(s.has("sleeper", "pause") for s in capture.stacks_in("pause", "--view", "wait"))


def test_a_stall_is_dumped_with_its_waker_and_the_recording_goes_on(bpfprof):
    options = ["--flight", "1s", "--trigger", "lock:100ms:handle_*"]
    last = bpfprof.record(*options, "--", workload("stall"), 1200, 400)
    [dump] = numbered(bpfprof)
    assert_reads_alone(dump)
    stalls = dump.stacks_in("pthread_mutex_lock", "--view", "wait", "--wakers")
    assert weight(s for s in stalls if "flush_log" in s.waker and s.waker[-1] == "flusher") > 100e3
    assert re.search(
        r"wrote bpfprof.data.1 .*: worker \(tid \d+\) waited .* \(lock\) on \w+ in "
        r"pthread_mutex_lock ← handle_request, held by flusher \(tid \d+\)",
        last.recording.stderr,
    )
    assert dump.info["ending"] == "continued" and not dump.events("begin", reason="launched")
    assert dump.info["end_ns"] - dump.info["start_ns"] >= 1000 * MS
    assert last.info["ending"] == "command_ended" and last.info["end_ns"] >= dump.info["end_ns"]


def test_a_long_zone_is_dumped(bpfprof):
    options = ["--flight", "10s", "--trigger", "zone:200ms:rend*", "--cpu-only"]
    said = bpfprof.record(*options, "--", workload("slow_frame")).recording.stderr
    assert re.search(r"data.1 .*: slow_frame \(tid \d+\) spent .* in the zone render", said)
    assert len(numbered(bpfprof)[0].events("zone_begin", name="render")) >= 5


def test_zones_that_are_open_at_a_seam_begin_again(bpfprof):
    bpfprof.run("--rotate", "100ms", "--", workload("slow_frame"), status=0)
    last = numbered(bpfprof)[-1]
    begun = [event["name"] for event in last.events("zone_begin")]
    assert len(begun) == len(last.events("zone_end")) and begun[:1] in ([], ["game"])
    assert sum(len(piece.events("counter")) for piece in numbered(bpfprof)) == 10
    assert sum(len(piece.events("zone_begin", name="game")) for piece in numbered(bpfprof)) >= 3


def test_triggers_that_do_not_match_write_nothing(bpfprof):
    triggers = ["lock:1m", "pipe:1ms", "page-fault:1m", "wait:1ms:no_such_function", "zone:1ms"]
    options = [word for trigger in triggers for word in ("--trigger", trigger)]
    bpfprof.record("--flight", "10s", *options, "--", workload("stall"), 0, 0)
    assert names(bpfprof) == ["bpfprof.data"]


def test_a_wait_that_never_ends_is_dumped_once(bpfprof):
    options = ["200ms", "--trigger", "signal:50ms:sleeper", "--", workload("stall"), 0, 0, 0]
    recorder = bpfprof.start("-q", "--flight", *options, env={"HOLD": "1"})
    assert re.search(r"sleeper \(tid \d+\) has been waiting for", recorder.stderr.readline())
    assert "has been waiting" not in bpfprof.wait(recorder, status=0, input="x").stderr


def test_stalls_too_soon_after_a_dump_are_counted(bpfprof):
    options = ["--flight", "1s", "--trigger", "lock:100ms", "--trigger-gap", "1h"]
    said = bpfprof.record(*options, "--", workload("stall"), 0, 0, 4).recording.stderr
    assert len(numbered(bpfprof)) == 1
    others = re.findall(r"(\d) other stall|(\d) stalls? came too soon", said)
    assert sum(int(dumped or passed_over) for dumped, passed_over in others) == 3


def test_sigusr2_dumps_at_most_once_a_second(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    (bpfprof.directory / "bpfprof.data.7").write_text("not ours")
    recorder = start_flight(bpfprof, "200ms", "-p", target.pid, "--keep", 1)
    recorder.send_signal(signal.SIGUSR2)
    assert re.search("wrote bpfprof.data.8 .* SIGUSR2", recorder.stderr.readline())
    first_end = bpfprof.capture("bpfprof.data.8").info["end_ns"]
    recorder.send_signal(signal.SIGUSR2)
    assert "wrote bpfprof.data.9" in recorder.stderr.readline()
    second = bpfprof.capture("bpfprof.data.9")
    assert second.info["end_ns"] - first_end >= 1000 * MS and second.info["start_ns"] > first_end
    assert_reads_alone(second)
    bpfprof.release(target, recorder)
    assert names(bpfprof) == ["bpfprof.data", "bpfprof.data.7", "bpfprof.data.9"]


def test_the_crash_of_a_child_is_dumped(bpfprof):
    script = "exec 2>/dev/null; ulimit -c 0; sh -c 'kill -SEGV $$'; read line"
    recorder = start_flight(bpfprof, "10s", "--", "sh", "-c", script)
    assert re.search(r"data.1 .*: sh \(pid \d+\) crashed with SIGSEGV", recorder.stderr.readline())
    bpfprof.wait(recorder, status=0, input="\n")


def test_the_exit_of_one_of_two_targets_is_dumped(bpfprof):
    first, second = (bpfprof.hold(workload("stall"), 0, 0, 0) for _ in range(2))
    recorder = start_flight(bpfprof, "10s", "-p", f"{first.pid},{second.pid}")
    bpfprof.wait(first, status=0, input="x")
    assert f"process {first.pid} ended" in recorder.stderr.readline()
    assert bpfprof.release(second, recorder).info["ending"] == "target_ended"


def test_a_dump_that_cannot_be_written_does_not_end_the_recording(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    place = bpfprof.directory / "place"
    place.mkdir()
    recorder = start_flight(bpfprof, "10s", "-p", target.pid, "-o", place / "capture")
    place.rmdir()
    recorder.send_signal(signal.SIGUSR2)
    assert re.search("a dump is lost .* No such file", recorder.stderr.readline())
    place.mkdir()
    bpfprof.release(target, recorder)
    assert bpfprof.capture(place / "capture").info["threads"] == 3


def test_rotation_loses_nothing_at_the_seams(bpfprof):
    handoffs = 250
    said = bpfprof.run("--rotate", "100ms", "--", workload("handoff"), "pipe", handoffs, status=0)
    pieces = numbered(bpfprof)
    assert len(pieces) >= 2 and len(pieces) == len(names(bpfprof))
    for piece, following in zip(pieces, pieces[1:]):
        assert piece.info["end_ns"] == following.info["start_ns"]
        assert piece.info["ending"] == "continued"
    assert pieces[-1].info["ending"] == "command_ended"
    wakes = [wake for piece in pieces for wake in piece.events("wake", thread="consumer")]
    by_delivery = [w for w in wakes if "deliver" in [frame["function"] for frame in w["stack"]]]
    assert len(by_delivery) == handoffs
    samples, switches = (
        sum(piece.info[key] for piece in pieces) for key in ("samples", "switches")
    )
    assert re.search(f"^{samples:,} samples? · {switches:,} switches", said.stderr, re.M)


def rotate_past(bpfprof, target, number, *options):
    """Records until FILE.number is complete, and returns the newest number."""
    recorder = bpfprof.start("--rotate", "100ms", *options, "-p", target.pid)
    wait_until(lambda: max(numbers(bpfprof), default=0) > number or recorder.poll() is not None)
    recorder.terminate()
    return int(re.search(r"up to bpfprof.data.(\d+)", bpfprof.wait(recorder, 0).stderr)[1])


def test_rotation_keeps_n_whole_periods_and_numbers_on_after_a_restart(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    newest = 0
    for _ in range(2):
        newest = rotate_past(bpfprof, target, newest + 3, "--keep", 2)
        assert numbers(bpfprof) == [newest - 2, newest - 1, newest] and len(names(bpfprof)) == 3
    assert sum(piece.info["wall_ns"] for piece in numbered(bpfprof)[:2]) >= 200 * MS
    assert_reads_alone(numbered(bpfprof)[0])


def test_keep_removes_only_its_own_series(bpfprof, directory):
    def path(number):
        return directory / f"bpfprof.data.{number}"

    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    bpfprof.run("-o", path(1), "--", "true", status=0)
    recorder = start_flight(bpfprof, "1s", "-p", target.pid)
    recorder.send_signal(signal.SIGUSR2)
    assert "wrote bpfprof.data.2" in recorder.stderr.readline()
    recorder.kill()
    (directory / "other.2").touch()
    bpfprof.run("--rotate", "1s", "-o", "other", "--", "true", status=0)
    (directory / "other.3").rename(path(3))
    own = range(4, rotate_past(bpfprof, target, 5) + 1)
    shutil.copy(path(4), path(20261230))
    path(20261231).write_text("notes")
    others = {number: path(number).read_bytes() for number in (1, 2, 3, 20261230, 20261231)}

    rotate_past(bpfprof, target, 20261232, "--keep", 1000)
    assert set(own) <= set(numbers(bpfprof))
    newest = rotate_past(bpfprof, target, numbers(bpfprof)[-1] + 1, "--keep", 1)
    assert numbers(bpfprof) == [*others, newest - 1, newest]
    assert others == {number: path(number).read_bytes() for number in others}


def test_short_restarts_and_failed_starts_push_no_history_out(bpfprof):
    options = ["-q", "--rotate", "1m", "--keep", 2, "--"]
    for _ in range(6):
        bpfprof.run(*options, "true", status=0)
    bpfprof.run("--rotate", "100ms", "--keep", 1, "--", "./missing", status=127)
    assert numbers(bpfprof) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("keep", [[], ["--keep", 1]])
def test_restarts_of_a_flight_recorder_push_no_last_capture_out(bpfprof, keep):
    for run in range(5):
        bpfprof.run("--flight", "1h", *keep, "--", "true", run, status=0)
    endings = [".old.1", ".old.2", ".old.3", ".old", ""]
    targets = [bpfprof.capture(f"bpfprof.data{ending}").info["target"] for ending in endings]
    assert targets == [f"true {run}" for run in range(5)] and len(names(bpfprof)) == 5


def test_keep_limits_a_flight_recorders_last_captures_and_spares_other_files(bpfprof, directory):
    def run():
        bpfprof.run("--flight", "100ms", "--keep", 1, "--", "sleep", 0.3, status=0)

    run()
    shutil.copy(directory / "bpfprof.data", directory / "bpfprof.data.old.7")
    for _ in range(4):
        run()
    assert names(bpfprof) == [f"bpfprof.data{end}" for end in ("", ".old", ".old.7", ".old.9")]


@pytest.mark.parametrize(
    "mode, limit", [("--rotate", "size=1m"), ("--rotate", "nr_inodes=64"), ("--flight", "size=1m")]
)
def test_keep_makes_room_on_a_full_disk(bpfprof, mode, limit):
    """The first run leaves more than the second keeps, and then the disk is filled."""
    on_small_disk = f"mount -t tmpfs -o {limit} none . && cd $PWD && echo && exec cat"
    holder = bpfprof.spawn("unshare", "-m", "sh", "-c", on_small_disk)
    holder.stdout.readline()
    disk = bpfprof.directory = Path(f"/proc/{holder.pid}/cwd")
    target = bpfprof.hold(workload("stall"), 0, 0, 0)

    def dump(*options):
        recorder = start_flight(bpfprof, "1s", *options, "-p", target.pid)
        recorder.send_signal(signal.SIGUSR2)
        assert "bpfprof: wrote" in recorder.stderr.readline()
        recorder.kill()
        # It holds the path's lock until it is gone.
        recorder.wait()
        return numbers(bpfprof)[-1]

    newest = rotate_past(bpfprof, target, 6) if mode == "--rotate" else dump() and dump()
    with pytest.raises(OSError, match="No space"):
        for filler in range(64):
            (disk / f"filler{filler}").write_bytes(bytes(1 << 15))
    if mode == "--rotate":
        assert rotate_past(bpfprof, target, newest + 1, "--keep", 1) > newest + 1
    else:
        assert [dump("--keep", 1)] == numbers(bpfprof) == [3]
    assert_reads_alone(numbered(bpfprof)[0])


def test_a_dump_that_fails_otherwise_costs_no_older_one(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    recorder = start_flight(bpfprof, "1s", "--keep", 1, "-p", target.pid)
    recorder.send_signal(signal.SIGUSR2)
    assert "wrote bpfprof.data.1" in recorder.stderr.readline()
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (100, 100))
    recorder.send_signal(signal.SIGUSR2)
    assert "a dump is lost" in recorder.stderr.readline() and names(bpfprof) == ["bpfprof.data.1"]


def test_a_file_that_takes_a_pieces_name_is_kept_and_so_is_the_piece(bpfprof, directory):
    """The name is chosen before the command is forked, where strace stops the recorder."""
    log = directory / "log"
    log.touch()
    stopper = [need("strace"), "-Do", log, "-e", "inject=socketpair:signal=STOP:when=1"]
    recorder = bpfprof.start("--rotate", "1m", "--", "true", under=stopper)
    wait_until(lambda: "stopped by SIGSTOP" in log.read_text())
    (directory / "bpfprof.data.1").write_text("mine")
    recorder.send_signal(signal.SIGCONT)
    piece = re.search(r"this one is (\S+) instead", bpfprof.wait(recorder, status=0).stderr)[1]
    assert (directory / "bpfprof.data.1").read_text() == "mine"
    assert bpfprof.capture(piece).info["ending"] == "command_ended"


def test_a_rotation_that_cannot_go_on_says_why(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    place = bpfprof.directory / "place"
    place.mkdir()
    recorder = bpfprof.start("--rotate", "100ms", "-p", target.pid, "-o", place / "capture")
    wait_until((place / "capture.1").exists)
    place.rename(bpfprof.directory / "moved")
    assert re.search("cannot write .*capture.* No such file", bpfprof.wait(recorder, 1).stderr)
    assert bpfprof.capture("moved/capture.1").info["threads"] == 3


@pytest.mark.parametrize("mode", ["--flight", "--rotate"])
def test_a_command_that_cannot_run_leaves_no_file(bpfprof, mode):
    bpfprof.run(mode, "1s", "--", "./missing", status=127)
    assert not names(bpfprof)


@pytest.mark.parametrize(
    "options, status, message",
    [
        ("--flight 1s --rotate 1s", 2, "exclude each other"),
        ("--keep 3", 2, "--keep needs"),
        ("--rotate 1s --keep 0", 2, "out of range"),
        ("--rotate 1ms", 2, "at least 100ms"),
        ("--trigger wait:1s", 2, "needs --flight"),
        ("--flight 1s --trigger 1s", 2, "WHAT:TIME"),
        ("--flight 1s --trigger nap:1s", 2, "wait, zone, other, lock"),
        ("--flight 1s --trigger lock:soon", 2, "not a duration"),
        ("--flight 1s --trigger lock:1s --cpu-only", 2, "records no waits"),
        ("--flight 1s -o -", 125, "name a file"),
        ("--rotate 1s -o /dev/null", 125, "name a file"),
        ("--flight 1s -o missing/capture", 125, "No such file"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(bpfprof, options, status, message):
    assert message in bpfprof.run(*options.split(), "--", "touch", "ran", status=status).stderr
    assert not names(bpfprof)


def test_the_example_unit_is_valid_and_its_command_records(bpfprof):
    text = (ROOT / "docs" / "bpfprof@.service").read_text()
    text = text.replace("=/usr/local/bin/bpfprof", f"={bpfprof.program}")
    (bpfprof.directory / "bpfprof@example.service").write_text(text)
    (bpfprof.directory / "example.service").write_text("[Service]\nExecStart=/bin/true\n")
    verify = bpfprof.spawn(need("systemd-analyze"), "verify", "./bpfprof@example.service")
    assert "bpfprof" not in bpfprof.wait(verify, status=0).stderr
    options = re.search(r"^ExecStart=\S+(.*)--cgroup \S+(.*)", text, re.M).expand(r"\1 \2")
    bpfprof.run(*options.split(), "--", "true", status=0)
    assert len(numbered(bpfprof)) == 1
