"""The kernel's cache of sleep and waker stacks is used, and never gives another path's stack."""
import re
import signal
from pathlib import Path

import pytest

from harness import IS_ARM, children_of, compile_workload, is_alive, wait_until, workload

pytestmark = pytest.mark.architecture

ROUNDS = 300
# A sleep is three records of over 40 bytes on average, and a CPU's queue holds 256 KiB.
SLEEPS_TO_FILL_A_QUEUE = 2200
NANOSLEEP, PPOLL, PSELECT, READ = (101, 73, 72, 63) if IS_ARM else (35, 271, 270, 0)
CALLERS = {
    NANOSLEEP: (["by_nanosleep"], ["pad_and_nap", "detour"]),
    PPOLL: (["by_ppoll"], ["pad_and_nap"]),
    PSELECT: (["by_pselect"],),
}
KERNEL_FRAME = {
    NANOSLEEP: "sys_nanosleep",
    PPOLL: "sys_ppoll",
    PSELECT: "sys_pselect6",
    "from_pipe": "pipe_read",
    "from_socket": "unix_stream",
    "from_eventfd": "eventfd_read",
    "from_tcp": "tcp_recvmsg",
    "from_udp": "udp_recvmsg",
}
WAKER_FRAME = {
    "from_pipe": "pipe_write",
    "from_socket": "unix_stream",
    "from_eventfd": "eventfd_write",
    "from_tcp": "tcp_sendmsg",
    "from_udp": "udp_sendmsg",
}


def start_lookalikes(bpfprof, program, rounds):
    """Returns once the kernel has the workload's tables, which the first names show."""
    recorder = bpfprof.start("--", program, rounds, env={"HOLD": "1"})
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: "ask_and_read" in bpfprof.run("dump").stdout)
    return recorder


def record_lookalikes(bpfprof, program):
    recorder = start_lookalikes(bpfprof, program, ROUNDS)
    return bpfprof.capture(recording=bpfprof.wait(recorder, status=0, input="x"))


def names_in(event, table):
    kernel = " ".join(frame["function"] for frame in event["stack"] if frame["kernel"])
    return [path for path, name in table.items() if name in kernel]


def assert_each_event_has_its_own_stack(capture):
    seen, reading = set(), {}
    for event in capture.all_events:
        if event["type"] == "wake" and (path := reading.pop(event["tid"], None)):
            # A busy kernel may leave a packet to its softirq thread.
            assert event["source"] == "interrupt" or names_in(event, WAKER_FRAME) == [path]
        if event["type"] != "switch_out" or event["state"] != "sleeping":
            continue
        user = [frame["function"] for frame in event["stack"] if not frame["kernel"]]
        reading[event["tid"]] = None
        if "nap" in user:
            assert not event["cut"], user
            path = event["syscall"]
            callers = user[user.index("nap") + 1 : user.index("run_all")]
            assert callers in CALLERS[path]
        elif "ask_and_read" in user and event["syscall"] == READ:
            path = callers = reading[event["tid"]] = user[user.index("ask_and_read") + 1]
        else:
            continue
        assert names_in(event, KERNEL_FRAME) == [path]
        seen.add((path, str(callers)))
    assert len(seen) == 10


def test_paths_that_look_alike_keep_their_own_stacks(bpfprof):
    capture = record_lookalikes(bpfprof, workload("lookalikes"))
    assert_each_event_has_its_own_stack(capture)
    # On x86-64 kernel stacks are cached too, and neither kind alone could reach this.
    events = capture.events("switch_out", state="sleeping") + capture.events(
        "wake", source="thread"
    )
    assert capture.info["stacks_from_cache"] > (0.6 if IS_ARM else 1.3) * len(events)


def sleeps_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


@pytest.mark.any_kernel
def test_records_that_overflow_into_the_ring_stay_in_order(bpfprof):
    """An entry that was filled on one way is used on the other."""
    recorder = start_lookalikes(bpfprof, workload("lookalikes"), 1500)
    (pid,) = [
        c for c in children_of(recorder.pid) if "lookalikes" in Path(f"/proc/{c}/comm").read_text()
    ]
    before = sleeps_of(pid)
    recorder.send_signal(signal.SIGSTOP)
    try:
        recorder.stdin.write("x")
        recorder.stdin.flush()
        wait_until(lambda: sleeps_of(pid) > before + SLEEPS_TO_FILL_A_QUEUE or not is_alive(pid))
    finally:
        recorder.send_signal(signal.SIGCONT)
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))

    # Mappings are the whole machine's.
    assert not any(count for kind, count in capture.info["lost"].items() if kind != "mappings")
    assert_each_event_has_its_own_stack(capture)
    assert capture.count_alternating_switches(pid) > 2 * SLEEPS_TO_FILL_A_QUEUE


@pytest.mark.host
@pytest.mark.parametrize(
    "unwind_data", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"]
)
def test_they_do_so_with_frame_pointers_too(bpfprof, tmp_path, unwind_data):
    flags = ["-pthread", "-fno-omit-frame-pointer", unwind_data]
    program = compile_workload("lookalikes", tmp_path / "lookalikes", *flags)
    assert_each_event_has_its_own_stack(record_lookalikes(bpfprof, program))
