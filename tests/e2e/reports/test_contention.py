"""Contention is known by behaviour in any language, and comes with its holder."""
import re

import pytest

from harness import BUILD, SOURCES, need, output_of, workload

pytestmark = pytest.mark.host

CPU_KINDS = ("queued", "preempted", "throttled")


def blocked(capture, *options):
    waits = capture.report("--show", "waits", *options)["waits"]
    return [row for row in waits if row["kind"] not in CPU_KINDS]


def assert_convoy_leads(capture, own_function=None):
    """Each workload has 12 idle threads, which wait longer in all than the 8 in its convoy."""
    convoy, *others = blocked(capture)
    assert convoy["kind"] == "lock" and convoy["count"] >= 20 and not convoy["parked_ns"]
    assert convoy["contention_ns"] > convoy["total_ns"] / 2
    assert convoy["holder"]["state"] == "waiting"
    assert convoy["holder"]["tid"] in [row["tid"] for row in capture.report()["threads"]]
    assert not own_function or own_function in convoy["functions"]
    pool = max(others, key=lambda row: row["parked_ns"])
    assert pool["parked_ns"] > 0.9 * pool["total_ns"] and pool["total_ns"] > convoy["total_ns"]
    assert re.search(r" lock +.*\n( +on .*\n)? +(\S+% )?held by ", capture.recording.stderr)
    return convoy


@pytest.mark.parametrize("lock, variable", [("mutex", "ledger"), ("futex", "turnstile")])
def test_c(bpfprof, lock, variable):
    capture = bpfprof.record("--", workload("convoy"), lock)
    convoy = assert_convoy_leads(capture, "handle")
    assert convoy["holder"]["thread"] == "request"
    assert "write_ledger" in convoy["holder"]["functions"]
    resources = {row["name"]: row for row in capture.report()["resources"]}
    assert resources[variable]["holder"]["thread"] == "request"
    assert resources["jobs"]["holder"] is None and resources["jobs"]["parked_ns"]

    def parked_shares(*options):
        rows = blocked(capture, *options)
        return {tuple(r["functions"]): round(r["parked_ns"] / r["total_ns"], 2) for r in rows}

    whole = parked_shares()
    one_of_the_pool = next(r["tid"] for r in capture.report()["threads"] if r["thread"] == "pool")
    for options in (
        ["--tid", one_of_the_pool],
        ["--tid", convoy["holder"]["tid"]],
        ["--focus", "await_job"],
        ["--from", "0.2", "--to", "0.25"],
    ):
        assert parked_shares(*options).items() <= whole.items()


def test_cxx(bpfprof, directory):
    output_of(need("g++"), "-O1", "-pthread", "-o", directory / "convoy", SOURCES / "convoy.cc")
    assert_convoy_leads(bpfprof.record("--", "./convoy"), "handle")


def test_rust(bpfprof, directory):
    """Needs Rust 1.63 or later."""
    output_of(need("rustc"), "-O", "-o", directory / "convoy", SOURCES / "convoy.rs")
    convoy = assert_convoy_leads(bpfprof.record("--", "./convoy"), "convoy::handle")
    assert convoy["resource"]["name"].startswith("convoy::LEDGER")


def test_python(bpfprof):
    assert_convoy_leads(bpfprof.record("--", need("python3"), SOURCES / "convoy.py"))


@pytest.fixture(scope="module")
def java(shared):
    source = SOURCES / "Convoy.java"
    output_of(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", shared.directory, source)
    return lambda *arguments: shared.record("--", need("java"), *arguments)


@pytest.mark.parametrize("flags, lock", [([], "monitor"), (["-XX:+PreserveFramePointer"], "lock")])
def test_java(java, flags, lock):
    assert assert_convoy_leads(java(*flags, "Convoy", lock))["holder"]["thread"] == "request"


def test_java_with_cut_stacks_has_its_lock_and_its_pool_in_one_row(java):
    row = blocked(java("Convoy", "lock"))[0]
    assert "Unsafe_Park" in row["functions"] and row["holder"]["thread"] == "request"
    # Each of the 96 turns takes 10 ms, and several threads wait for it.
    assert row["contention_ns"] > 2 * 96 * 10_000_000


def test_an_idle_go_program_has_no_contention_and_waits_in_no_stall(bpfprof, directory):
    environment = {"GOCACHE": str(BUILD / "go-cache"), "PATH": "/usr/bin:/bin"}
    output_of(need("go"), "build", "-o", directory, SOURCES / "ticker.go", env=environment)
    capture = bpfprof.record("--", "./ticker")
    locks = [row for row in blocked(capture) if row["kind"] == "lock"]
    assert sum(row["contention_ns"] for row in locks) < sum(row["total_ns"] for row in locks) / 10
    assert not [row for row in capture.report()["stalls"] if row["kind"] in ("lock", "poll")]
