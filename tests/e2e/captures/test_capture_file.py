"""The file: where it goes, and what is left of it after a cut, damage or a failed write."""
import json
import os
import resource
import signal
import stat
import subprocess

import pytest

from capture_file import END, EVENTS, LINES, NAMES, SEGMENT, make_block, read_blocks, sized, varint
from harness import is_alive, threads_of, wait_until, weight, workload

pytestmark = pytest.mark.any_kernel


@pytest.fixture(scope="module")
def original(shared):
    """A capture of several blocks, recorded once."""
    if os.geteuid():
        pytest.skip("NOT TESTED: loading BPF programs needs root; run scripts/test")
    return shared.record("--", workload("chain"), 2200)


def variant(bpfprof, contents):
    (bpfprof.directory / "variant").write_bytes(contents)
    return bpfprof.capture("variant"), bpfprof.run("report", "variant", status=0).stderr


def samples_in(capture, *blocks):
    times = [event["time_ns"] for event in capture.events("sample")]
    return sum(block.first_time <= time <= block.last_time for block in blocks for time in times)


def events_blocks(capture):
    return [
        block
        for block in read_blocks(capture.path)
        if block.type == EVENTS and samples_in(capture, block)
    ]


def test_the_layout_is_as_documented(original):
    blocks = read_blocks(original.path)
    assert (blocks[0].type, blocks[-1].type) == (SEGMENT, END)
    assert {block.type for block in blocks[1:-1]} - {LINES} == {NAMES, EVENTS}
    assert samples_in(original, *events_blocks(original)) == original.info["samples"]
    assert len(events_blocks(original)) >= 3


def test_a_cut_inside_a_block_keeps_the_blocks_before_it(bpfprof, original):
    first, second = events_blocks(original)[:2]
    capture, warnings = variant(bpfprof, original.path.read_bytes()[: second.end - 7])
    assert capture.info["samples"] == samples_in(original, first)
    assert "cut short" in warnings and "no end block" in warnings
    capture.assert_whole_through("main", "outer", "middle", "leaf")


def test_a_cut_at_a_block_border_is_noticed(bpfprof, original):
    capture, warnings = variant(
        bpfprof, original.path.read_bytes()[: read_blocks(original.path)[-1].start]
    )
    assert capture.info["samples"] == original.info["samples"]
    assert capture.info["ending"] == "unfinished" and "no end block" in warnings


@pytest.mark.parametrize("which, offset", [(1, 2), (1, 21), (1, 60), (0, 60)])
def test_a_flipped_bit_costs_only_its_block(bpfprof, original, which, offset):
    block = events_blocks(original)[which]
    contents = bytearray(original.path.read_bytes())
    contents[block.start + offset] ^= 4
    capture, warnings = variant(bpfprof, contents)
    assert capture.info["samples"] == original.info["samples"] - samples_in(original, block)
    assert f"damaged from byte {block.start} to {block.end}" in warnings
    assert {event["thread"] for event in capture.events("sample")} == {"chain"}
    true_stacks = {
        (event["time_ns"], json.dumps(event["stack"])) for event in original.events("sample")
    }
    for event in capture.events("sample"):
        assert (
            event["cut"] == "damaged_capture"
            or (event["time_ns"], json.dumps(event["stack"])) in true_stacks
        )


def test_a_destroyed_beginning_loses_only_the_metadata(bpfprof, original):
    capture, warnings = variant(bpfprof, bytes(30) + original.path.read_bytes()[30:])
    assert capture.stacks() == original.stacks() and "lost its metadata" in warnings


def test_a_block_of_an_unknown_type_is_skipped_and_mentioned(bpfprof, original):
    contents, first = original.path.read_bytes(), events_blocks(original)[0]
    capture, warnings = variant(
        bpfprof, contents[: first.end] + make_block(999, b"new", first) + contents[first.end :]
    )
    assert capture.stacks() == original.stacks() and "skipped 1 block" in warnings


def test_a_later_names_block_improves_on_an_earlier_one(bpfprof, original):
    (module,) = [
        module for module in original.info["modules"] if module["path"] == workload("chain")
    ]
    (offset,) = {
        f["offset"]
        for e in original.events("sample")
        for f in e["stack"]
        if f["function"] == "outer" and f != e["stack"][0]
    }
    ranges = sized(bytes.fromhex(module["build_id"])) + varint(1) + varint(offset) + varint(1)
    names = make_block(NAMES, sized(ranges) + sized(b"better\0"), read_blocks(original.path)[-1])
    capture, warnings = variant(bpfprof, original.path.read_bytes() + names)
    capture.assert_whole_through("main", "better", "middle", "leaf")
    assert not warnings


def test_several_captures_read_as_one_and_so_do_joined_ones(bpfprof, original):
    twice = bpfprof.run("export", "-f", "folded", original.path, original.path, status=0).stdout
    joined, warnings = variant(bpfprof, original.path.read_bytes() * 2)
    assert joined.read("export", "-f", "folded") == twice
    assert "overlap" in warnings and warnings.count("\n") == 1
    assert weight(joined.stacks()) == 2 * original.info["samples"]


def test_captures_of_different_rates_are_not_mixed_in_silence(bpfprof, original):
    slower = bpfprof.record("-F", 99, "--", "true")
    assert "different rates" in bpfprof.run("report", original.path, slower.path, status=0).stderr


def test_each_segment_of_a_long_capture_reads_alone(bpfprof):
    recorder = bpfprof.start_recording("-F", 2000, "--", workload("wander"), 600000)
    wait_until(
        lambda: json.loads(bpfprof.run("info", "--json", status=0).stdout)["file"]["segments"] > 1
    )
    size = (bpfprof.directory / "bpfprof.data").stat().st_size
    wait_until(lambda: (bpfprof.directory / "bpfprof.data").stat().st_size > size + 2000)
    recorder.terminate()
    whole = bpfprof.capture(recording=bpfprof.wait(recorder, status=128 + signal.SIGTERM))
    second = next(block for block in read_blocks(whole.path) if block.segment == 2)
    contents = whole.path.read_bytes()
    tail, warnings = variant(bpfprof, contents[:12] + contents[second.start :])
    assert not warnings and 0 < tail.info["samples"] < whole.info["samples"]
    assert all(not stack.cut and stack.has("main", "step") for stack in tail.stacks_in("left"))


def test_standard_output_carries_the_capture_and_the_command_gets_standard_error(bpfprof):
    result = bpfprof.run(
        "-q",
        "-o",
        "-",
        "-c",
        f"echo hello; {workload('chain')} 50",
        status=0,
        text=False,
        errors=None,
    )
    assert result.stderr == b"hello\n"
    folded = bpfprof.run(
        "export", "-f", "folded", "-", input=result.stdout, status=0, text=False, errors=None
    )
    assert b";outer;middle;leaf" in folded.stdout


def test_an_earlier_capture_becomes_old_and_the_new_one_is_private(bpfprof, directory):
    earlier = bpfprof.record("--", "true").path.read_bytes()
    assert stat.S_IMODE(bpfprof.record("--", "true").path.stat().st_mode) == 0o600
    assert (directory / "bpfprof.data.old").read_bytes() == earlier
    assert sorted(os.listdir(directory)) == ["bpfprof.data", "bpfprof.data.old"]


def test_a_failed_start_leaves_earlier_captures_alone(bpfprof, directory):
    files = {name: f"BPFPROF\0\1\0\0\0{name}" for name in ("bpfprof.data", "bpfprof.data.old")}
    for name, text in files.items():
        (directory / name).write_text(text)
    bpfprof.run("--", "no-such-command", status=127)
    assert {path.name: path.read_text() for path in directory.iterdir()} == files


def test_nothing_else_is_written_into_a_capture_on_a_pipe(bpfprof):
    result = bpfprof.run("-o", "/dev/fd/1", "--", "echo", "hello", status=0)
    assert "hello\n" in result.stderr and "hello\n" not in result.stdout
    merged = bpfprof.run("-o", "-", "--", "true", stderr=subprocess.STDOUT, status=125)
    assert "where the messages go" in merged.stdout


@pytest.mark.parametrize("victim_exists", [True, False])
def test_a_symlink_at_the_output_path_is_not_written_through(bpfprof, directory, victim_exists):
    if victim_exists:
        (directory / "victim").write_text("precious")
    (directory / "bpfprof.data").symlink_to("victim")
    assert "symbolic link" in bpfprof.run("--", "touch", "ran", status=125).stderr
    assert not (directory / "ran").exists()
    assert (
        (directory / "victim").read_text() == "precious"
        if victim_exists
        else not (directory / "victim").exists()
    )


def test_a_full_disk_is_named_and_the_command_runs_on(bpfprof, directory):
    (directory / "small").mkdir()
    on_small_disk = (
        'mount -t tmpfs -o size=8k none small; "$@"; status=$?; cp small/data .; exit $status'
    )
    command = f"{workload('wander')} 3000; echo finished"
    result = bpfprof.run(
        "-o",
        "small/data",
        "-c",
        command,
        under=["unshare", "-m", "sh", "-c", on_small_disk, "sh"],
        status=125,
    )
    assert "No space left on device" in result.stderr and result.stdout == "finished\n"
    assert bpfprof.capture("data").info["ending"] == "unfinished"


def test_a_file_size_limit_is_named_and_the_attached_target_is_unharmed(bpfprof):
    target = bpfprof.spawn(workload("wander"), 600000)
    result = bpfprof.run(
        "-p",
        target.pid,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert "ulimit -f" in result.stderr and is_alive(target.pid)
    assert bpfprof.capture().info["target"].startswith("wander")


def test_a_closed_pipe_ends_the_recording_and_the_attached_target_is_unharmed(bpfprof):
    target = bpfprof.spawn(workload("chain"), 600000)
    recorder = bpfprof.start("-p", target.pid, "-o", "-")
    recorder.stdout.buffer.read(12)
    recorder.stdout.close()
    assert recorder.wait(timeout=60) == 1
    assert "its reader has gone" in recorder.stderr.read() and is_alive(target.pid)


def test_an_overflowing_ring_is_counted_in_the_capture_and_shown(bpfprof):
    target = bpfprof.hold(workload("ping_pong"), 40000)
    recorder = bpfprof.start_recording("-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    target.stdin.write("x")
    target.stdin.flush()
    usage = os.wait4(target.pid, 0)[2]
    recorder.send_signal(signal.SIGCONT)
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    info = capture.info
    assert info["lost"]["switches"] > 0 and info["switches"] > 0
    # A lost switch between two watched threads counts for both.
    assert info["switches"] + info["lost"]["switches"] >= usage.ru_nvcsw + usage.ru_nivcsw - 50
    assert f"{sum(info['lost'].values()):,} lost" in capture.recording.stderr
    assert "warning: lost" in capture.recording.stderr
    assert "recording lost" in bpfprof.run("export", "-f", "folded", status=0).stderr


@pytest.mark.host
def test_a_stalled_reader_costs_counted_events_and_never_holds_up_the_target(bpfprof, directory):
    target = bpfprof.hold(workload("ping_pong"), 250000)
    recorder = bpfprof.start(
        "-q", "-p", target.pid, "-o", "-", text=False, errors=None, pipesize=4096
    )
    start = os.read(recorder.stdout.fileno(), 4096)
    wait_until(lambda: "bpfprof-drain" in threads_of(recorder.pid))
    start += os.read(recorder.stdout.fileno(), 4096)
    bpfprof.wait(target, status=0, input="x")
    (directory / "bpfprof.data").write_bytes(start + bpfprof.wait(recorder, status=0).stdout)
    info = bpfprof.capture().info
    assert info["ending"] == "target_ended" and info["lost"]["switches"] > 0
    assert info["switches"] + info["lost"]["switches"] >= 500000


def test_a_capture_through_a_fifo(bpfprof, directory):
    os.mkfifo(directory / "fifo")
    reader = bpfprof.start("export", "-f", "folded", "fifo", stdin=subprocess.DEVNULL)
    wait_until(
        lambda: "fifo" in open(f"/proc/{reader.pid}/wchan").read()
        or "partner" in open(f"/proc/{reader.pid}/wchan").read()
    )
    bpfprof.run("-o", "fifo", "--", workload("chain"), 50, status=0)
    assert ";outer;middle;leaf" in bpfprof.wait(reader, status=0).stdout
