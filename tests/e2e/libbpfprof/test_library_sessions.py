"""libbpfprof's sessions and events, with each compiler and sanitizer."""
import json
import os
import re
from pathlib import Path

import pytest

import library
from library import TRACING, flatten, outline, tally
from perfetto_trace import Trace, query

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]
each_build, each_plain_build = library.each_build, library.each_plain_build
one_build = library.one_build


@pytest.mark.parametrize(
    "scenario",
    ["life_cycle", "ownership", "one_of_many_starts_wins", "attachments", "struct_sizes"]
    + ["bad_outputs", "no_signal_is_handled", "timer_stops_its_own_session"],
)
def test_controller(each_build, scenario):
    each_build.run("sessions", scenario)


def test_the_ring_is_touched_only_as_used(one_build):
    one_build.run("sessions", "ring_is_touched_as_used")


def test_clear_drops_what_is_buffered_and_keeps_the_categories(each_build):
    each_build.run("sessions", "cleared")
    assert outline(each_build.spans()) == "after"


def test_a_daemon_may_close_the_traces_descriptor(one_build):
    one_build.run("sessions", "descriptors_closed")
    assert outline(one_build.spans()) == "kept"


def test_the_default_path_is_a_private_temporary_file_or_the_variables(one_build):
    path = Path(json.loads(one_build.run("sessions", "default_path").stdout)["path"])
    assert (path.parent, path.suffix) == (one_build.directory, ".pftrace")
    assert path.stat().st_mode & 0o777 == 0o600
    output = one_build.run("sessions", "default_path", env={"BPFPROF_TRACE_PATH": "x.json"}).stdout
    assert json.loads(output)["path"] == str(one_build.directory / "x.json")


def test_the_path_alone_starts_nothing(one_build):
    one_build.run("sessions", "one_instant", "x", env={"BPFPROF_TRACE_PATH": "x.json"})
    assert not os.listdir(one_build.directory)


def test_a_temporary_file_that_nobody_asked_about_is_named(one_build):
    said = one_build.run("sessions", "one_instant", "x", env={"BPFPROF_TRACE": "1"}, says=1).stderr
    assert [piece.name for piece in Trace(Path(said.split()[-1]).read_bytes()).slices] == ["x"]


@pytest.mark.parametrize(
    "name, value",
    [("SECONDS", "soon"), ("SECONDS", "-1"), ("RING_KB", "1e9"), ("RING_KB", "9" * 30)]
    + [("DEPTH", "1.5"), ("MIN_DURATION", "5"), ("MIN_DURATION", "5\nparsecs")],
)
def test_a_malformed_variable_gets_one_warning_and_is_ignored(one_build, name, value):
    env = {f"BPFPROF_TRACE_{name}": value}
    assert outline(one_build.trace("sessions", "one_instant", "x", env=env, says=1)) == "x"
    assert f"BPFPROF_TRACE_{name}=" in one_build.last.stderr
    one_build.run("sessions", "life_cycle", env=env, says=1)


@pytest.mark.parametrize(
    "env, cause",
    [
        ({"BPFPROF_TRACE": "yes"}, "must be 1 or 0"),
        ({"BPFPROF_TRACE_PATH": "missing/trace.json"}, "No such file"),
        ({"BPFPROF_TRACE_PATH": "/dev/full"}, "No space left"),
        ({"BPFPROF_TRACE_PATH": "x" * 5000}, "too long"),
        ({"BPFPROF_RECORDER": "bpfprof-test-nobody-listens"}, "it has ended"),
    ],
)
def test_the_host_runs_on_after_one_warning(one_build, env, cause):
    run = one_build.run("sessions", "one_instant", "x", env={**TRACING, **env}, says=1)
    assert cause in run.stderr


def test_children_leave_their_parents_trace_alone(each_build):
    assert outline(each_build.trace("sessions", "forked")) == "across the fork(parent)"
    of_executed_child = f"trace.{int(each_build.last.stdout)}.json"
    assert outline(each_build.spans(of_executed_child)) == "executed child"
    assert len(os.listdir(each_build.directory)) == 2


def test_every_kind_of_event_reaches_perfetto(each_build):
    run = each_build.run("events", "every_kind", env={**TRACING, "BPFPROF_TRACE_PATH": "t.pftrace"})
    started, ended = map(int, run.stdout.split())
    trace = Trace((each_build.directory / "t.pftrace").read_bytes())
    assert [(s.name, s.category, s.depth, trace.thread_names.get(s.tid)) for s in trace.slices] == [
        ("outer", "work", 0, "producer"),
        ("inner", "work", 1, "producer"),
        ("first", "work", 2, "producer"),
        ('"se\\x0acond\\xff', "default", 2, "producer"),
        ("job", "queue", 0, "producer"),
        ("take", "queue", 0, "consumer"),
        ("job", "queue", 1, "consumer"),
        ("frame", "frame", 0, None),
    ]
    outer = trace.slices[0]
    assert started <= outer.start and outer.start + 2_000_000 <= outer.end <= ended
    assert [(count.name, count.value) for count in trace.counts] == [("length", 2.5)]
    assert [trace.thread_names[tid] for _, tid in trace.flows[42]] == ["producer", "consumer"]


@pytest.mark.optional
@pytest.mark.parametrize("path", ["trace.pftrace", "trace.json"])
def test_perfettos_own_reader_finds_no_fault(one_build, path):
    one_build.run("events", "every_kind", env={**TRACING, "BPFPROF_TRACE_PATH": path})
    sql = """select (select count(*) from slice), (select count(*) from flow),
        (select value from counter),
        (select count(*) from stats where severity != 'info' and value > 0)"""
    assert query(one_build.directory / path, sql) == [["8", "1", "2.500000", "0"]]


def test_only_the_chosen_categories_are_recorded(one_build):
    spans = one_build.trace("events", "every_kind", env={"BPFPROF_TRACE_CATEGORIES": "wor, queue "})
    assert outline(spans) == "take"


def counter_values(runner, tid=None):
    counters = (event for event in runner.events() if event["ph"] == "C")
    return [event["args"]["value"] for event in counters if tid in (None, event["tid"])]


def test_a_full_ring_keeps_the_newest_events_and_counts_the_rest(each_build):
    each_build.trace("events", "numbered", 5000, env={"BPFPROF_TRACE_RING_KB": "64"})
    values, result = counter_values(each_build), each_build.result
    assert 1000 < len(values) < 2000 and values == list(range(5000 - len(values), 5000))
    assert result["events"] + result["dropped"] == 3 * 5000
    assert each_build.events()[-1]["args"]["dropped"] == result["dropped"]


def test_threads_record_side_by_side(each_build):
    each_build.trace("events", "four_counters")
    tids = {event["tid"] for event in each_build.events() if event["ph"] == "C"}
    assert [counter_values(each_build, tid) for tid in tids] == 4 * [list(range(1000))]


def test_more_threads_may_come_and_go_than_can_be_alive(one_build):
    assert tally(one_build.trace("events", "thread_churn", 4200)) == {"left open": 4200}


@pytest.mark.parametrize("threads, traced", [(5000, 5000), (16500, 16384)])
def test_each_event_of_thousands_of_threads_is_traced_or_counted(one_build, threads, traced):
    env = {"BPFPROF_TRACE_CATEGORIES": "wanted"}
    spans = one_build.trace("events", "threads_at_once", threads, env=env, says=threads > traced)
    notice = {"events lost": 1} if threads > traced else {}
    assert tally(spans) == {"alive": traced, "arrived": traced, **notice}
    assert len({span.tid for span in spans if span.name == "alive"}) == traced
    assert one_build.result["dropped"] == 3 * (threads - traced)


def test_a_title_stays_out_of_the_trace(one_build):
    assert outline(one_build.trace("events", "titled")) == "working"
    names = [event["args"]["name"] for event in one_build.events() if event["ph"] == "M"]
    assert names == ["events", "db ***"]


def test_dead_threads_give_their_part_of_a_small_ring_back(each_build):
    spans = each_build.trace(
        "events", "thread_churn", 60, env={"BPFPROF_TRACE_RING_KB": "128"}, says=1
    )
    dropped = int(re.search(r"(\d+) dropped", each_build.last.stderr)[1])
    assert tally(spans)["left open"] == 60 - dropped == 32


def test_names_beyond_the_text_area_share_one(one_build):
    names = tally(one_build.trace("events", "endless_names"))
    assert sum(names.values()) == 5000 and 0 < names["(too many names)"] < 1000


def test_an_unbalanced_zone_end_ends_nothing_and_gets_one_warning(each_build):
    spans = each_build.trace("events", "unbalanced", says=1)
    assert outline(spans) == "outer(inner(twice still inside)) never ended"
    assert "ignored 4 of the calls to bpfprof_zone_end()" in each_build.last.stderr


def test_recording_takes_no_lock_allocation_or_system_call(each_plain_build):
    each_plain_build.run("events", "real_time", says=1)
    categories = {span.category for span in flatten(each_plain_build.spans())}
    assert {"audio", "function", "frame"} <= categories


@pytest.mark.parametrize("plugin", ["plugin.so", "plugin_static.so"])
def test_a_plugin_unloads_with_its_timer_pending_and_leaks_nothing(each_build, plugin):
    rounds = int(os.environ.get("BPFPROF_TEST_RELOADS", 20))
    if each_build.variant == "gcc-O2":
        rounds = max(rounds, 1000)
    env = {"BPFPROF_TRACE_SECONDS": "1000"}
    spans = each_build.trace("reload", rounds, each_build.path(plugin), env=env)
    assert outline(spans) == "process(block)"
    early, late = each_build.last.stdout.splitlines()
    assert early == late or each_build.variant.endswith("san")


@pytest.mark.parametrize("plugin", ["plugin.so", "plugin_static.so"])
@pytest.mark.parametrize("extension", ["json", "pftrace"])
def test_each_load_of_a_plugin_keeps_its_trace(one_build, plugin, extension):
    def slices(name):
        if extension == "json":
            return [span.name for span in flatten(one_build.spans(name))]
        return [piece.name for piece in Trace((one_build.directory / name).read_bytes()).slices]

    env = {**TRACING, "BPFPROF_TRACE_PATH": f"t.{extension}", "BPFPROF_TRACE_SECONDS": "1000"}
    expected = {f"t.{extension}"}
    # The second run replaces the first one's first file, as any rerun does.
    for loads in (3, 7):
        host = one_build.bpfprof.spawn(
            one_build.path("reload"), loads, one_build.path(plugin), env=env
        )
        assert not one_build.bpfprof.wait(host, 0).stderr
        expected |= {f"t.{host.pid}.{number}.{extension}" for number in range(1, loads)}
        assert set(os.listdir(one_build.directory)) == expected
    assert [slices(name) for name in expected] == 9 * [["process", "block"]]


def traces_left_by(runner, scenario):
    runner.run("sessions", scenario, env={"BPFPROF_TRACE_PATH": "env.json"})
    return {
        re.sub(r"\d+", "PID", name, count=1): outline(runner.spans(name))
        for name in os.listdir(runner.directory)
    }


def test_the_trace_of_a_process_that_still_runs_is_left_alone(one_build):
    assert traces_left_by(one_build, "child_after_the_stop") == {
        "moved.json": "parent",
        "env.PID.json": "child",
        "env.PID.1.json": "child again",
    }


def test_a_process_replaces_only_a_trace_that_it_stopped_and_names_again(one_build):
    assert traces_left_by(one_build, "paths_used_again") == {
        "env.json": "first",
        "env.PID.1.json": "second",
        "own.json": "kept",
        "own.PID.1.json": "next user",
        "own.PID.2.json": "next user again",
    }


def test_a_file_that_is_no_trace_is_left_alone(one_build):
    path = one_build.directory / "trace.json"
    path.write_text('{"results": 1}')
    assert "no trace" in one_build.run("sessions", "one_instant", "x", env=TRACING, says=1).stderr
    assert path.read_text() == '{"results": 1}'


def test_the_example_host_gets_its_plugins_trace(one_build):
    spans = one_build.trace("plugin_host", one_build.path("plugin.so"))
    assert tally(spans) == {"process": 100, "block": 100}
