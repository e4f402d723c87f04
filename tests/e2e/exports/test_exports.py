"""What each export holds, by the tests' own readers. test_export_consumers.py asks outside ones."""
import collections
import json
import os
import re
import resource
import signal

import pytest

import export_readers as readers
from capture_file import read_blocks
from export_readers import Profile, export
from harness import wait_until
from perfetto_trace import Trace

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

FORMATS = ["folded", "svg", "pprof", "perfetto", "firefox", "speedscope", "chrome"]
SAMPLES, SWITCHES, THREADS = 160, 120, 8
ODD_NAMES = [
    "</script><b>",
    "a;b \"c\" 'd'",
    r"new\x0aline",
    "\\x1b[31mred\\",
    r"cut \xe2\x82",
    "<!--]]>&amp;",
]
RANGE = ["--from", "7ms", "--to", "21ms"]
SELECTIONS = [
    "cpu",
    "wait",
    "wall",
    "critical",
    "zones",
    "cpu --pid 1001 --ignore work_1",
    "wait --tid 1002,1003 " + " ".join(RANGE),
    "wall --thread cut* --focus work_[1-5] --to 30ms",
]


@pytest.fixture(scope="module")
def odd(shared):
    """Threads, functions and zones have names that could break a format."""
    settings = {"samples": SAMPLES, "switches": SWITCHES, "threads": THREADS, "stacks": 2000}
    return shared.synthesize("odd.data", **settings, zones=1, losses=2, odd_names=1)


@pytest.fixture(scope="module")
def plain(shared):
    settings = {"samples": SAMPLES, "switches": SWITCHES, "threads": THREADS, "stacks": 2000}
    return shared.synthesize("plain.data", **settings, zones=1)


def stacks_of(capture, name, view, *options):
    data = export(capture, name, "--view", view, *options)
    period = readers.period_of(capture)
    return {
        "folded": lambda: readers.folded_stacks(data, period if view == "cpu" else 1000),
        "svg": lambda: readers.svg_stacks(data, period if view == "cpu" else 1),
        "pprof": lambda: readers.pprof_stacks(data),
        "perfetto": lambda: readers.perfetto_stacks(data, period),
        "firefox": lambda: readers.firefox_stacks(data),
        "speedscope": lambda: readers.speedscope_stacks(data, f": {view}"),
        "chrome": lambda: readers.chrome_stacks(data),
    }[name]()


@pytest.mark.parametrize("selection", SELECTIONS)
def test_every_format_has_the_weights_of_report(odd, selection):
    view, *options = selection.split()
    expected = Profile.reported(odd, "--view", view, *options)
    for name in set(FORMATS) - {"folded", "perfetto"}:
        stacks = list(stacks_of(odd, name, view, *options))
        # Chrome's times are whole microseconds, and the graph leaves out its thinnest frames.
        within = {"chrome": 1000 * len(stacks) * (view != "cpu"), "svg": expected.weight // 2000}
        Profile(stacks).assert_matches(expected, within.get(name, 0))
    # Perfetto's samples have no weight, so they add up only in these.
    if view in ("cpu", "wait"):
        Profile(stacks_of(odd, "perfetto", view, *options)).assert_matches(expected)
    stacks = list(stacks_of(odd, "folded", view, *options))
    expected = Profile.reported(
        odd, "--view", view, *options, spell=lambda n: readers.spelled_out(n).replace(";", ":")
    )
    Profile(stacks).assert_matches(expected, 500 * len(stacks) * (view != "cpu"))


@pytest.mark.parametrize("name", FORMATS)
def test_wakers_follow_each_wait_and_cut_stacks_are_marked(plain, name):
    def shapes(stacks):
        kept = ([frame for frame in frames if frame != "(root)"] for frames, _ in stacks)
        return {tuple(frames) for frames in kept if frames[-1:] == ["worker-3"]}

    wakes = [wake for wake in plain.events("wake") if wake["waker"]["tid"] == 1003]
    woken = shapes(stacks_of(plain, name, "wait", "--wakers"))
    assert wakes and woken == shapes(stacks_of(plain, "folded", "wait", "--wakers"))
    assert len({frames[frames.index("--") :] for frames in woken}) in range(2, len(wakes) + 1)
    cut = sum(weight for frames, weight in stacks_of(plain, name, "cpu") if "[cut]" in frames)
    assert (
        cut == (SAMPLES - plain.info["stacks"]["samples"]["whole"]) * readers.period_of(plain) > 0
    )


@pytest.mark.parametrize("name", FORMATS)
def test_names_stay_text(odd, name):
    names = {frame for frames, _ in stacks_of(odd, name, "wall") for frame in frames}
    assert {n.replace(";", ":") if name == "folded" else n for n in ODD_NAMES} <= names
    if name not in ("pprof", "perfetto"):
        text = export(odd, name, "--view", "wall").decode()
        assert not re.search(r"[\x00-\x09\x0b-\x1f]|\\u00[01]", text)


def test_pprof_holds_every_threads_samples_whichever_view_is_chosen(bpfprof):
    capture = bpfprof.synthesize(samples=SAMPLES, switches=0, threads=THREADS, stacks=20)
    assert len(capture.report("--view", "critical")["threads"]) == 1
    profile = readers.pprof_profile(export(capture, "pprof", "--view", "critical"))
    assert sum(sample.weights[0] for sample in profile.samples) == SAMPLES


def times_by_state(capture, *options):
    return {
        (row["tid"], state): row[f"{state}_ns"]
        for row in capture.report("--view", "wall", *options)["threads"]
        for state in ("running", "runnable", "waiting", "unknown")
        if row[f"{state}_ns"]
    }


def add_up(pairs):
    sums = collections.Counter()
    for key, amount in pairs:
        sums[key] += amount
    return {key: amount for key, amount in sums.items() if amount}


@pytest.mark.parametrize("options", [[], ["--pid", "1001", *RANGE]])
def test_thread_states_add_up_to_those_of_report(odd, options):
    expected = times_by_state(odd, *options)
    words = {"Running": "running", "R": "runnable", "S": "waiting", "T": "unknown"}
    states = Trace(export(odd, "perfetto", *options)).states
    assert add_up(((s.tid, words[s.state]), s.end - s.start) for s in states) == expected

    events = json.loads(export(odd, "chrome", *options))["traceEvents"]
    states = [event for event in events if event["ph"] == "X" and event["tid"] > 10**7]
    assert (
        add_up(((e["tid"] - 10**7, e["cat"]), round(e["dur"] * 1000)) for e in states) == expected
    )

    profiles = readers.speedscope_profiles(export(odd, "speedscope", *options))
    assert expected == add_up(
        ((int(match[1]), frames[0]), ns)
        for name, stacks in profiles.items()
        if (match := re.search(r"\((\d+)\): states$", name))
        for frames, ns in stacks
    )

    profile = json.loads(export(odd, "firefox", *options))
    words = {"Waiting": "waiting", "Runnable": "runnable"}
    categories = [words.get(category["name"]) for category in profile["meta"]["categories"]]
    assert {key: ns for key, ns in expected.items() if key[1] in words.values()} == add_up(
        ((thread["tid"], state), round((marker["endTime"] - marker["startTime"]) * 1e6))
        for thread in profile["threads"]
        for marker in readers.firefox_rows(thread["markers"])
        if (state := categories[marker["category"]])
    )


def test_perfetto_has_the_cpus_wakers_and_process_tree_of_the_capture(plain):
    trace, start = Trace(export(plain, "perfetto")), plain.info["start_ns"]
    assert {(s.start, s.tid, s.cpu) for s in trace.states if s.state == "Running" and s.start} == {
        (e["time_ns"] - start, e["tid"], e["cpu"]) for e in plain.events("switch_in")
    }
    assert {(s.start, s.tid, s.waker) for s in trace.states if s.waker} == {
        (e["time_ns"] - start, e["tid"], e["waker"]["tid"]) for e in plain.events("wake")
    }
    assert {(s.time, s.tid, s.cpu) for s in trace.samples} == {
        (e["time_ns"] - start, e["tid"], e["cpu"]) for e in plain.events("sample")
    }
    assert {pid: (p.parent, p.words) for pid, p in trace.processes.items()} == {
        1000: (None, ["made-up", "--serve"]),
        1001: (1000, ["made-up", "--serve"]),
    }
    assert trace.thread_names == {1000 + number: f"worker-{number}" for number in range(THREADS)}


def test_zones_counters_and_flows_are_carried(plain):
    """Each tick has a request with a parse inside it, a counter's value, and an end of a flow."""
    values = [tick % 50 for tick in range(SAMPLES)]
    trace = Trace(export(plain, "perfetto"))
    assert collections.Counter((s.name, s.depth, s.category) for s in trace.slices if s.end) == {
        ("request", 0, "made-up"): SAMPLES,
        ("parse", 1, "made-up"): SAMPLES,
    }
    assert [count.value for count in sorted(trace.counts)] == values
    assert sum(piece.tid is None for piece in trace.slices) == SAMPLES // 16

    events = json.loads(export(plain, "chrome"))["traceEvents"]
    kinds = collections.Counter((event["ph"], event["name"]) for event in events)
    assert kinds["X", "request"] == kinds["X", "parse"] == kinds["i", "tick"] == SAMPLES
    assert kinds["s", "flow"] == kinds["f", "flow"] == SAMPLES // 2
    counts = sorted((event["ts"], event["args"]["value"]) for event in events if event["ph"] == "C")
    assert [value for _, value in counts] == values

    profile = json.loads(export(plain, "firefox"))
    markers = [row for t in profile["threads"] for row in readers.firefox_rows(t["markers"])]
    names = collections.Counter(profile["shared"]["stringArray"][row["name"]] for row in markers)
    assert {names[name] for name in ("request", "parse", "job", "queue length")} == {SAMPLES}


@pytest.mark.parametrize("options", [[], RANGE])
def test_zones_keep_their_times(plain, options):
    expected = Profile.reported(plain, "--view", "zones", *options)
    data = export(plain, "speedscope", *options)
    Profile(readers.speedscope_stacks(data, "zone timeline")).assert_matches(expected)
    zones = Trace(export(plain, "perfetto", *options)).slices
    assert (
        add_up((zone.name, zone.end - zone.start) for zone in zones if zone.end) == expected.total
    )


@pytest.mark.parametrize("processes, ends", [(1, 2), (2, 1)])
def test_flows_join_only_within_a_process(bpfprof, processes, ends):
    """The two ends of each flow are on neighbouring threads, which take turns at the processes."""
    capture = bpfprof.synthesize(samples=20, switches=0, processes=processes, zones=1)
    flows = Trace(export(capture, "perfetto")).flows
    assert [len(events) for events in flows.values()] == [ends] * (20 // ends)


def test_losses_and_the_critical_path_have_tracks(odd):
    trace = Trace(export(odd, "perfetto", "--view", "critical"))
    losses = [piece for piece in trace.slices if piece.category == "loss"]
    assert [loss.arguments["count"] for loss in losses] == [7, 7]
    assert {trace.thread_names[loss.tid] for loss in losses} == {"lost switches"}
    steps = [piece for piece in trace.slices if piece.category == "critical"]
    assert sum(step.end - step.start for step in steps) == odd.report("--view", "critical")["total"]


def test_two_captures_with_the_same_ids_keep_their_threads_apart(plain):
    trace = Trace(export(plain, "perfetto", plain.path))
    assert len(trace.samples) == 2 * SAMPLES and len(trace.processes) == 4
    assert len({state.tid for state in trace.states}) == 2 * THREADS
    threads = json.loads(export(plain, "firefox", plain.path))["threads"]
    assert len({thread["tid"] for thread in threads}) == 2 * THREADS
    assert sum(thread["isMainThread"] for thread in threads) == 4


@pytest.mark.parametrize("name", FORMATS)
def test_a_capture_without_samples_gives_a_valid_export_and_a_warning(bpfprof, name):
    capture = bpfprof.synthesize(samples=0, switches=0)
    assert not [weight for _, weight in stacks_of(capture, name, "cpu") if weight]
    result = bpfprof.run("export", "-f", name, "-o", "out", status=0)
    assert re.fullmatch(
        r"bpfprof: warning: the export (is empty|has no stacks): .*no samples.*\n", result.stderr
    )


@pytest.mark.parametrize("blocks", [1, None], ids=["no thread", "whole"])
def test_every_format_is_valid_and_clean_under_the_sanitizers(sanitized, odd, blocks):
    ends = [block.start for block in read_blocks(odd.path)]
    capture = sanitized.capture()
    capture.path.write_bytes(odd.path.read_bytes()[: None if blocks is None else ends[blocks]])
    capture.info = odd.info
    for name in FORMATS:
        stacks = list(stacks_of(capture, name, "critical", "--wakers"))
        assert bool(stacks) == (blocks is None)


def test_a_diffs_flame_graph_is_red_where_own_time_grew_and_blue_where_it_shrank(bpfprof):
    """The two have the same stacks, and their switches make the random samples differ."""
    old, new = (
        bpfprof.synthesize(f"{switches}.data", samples=300, switches=switches, threads=2, stacks=20)
        for switches in (10, 20)
    )
    growth = collections.Counter()
    for capture, sign in (old, -1), (new, 1):
        for stack in capture.stacks():
            growth[("all", stack.thread, *stack.frames)] += sign * stack.weight
    bpfprof.run("diff", old.path, new.path, "-o", "diff.svg", status=0)
    data, path, signs = (bpfprof.directory / "diff.svg").read_bytes(), [], set()
    fills = re.findall(r'fill="#(\w{6})"', data.decode())
    for (name, depth, _, _), fill in zip(readers.svg_frames(data), fills, strict=True):
        path[depth:] = [name]
        red, _, blue = bytes.fromhex(fill)
        if change := growth[tuple(path)]:
            assert (red - blue) * change > 0, path
            signs.add(change > 0)
    assert signs == {True, False}


def test_the_extension_picks_the_format(plain):
    extensions = "folded svg pb.gz pftrace firefox.json speedscope.json json".split()
    for name, extension in zip(FORMATS, extensions, strict=True):
        plain.read("export", "-o", f"out.{extension}")
        assert (plain.path.parent / f"out.{extension}").read_bytes() == export(plain, name)


@pytest.mark.parametrize("name", FORMATS)
def test_a_failed_export_leaves_the_old_file(bpfprof, plain, name):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (bpfprof.directory / "out").write_text("good")
    arguments = ["export", plain.path, "-f", name, "-o"]
    result = bpfprof.run(*arguments, "out", status=1, preexec_fn=limit_files)
    assert result.stderr.startswith("bpfprof: cannot write out: File too large\n  raise ulimit -f")
    assert [(file.name, file.read_text()) for file in bpfprof.directory.iterdir()] == [
        ("out", "good")
    ]
    assert "No space left" in bpfprof.run(*arguments, "/dev/full", status=1).stderr


def test_an_interrupted_export_leaves_the_old_file(bpfprof, odd):
    """Its warning of losses comes once the output is open, and blocks on a pipe that is full."""
    (bpfprof.directory / "out.json").write_text("good")
    unread, full = os.pipe()
    with open(unread), open(full, "wb", buffering=0) as pipe:
        os.set_blocking(full, False)
        while pipe.write(b"x" * 4096):
            pass
        os.set_blocking(full, True)
        process = bpfprof.start("export", odd.path, "-o", "out.json", stderr=pipe)
        wait_until(lambda: "pipe_write" in open(f"/proc/{process.pid}/wchan").read())
        process.send_signal(signal.SIGINT)
        bpfprof.wait(process, status=-signal.SIGINT)
    assert [file.read_text() for file in bpfprof.directory.iterdir()] == ["good"]


@pytest.mark.parametrize("name, extension", [("pprof", ".pb.gz"), ("perfetto", ".pftrace")])
def test_binary_output_to_a_terminal_is_refused(terminal, plain, name, extension):
    assert terminal.start("export", plain.path, "-f", name).wait() == 1
    terminal.read_until(b"redirect the output\r\n")
    assert terminal.screen.decode().startswith(f"bpfprof: will not write {name} to a terminal")
    assert f"-o FILE{extension}" in terminal.screen.decode()


def test_a_terminal_shows_the_progress_and_then_loses_it(bpfprof, terminal, plain):
    """The export is more than a pipe holds, so it cannot end before that is read."""
    os.mkfifo(bpfprof.directory / "out.json")
    with open(os.open(bpfprof.directory / "out.json", os.O_RDONLY | os.O_NONBLOCK)) as fifo:
        process = terminal.start("export", plain.path, "-o", "out.json")
        terminal.read_until("writing chrome · ".encode())
        os.set_blocking(fifo.fileno(), True)
        assert fifo.read().endswith("]}\n")
    assert process.wait() == 0
    terminal.read_until(b"\r\033[K")
    assert b"\n" not in terminal.screen
