"""Each wait names what it was on."""
import gzip
import json
import os

import pytest

from harness import need, state_of, wait_until, workload

pytestmark = [pytest.mark.architecture, pytest.mark.newest_kernel]


@pytest.fixture(scope="module")
def each_kind(shared):
    return shared.record("--", workload("resources"))


def test_each_kind_of_resource_is_named(each_kind):
    waits = each_kind.report("--show", "waits")["waits"]
    lines = each_kind.recording.stdout.splitlines()
    assert len(lines) >= 12
    for function, kind, name in (line.split(" ", 2) for line in lines):
        if function == "in_poll" and "PREEMPT_RT" in os.uname().version:
            continue
        named = [row["resource"] for row in waits if function in row["functions"]]
        assert {"kind": kind, "name": name} in named, function
    kinds = {(function, row["kind"]) for row in waits for function in row["functions"]}
    assert {("in_eventfd", "poll"), ("in_timerfd", "sleep"), ("in_wait", "child")} <= kinds


@pytest.mark.host
def test_a_path_stays_text_in_every_output(each_kind):
    for options in (["--show", "resources,waits", "--top", 0], ["--show", "path", "--top", 0]):
        text = each_kind.read("report", *options)
        assert "\033" not in text
    assert "<b>lock" in each_kind.read("report", "--show", "resources", "--top", 0)
    events = json.loads(each_kind.read("export", "-f", "chrome", "--view", "wall"))["traceEvents"]
    assert any(e.get("args", {}).get("resource", "").endswith("<b>lock") for e in events)
    for kind in ("pprof", "perfetto", "firefox"):
        each_kind.read("export", "-f", kind, "--view", "wall", "-o", kind)
        data = (each_kind.bpfprof.directory / kind).read_bytes()
        assert b"<b>lock" in (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data), kind


def test_a_wait_from_before_the_attach_has_its_resource(bpfprof, directory):
    os.mkfifo(directory / "queue")
    with open(directory / "queue", "r+b", buffering=0) as queue:
        target = bpfprof.spawn("cat", stdin=queue)
    wait_until(lambda: state_of(target.pid) == "S")
    rows = bpfprof.record("-p", target.pid, "-d", "100ms").report()["resources"]
    assert f"{directory}/queue" in [row["name"] for row in rows]


@pytest.mark.host
def test_short_connections_fold_by_their_server_end(bpfprof):
    capture = bpfprof.record("--", workload("resources"), 300)
    server = f"127.0.0.1:{capture.recording.stdout.strip()}"
    counts = {r["name"]: r["count"] for r in capture.report()["resources"] if r["kind"] == "tcp"}
    assert len(counts) == 2 * (64 + 1) and sum(counts.values()) >= 600
    assert counts[f"tcp * → {server}"] >= 200 <= counts[f"tcp {server} → *"]


TWO_OF_EACH = """
import fcntl, json, os, socket, time

def timed(name, wait, release, seconds):
    if not os.fork():
        time.sleep(seconds)
        release()
        os._exit(0)
    before = queued(), time.monotonic_ns()
    wait()
    spent[name] = time.monotonic_ns() - before[1] - (queued() - before[0])
    os.wait()

def queued():
    return int(os.pread(schedstat, 99, 0).split()[1])

spent, schedstat = {}, os.open("/proc/self/schedstat", os.O_RDONLY)
for name, seconds in (("first", 0.3), ("second", 0.5)):
    held, wanted = open(name, "w"), open(name)
    fcntl.flock(held, fcntl.LOCK_EX)
    lock, unlock = (lambda: fcntl.flock(wanted, 2)), (lambda: fcntl.flock(held, fcntl.LOCK_UN))
    timed(os.path.abspath(name), lock, unlock, seconds)
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    peer = server.accept()[0]
    name = "tcp %s:%d → %s:%d" % (client.getsockname() + client.getpeername())
    timed(name, lambda: client.recv(1), lambda: peer.send(b"x"), seconds)
print(json.dumps(spent))
"""


@pytest.mark.host
@pytest.mark.quiet
def test_two_files_and_two_peers_of_one_function_are_told_apart(bpfprof):
    capture = bpfprof.record("--", need("python3"), "-c", TWO_OF_EACH)
    found = {row["name"]: row["total_ns"] for row in capture.report()["resources"]}
    spent = json.loads(capture.recording.stdout)
    assert len(spent) == 4
    for name, ns in spent.items():
        assert found[name] == pytest.approx(ns, rel=0.02)


FAULTS = """
import mmap, os
with open("mapped", "w+b") as file:
    file.write(os.urandom(4 << 20))
    file.flush()
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    pages = mmap.mmap(file.fileno(), 0)
    pages.madvise(mmap.MADV_RANDOM)
    pages[::4096]
"""


@pytest.mark.host
def test_fsync_and_page_faults_name_their_file(bpfprof, directory):
    if "tmpfs" in bpfprof.wait(bpfprof.spawn("stat", "-f", "-c", "%T", ".")).stdout:
        pytest.skip("NOT TESTED: TMPDIR is on no disk")
    waits = bpfprof.record("--", need("python3"), "-c", FAULTS).report()["waits"]
    mapped = {"kind": "file", "name": f"{directory}/mapped"}
    assert {"disk", "page fault"} <= {row["kind"] for row in waits if row["resource"] == mapped}


@pytest.mark.host
def test_a_runnable_thread_names_who_had_the_cpu(bpfprof):
    """At a real-time priority, so that nothing else on the machine comes between the two."""
    both = f"{workload('chain')} 10 & {workload('chain')} 10 & wait"
    capture = bpfprof.record("--", "taskset", "-c", 0, "chrt", "--fifo", 2, "sh", "-c", both)
    rivals = {r["name"]: r["total_ns"] for r in capture.report()["resources"] if r["kind"] == "cpu"}
    assert rivals["chain"] >= 9_000_000
