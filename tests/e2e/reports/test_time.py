"""Reports on programs whose answer is known from how they are built, or from the kernel."""
import re
import socket
from pathlib import Path

import pytest

from harness import need, wait_until, weight, workload

STATES = ("running_ns", "runnable_ns", "waiting_ns", "unknown_ns")
MS = 1_000_000


def scene(bpfprof, *arguments):
    """The capture, and what each thread said of itself, by tid."""
    capture = bpfprof.record("--", workload("scenes"), *arguments, env={"TASK_CLOCK": "1"})
    lines = [
        dict(re.findall(r"(\w+)=(\d+)", line)) for line in capture.recording.stdout.split("\n")[:-1]
    ]
    return capture, {int(line["tid"]): {k: int(v) for k, v in line.items()} for line in lines}


def wait_in(report, function):
    (wait,) = [
        w
        for w in report["waits"]
        if function in w["functions"] and w["kind"] != "page fault" and w["total_ns"] > 20 * MS
    ]
    return wait


def assert_the_kernel_agrees(capture, accounts):
    """Up to each thread's last words, after which it only exits."""
    threads = {thread["tid"]: thread for thread in capture.report()["threads"]}
    assert accounts and not capture.report()["summary"]["lost"]
    for thread in threads.values():
        assert sum(thread[state] for state in STATES) == thread["end_ns"] - thread["start_ns"]
    for tid, account in accounts.items():
        start, end = (f"{(account[k] - capture.info['start_ns']) / 1e9:f}s" for k in ("from", "to"))
        (counted,) = capture.report("--tid", tid, "--from", start, "--to", end)["threads"]
        assert counted["running_ns"] == pytest.approx(account["running"], rel=0.02)
        assert threads[tid]["runnable_ns"] >= account["runnable"] * 0.98 - 2 * MS


def path_ns(report):
    """The path's length, which must be that of the run, and have no gap."""
    steps = report["path"]
    assert all(a["end_ns"] == b["start_ns"] for a, b in zip(steps, steps[1:]))
    assert report["total"] == steps[-1]["end_ns"] - steps[0]["start_ns"]
    return report["total"]


def assert_the_path_spans_the_run(capture):
    root = min(capture.report()["processes"], key=lambda process: process["start_ns"])
    assert path_ns(capture.report("--view", "critical")) == root["end_ns"] - root["start_ns"]


@pytest.mark.host
@pytest.mark.quiet
def test_a_lock_convoy_waits_for_the_holder(bpfprof):
    capture, accounts = scene(bpfprof, "convoy", 4, 10, 8)
    report = capture.report("--view", "wait")
    wait = wait_in(report, "take_lock")
    assert wait["kind"] == "lock" and not wait["parked_ns"]
    assert wait["total_ns"] == pytest.approx(sum(a["blocked"] for a in accounts.values()), rel=0.02)
    assert wait["waker"]["thread"] == "member" and wait["waker"]["total_ns"] == wait["total_ns"]
    assert wait["waker"]["functions"][:2] == ["pthread_mutex_unlock", "release_lock"]
    assert_the_kernel_agrees(capture, accounts)
    assert_the_path_spans_the_run(capture)
    # One holder at a time, and all of them, make the elapsed time.
    on_path = capture.report("--view", "critical")["threads"]
    assert sum(thread["running_ns"] for thread in on_path) >= 4 * 10 * 7 * MS


@pytest.mark.host
@pytest.mark.quiet
def test_a_consumer_waits_for_its_producer_and_that_for_a_timer(bpfprof):
    capture, accounts = scene(bpfprof, "queue", 10, 40)
    report = capture.report("--view", "wait")
    blocked = {
        t["thread"]: accounts[t["tid"]]["blocked"]
        for t in report["threads"]
        if t["tid"] in accounts
    }
    sleep, starving = wait_in(report, "produce"), wait_in(report, "consumer")
    assert (sleep["kind"], sleep["count"], sleep["waker"]["source"]) == ("sleep", 10, "timer")
    assert sleep["total_ns"] == pytest.approx(blocked["producer"], rel=0.02)
    assert sleep["total_ns"] >= 400 * MS * 0.98
    assert starving["total_ns"] == pytest.approx(blocked["consumer"], rel=0.02)
    assert starving["waker"]["thread"] == "producer" and not starving["parked_ns"]
    critical = capture.report("--view", "critical")
    assert wait_in(critical, "produce")["total_ns"] == sleep["total_ns"]
    assert not any(
        "consumer" in wait["functions"] and wait["kind"] == "lock" for wait in critical["waits"]
    )


@pytest.mark.host
def test_a_pipeline_waits_for_its_slowest_stage(bpfprof):
    capture = bpfprof.record("-c", f"({workload('chain')} 200; echo done) | cat | wc -l")
    for reader, writer in [("cat", "sh"), ("wc", "cat")]:
        waits = capture.report("--view", "wait", "--thread", reader)["waits"]
        wait = max((w for w in waits if w["kind"] == "pipe"), key=lambda w: w["total_ns"])
        assert wait["waker"]["thread"] == writer and wait["total_ns"] > 100 * MS
    assert_the_path_spans_the_run(capture)
    critical = capture.report("--view", "critical")
    assert max(critical["threads"], key=lambda thread: thread["running_ns"])["thread"] == "chain"


@pytest.mark.host
@pytest.mark.quiet
def test_the_path_of_a_build_holds_its_chain_and_not_the_busy_job_beside_it(bpfprof, directory):
    # The decoy runs until the chain's last link has begun, so it is the busiest in any case.
    link = f"\t{workload('chain')} 100\n"
    (directory / "Makefile").write_text(
        "all: decoy third\n"
        "decoy:\n\t@until [ -e stop ]; do :; done\n"
        f"first:\n{link}second: first\n{link}\t@: >stop; exec sleep 0.3\nthird: second\n{link}"
    )
    capture = bpfprof.record("--", need("make"), "-s", "-j2", env={"MAKEFLAGS": ""})
    processes = capture.report()["processes"]
    (decoy,) = [process["pid"] for process in processes if "until" in process["command"]]
    chain = {process["pid"] for process in processes if process["name"] in ("chain", "sleep")}
    on_path = {p["pid"]: p["running_ns"] for p in capture.report("--view", "critical")["processes"]}
    # make does wait for the decoy's exec.
    assert len(chain) == 4 and chain <= set(on_path) and on_path.get(decoy, 0) < 10 * MS
    assert sum(on_path[pid] for pid in chain) > 290 * MS
    assert_the_path_spans_the_run(capture)
    assert re.search(r"PID +COMMAND\n(.*\n)*.* \d+ +chain 100\n", capture.read("report"))


@pytest.mark.host
@pytest.mark.quiet
def test_the_path_leaves_out_a_busy_decoy_and_an_idle_pool(bpfprof):
    capture, _ = scene(bpfprof, "relay", 3, 100)
    assert_the_path_spans_the_run(capture)
    frames = {frame for stack in capture.stacks("--view", "critical") for frame in stack.frames}
    assert "warm_up" in frames and "leg" in frames
    # They are killed at the end, and the last to go is what the end waits for.
    bystanders = capture.stacks("--view", "critical", "--focus", "^(decoy|idle_in_pool)$")
    assert weight(bystanders) < weight(capture.stacks("--view", "critical", "--focus", "^leg$")) / 3
    assert sum(t["thread"] == "leg" for t in capture.report("--view", "critical")["threads"]) == 3


@pytest.mark.host
def test_parked_threads_do_not_drown_the_wait_that_matters(bpfprof):
    capture, _ = scene(bpfprof, "relay", 1, 150)
    report = capture.report()
    pool, sleep = wait_in(report, "idle_in_pool"), wait_in(report, "warm_up")
    assert pool["parked_ns"] == pool["total_ns"] > 10 * sleep["total_ns"]
    assert report["waits"].index(sleep) < report["waits"].index(pool)
    assert "warm_up" in capture.recording.stderr.partition("WAITS")[2].partition("idle_in_pool")[0]


@pytest.mark.host
@pytest.mark.quiet
def test_more_threads_than_cpus_are_runnable_for_as_long_as_the_kernel_says(bpfprof):
    capture, accounts = scene(bpfprof, "contend", 5, 80)
    assert_the_kernel_agrees(capture, accounts)
    report = capture.report("--thread", "member")
    runnable = sum(account["runnable"] for account in accounts.values())
    assert runnable > 5 * 80 * MS and report["waits"][0]["kind"] in ("preempted", "queued")
    assert report["latency"][0]["total_ns"] == pytest.approx(runnable, rel=0.05)
    latency = report["latency"][0]
    assert latency["p50_ns"] <= latency["p90_ns"] <= latency["p99_ns"] <= latency["max_ns"]
    assert "other work took the CPU" in capture.recording.stderr


@pytest.mark.guest
def test_a_used_up_quota_is_throttling(bpfprof):
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+cpu")
    (root / "quota").mkdir()
    (root / "quota/cpu.max").write_text("20000 100000")
    script = f"echo $$ > {root}/quota/cgroup.procs; exec {workload('chain')} 150"
    waits = bpfprof.record("--", "sh", "-c", script).report("--view", "wait")["waits"]
    kernel_us = re.search(r"throttled_usec (\d+)", (root / "quota/cpu.stat").read_text())[1]
    (root / "quota").rmdir()
    (throttled,) = [wait["total_ns"] for wait in waits if wait["kind"] == "throttled"]
    assert throttled > 200 * MS and throttled == pytest.approx(int(kernel_us) * 1000, rel=0.3)


@pytest.mark.host
def test_redis_waits_in_poll_for_its_client(bpfprof, directory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = bpfprof.spawn(
        need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""
    )
    wait_until(lambda: "Ready to accept" in server.stdout.readline())
    client = bpfprof.hold(
        "sh",
        "-c",
        f"echo ready; read go; exec {need('redis-benchmark')} -p {port} -c 1 -n 3000 -t get -q",
    )
    recorder = bpfprof.start_recording("-p", f"{server.pid},{client.pid}")
    bpfprof.wait(client, status=0, input="\n")
    recorder.terminate()
    report = bpfprof.capture(recording=bpfprof.wait(recorder, status=0)).report(
        "--pid", server.pid, "--view", "wait"
    )
    blocked = [
        wait for wait in report["waits"] if wait["functions"] and wait["kind"] in ("poll", "lock")
    ]
    assert blocked[0]["kind"] == "poll" and blocked[0]["functions"][0] == "epoll_wait"
    assert all(
        wait["parked_ns"] for wait in blocked if "bioProcessBackgroundJobs" in wait["functions"]
    )
    wakers = bpfprof.capture().stacks("--view", "wait", "--wakers", "--tid", server.pid)
    assert any(stack.waker[-1:] == ["redis-benchmark"] for stack in wakers)
    path = bpfprof.capture().report("--view", "critical", "--tid", client.pid)
    assert {"redis-server", "redis-benchmark"} <= {step["thread"] for step in path["path"]}
