"""libbpfprof's events in a capture."""
import array
import fcntl
import json
import os
import socket
import struct
import sys

import pytest

from harness import NOBODY, ROOT, need, wait_until
from library import OUTLINES, TRACING, Runner, calls_of_fib, outline, program
from library import spans_of_capture, tally

pytestmark = pytest.mark.architecture

SMALL_RING = {"BPFPROF_TRACE_RING_KB": "64"}


def lost(capture):
    return sum(event["count"] for event in capture.events("loss") if event["kind"] == "zones")


def test_calls_join_the_capture_by_name(bpfprof):
    capture = bpfprof.record("--", program("calls"), "fibonacci", 14)
    assert tally(spans_of_capture(capture)) == {"fibonacci": 1, "fib": calls_of_fib(14)}
    assert not lost(capture)


@pytest.mark.host
def test_a_session_and_the_capture_each_get_everything(bpfprof):
    capture = bpfprof.record("--", program("calls"), "too_deep", env=TRACING)
    assert tally(spans_of_capture(capture))["dive"] == 2 * 511
    assert tally(Runner(bpfprof, "gcc-O2").spans())["dive"] == 2 * 511
    assert "left out 179 calls" in capture.recording.stderr


@pytest.mark.guest
@pytest.mark.parametrize("scenario", OUTLINES)
def test_calls_are_matched_on_this_architecture(bpfprof, scenario):
    assert outline(Runner(bpfprof, "gcc-O2").trace("calls", scenario)) == OUTLINES[scenario]


@pytest.mark.host
def test_thousands_of_threads_all_reach_the_capture(bpfprof):
    env = {"BPFPROF_TRACE_CATEGORIES": "wanted"}
    capture = bpfprof.record("--", program("events"), "threads_at_once", 5000, env=env)
    assert tally(spans_of_capture(capture)) == {"alive": 5000, "arrived": 5000}
    assert not lost(capture)


@pytest.mark.host
@pytest.mark.parametrize("plugin", ["plugin.so", "plugin_static.so"])
def test_each_load_of_a_plugin_reaches_the_capture(bpfprof, plugin):
    env = {**TRACING, "BPFPROF_TRACE_SECONDS": "1000"}
    capture = bpfprof.record("--", program("reload"), 3, program(plugin), env=env)
    assert tally(spans_of_capture(capture)) == {"process": 3} and not lost(capture)


def test_a_program_in_a_pid_namespace_of_its_own_is_followed(bpfprof):
    command = [need("unshare"), "--pid", "--fork", program("events"), "four_counters"]
    counters = bpfprof.record("--", *command).events("counter")
    assert len(counters) == 4000 and len({event["tid"] for event in counters}) == 4


@pytest.mark.host
@pytest.mark.parametrize("under", [[], ["unshare", "--time", "--monotonic=1000", "--fork"]])
def test_every_kind_of_event_is_there_on_the_recorders_clock(bpfprof, under):
    capture = bpfprof.record("--", *under, program("events"), "every_kind")
    outer, take = spans_of_capture(capture)
    assert outline([outer, take]) == 'outer(inner(first "se\ncond\\xff)) take'
    started, ended = (int(t) - bool(under) * 10**12 for t in capture.recording.stdout.split())
    assert started <= outer.start and outer.end <= ended
    sleeps = capture.events("switch_out", tid=outer.tid, state="sleeping")
    assert any(outer.start < event["time_ns"] < outer.end for event in sleeps)
    assert capture.events("counter", name="length", value=2.5, thread="producer")
    assert capture.events("flow_begin", flow_id=42, thread="producer")
    assert capture.events("flow_end", flow_id=42, thread="consumer")
    assert capture.events("frame_mark", name="frame")
    assert capture.events("end", tid=take.tid)[0]["thread"] == "consumer"


@pytest.mark.host
def test_a_zone_shows_how_long_it_ran_and_waited_and_for_whom(bpfprof):
    capture = bpfprof.record("--", program("events"), "known_shares")
    report = json.loads(capture.read("report", "--view", "zones", "--json"))
    zones = {zone["zone"]: zone for zone in report["zones"]}
    request, compute, rest, receive = map(zones.get, ["request", "compute", "rest", "receive"])
    assert [zone["count"] for zone in (request, compute, rest, receive)] == [3, 3, 3, 1]
    assert request["total_ns"] == request["self_ns"] + compute["total_ns"] + rest["total_ns"]
    assert compute["running_ns"] >= 0.95 * 60e6 > 10 * compute["waiting_ns"]
    assert rest["waiting_ns"] >= 0.9 * 120e6 > 10 * rest["running_ns"]
    assert rest["p50_ns"] >= 40e6 and compute["p50_ns"] >= 20e6
    for zone in zones.values():
        assert zone["running_ns"] + zone["runnable_ns"] + zone["waiting_ns"] == zone["total_ns"]
    assert (receive["waker"], rest["wait_kind"]) == ("giver", "sleep")


@pytest.mark.host
def test_events_before_a_crash_survive(bpfprof):
    capture = bpfprof.record("--", program("events"), "crash", status=128 + 9)
    assert outline(spans_of_capture(capture)) == "doomed(last words)"


@pytest.mark.host
def test_children_join_after_a_fork_and_after_an_exec(bpfprof):
    events = bpfprof.copy(program("events"))
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    capture = bpfprof.record("-c", f"{events} fork_then_exec; true", env=sudo)
    child, zone, parent = spans_of_capture(capture)
    assert outline([child, zone, parent]) == "child zone parent"
    assert child.tid == zone.tid != parent.tid


@pytest.mark.host
def test_without_bpf_the_zones_are_there_too(nobody):
    capture = nobody.record("--", nobody.copy(program("events")), "every_kind")
    assert tally(spans_of_capture(capture)).keys() >= {"outer", "inner", "take"}


@pytest.mark.host
def test_unloaded_libraries_keep_their_names(bpfprof):
    libraries = program("first.so"), program("second.so")
    capture = bpfprof.record("--", program("calls"), "unloaded_libraries", *libraries)
    assert outline(spans_of_capture(capture)) == (
        "unloaded_libraries(enter(first_work) enter(second_work))"
    )


@pytest.mark.host
def test_a_plugin_joins_each_time_that_it_is_loaded(bpfprof):
    env = {**TRACING, "BPFPROF_TRACE_SECONDS": "1000"}
    capture = bpfprof.record("--", program("reload"), 20, program("plugin.so"), env=env)
    assert tally(spans_of_capture(capture)) == {"process": 20}


@pytest.mark.host
def test_the_variables_filter_or_turn_off_what_is_recorded(bpfprof):
    command = ["--", program("calls"), "short_and_long"]
    names = tally(
        spans_of_capture(bpfprof.record(*command, env={"BPFPROF_TRACE_MIN_DURATION": "50ms"}))
    )
    assert names["nap"] == 1 and names["fib"] < calls_of_fib(16) / 10
    assert not spans_of_capture(bpfprof.record(*command, env={"BPFPROF_TRACE": "0"}))


@pytest.mark.host
def test_threads_that_are_not_recorded_lose_nothing(bpfprof):
    capture = bpfprof.record("--thread", "nobody", "-c", f"{program('events')} every_kind; true")
    assert not spans_of_capture(capture) and not lost(capture)


@pytest.mark.host
def test_losses_are_counted_and_the_nesting_survives_them(bpfprof):
    command = ["--", program("events"), "outrun_the_recorder", 100_000]
    recorder = bpfprof.start_recording(*command, env=SMALL_RING)
    assert recorder.stdout.readline() == "flooded\n"
    wait_until(lambda: '"kind":"zones"' in bpfprof.run("dump").stdout)
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0, input="x"))
    (outer,) = spans_of_capture(capture)
    assert [span.name for span in outer.children] == ["ended unseen", "afterwards"]
    assert tally([outer])["flood"] + lost(capture) in (100_000, 100_001)
    assert "BPFPROF_TRACE_RING_KB" in capture.recording.stderr


@pytest.mark.host
def test_a_ring_full_of_rubbish_harms_only_its_own_zones(sanitized):
    rounds = int(os.environ.get("BPFPROF_TEST_SCRIBBLES", 25))
    script = f"for seed in $(seq {rounds}); do {program('scribbler')} $seed; done"
    capture = sanitized.record("-c", f"{script}; {program('events')} numbered 7", env=SMALL_RING)
    assert tally(spans_of_capture(capture))["zone"] == 7
    assert "overwrote the memory of libbpfprof" in capture.recording.stderr


def make_bad_offers():
    """Runs as the recorded command."""

    def connect():
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection.connect("\0" + os.environ["BPFPROF_RECORDER"])
        return connection

    def offer(*descriptors):
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))
        connect().sendmsg([b"x"], [rights] if descriptors else [])

    def ring(version=1, chunks=16, size=(4 << 20) + 18 * 4096, seals=fcntl.F_SEAL_SHRINK):
        descriptor = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
        os.write(descriptor, struct.pack("II", version, chunks))
        os.ftruncate(descriptor, size)
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        return descriptor

    silent = [connect() for _ in range(100)]
    offer()
    offer(*os.pipe())
    offer(ring(version=2))
    offer(ring(chunks=1 << 20))
    offer(ring(size=8))
    offer(ring(seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE))
    offer(shrinking := ring(seals=0))
    os.ftruncate(shrinking, 0)
    del silent


@pytest.mark.host
def test_offers_that_are_no_rings_are_refused(sanitized):
    offerer = f"PYTHONPATH={ROOT}/tests/e2e/support {sys.executable} -B {__file__}"
    script = f"{offerer}; {program('events')} numbered 7"
    capture = sanitized.record("-c", script)
    assert tally(spans_of_capture(capture)) == {"zone": 7}
    assert "upgrade bpfprof" in capture.recording.stderr
    assert "cannot map the ring" in capture.recording.stderr


if __name__ == "__main__":
    make_bad_offers()
