"""The programs that the exports are for load them, and find what `report --json` says."""
import base64
import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest

import export_readers as readers
from capture_file import capture_of_samples, read_blocks
from export_readers import Profile, export
from harness import (
    BUILD,
    PATIENCE_S,
    SOURCES,
    compile_workload,
    need,
    output_of,
    wait_until,
    workload,
)
from perfetto_trace import Trace, query

pytestmark = pytest.mark.host

NODE_MODULES = BUILD / "frontend" / "node_modules"
HANDOFFS = 20


def first_installed(what, *paths):
    found = [path for pattern in paths for path in sorted(glob.glob(str(pattern)))]
    if not found:
        pytest.skip(
            f"NOT TESTED: {what} is not installed; run scripts/deps outside and make test-needs"
        )
    return found[0]


def saved(capture, file_name, *options):
    path = capture.path.with_name(file_name)
    capture.read("export", "-o", path, *options)
    return path


@pytest.fixture(scope="module")
def real(shared):
    """A shell, a program that spins in inlined calls, and two threads that wake each other."""
    program = compile_workload("inlines", shared.directory / "inlines", "-g", "-Wl,--build-id")
    return shared.record("-c", f"{program} 150; {workload('handoff')} pipe {HANDOFFS}; exit")


@pytest.fixture(scope="module")
def odd(shared):
    return shared.synthesize("odd.data", samples=200, switches=99, zones=1, losses=2, odd_names=1)


@pytest.fixture(scope="module")
def empty(shared):
    """It ends before its first thread."""
    capture = shared.synthesize("empty.data")
    os.truncate(capture.path, read_blocks(capture.path)[1].start)
    return capture


def pprof(path, *options):
    program = first_installed("Go", "/usr/lib/go-*/pkg/tool/*/pprof")
    return output_of(program, "-symbolize=none", *options, path)


def pprof_top(path, *options):
    text = pprof(path, "-top", "-unit=ns", "-nodefraction=0", "-nodecount=1000000", *options)
    profile = Profile()
    profile.weight = int(re.search(r"of (\d+)ns total", text)[1])
    for own, total, name in re.findall(
        r"^ *(\d+)n?s? +\S+% +\S+% +(\d+)ns +\S+%  (.*)", text, re.M
    ):
        name = re.sub(r" \((partial-)?inline\)$", "", name)
        if name not in readers.LABELS:
            profile.self[name], profile.total[name] = int(own), int(total)
    return profile


@pytest.mark.parametrize("view", ["cpu", "wait", "wall", "critical"])
def test_pprof_finds_the_functions_of_report(real, view):
    path = saved(real, "real.pb.gz", "--view", view)
    pprof_top(path).assert_matches(Profile.reported(real, "--view", view))
    pprof_top(path, "-sample_index=wait").assert_matches(Profile.reported(real, "--view", "wait"))


def test_pprof_finds_lines_inlines_build_ids_and_labels(real):
    path, program = saved(real, "real.pb.gz"), real.path.with_name("inlines")
    lines = (SOURCES / "inlines.c").read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "the hot call" in text)
    assert re.search(
        rf" sort \S*/inlines.c:{line} \(inline\)", pprof(path, "-top", "-lines", "-cum")
    )
    build_id = re.search(r"Build ID: (\w+)", output_of(need("readelf"), "-n", program))[1]
    assert f" {program} {build_id} [FN][FL][LN][IN]" in pprof(path, "-raw")

    consumer = next(
        row for row in real.report("--view", "wait")["threads"] if row["thread"] == "consumer"
    )
    focus = ["-relative_percentages", f"-tagfocus=tid={consumer['tid']}"]
    assert pprof_top(path, "-sample_index=wait", *focus).weight == consumer["weight"]
    tags = pprof(path, "-tags", "-sample_index=wait", *focus)
    labels = {
        "host": os.uname().nodename,
        "process": "producer",
        "thread": "consumer",
        "wait": "pipe",
    }
    for key, value in labels.items():
        assert re.search(rf" {key}: Total.*\n(.+\n)*.*: {re.escape(value)}\n", tags)


def test_pprof_takes_odd_names_and_an_empty_profile(odd, empty):
    pprof_top(saved(odd, "odd.pb.gz")).assert_matches(Profile.reported(odd))
    assert "0% of 0 total" in pprof(saved(empty, "empty.pb.gz"), "-top")


@pytest.mark.parametrize("which", ["real", "odd"])
def test_flamegraph_pl_takes_every_folded_line(request, which):
    capture = request.getfixturevalue(which)
    script = first_installed("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    command = [need("perl"), script, "--minwidth=0", saved(capture, "out.folded")]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    facts = capture.report()
    assert not result.stderr and f"<title>all ({facts['total']:,} samples" in result.stdout
    top = max(facts["functions"], key=lambda row: row["total"])
    widths = re.findall(rf"<title>{top['function']} \(([\d,]+) samples", result.stdout)
    assert sum(int(width.replace(",", "")) for width in widths) == top["total"]


@pytest.mark.unprivileged
@pytest.mark.parametrize("thread, function", [("worker 1", "f"), ("w", "step 2.5")])
def test_flamegraph_pl_takes_no_name_for_a_count(bpfprof, thread, function):
    path = bpfprof.directory / "bpfprof.data"
    path.write_bytes(capture_of_samples(thread, [("/bin/a", function)], [[]] * 3 + [[0]] * 4))
    script = first_installed("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    graph = output_of(need("perl"), script, saved(bpfprof.capture(), "out.folded"))
    widths = re.findall(r"<title>([^<]*) \((\d+) samples", graph)
    assert sorted(widths) == sorted([("all", "7"), (thread, "7"), (function, "4")])


def test_protoc_decodes_every_perfetto_packet(real):
    with open(saved(real, "real.pftrace"), "rb") as trace:
        text = output_of(need("protoc"), "--decode_raw", stdin=trace)
    assert text.count("\n  66 {\n") == real.report()["total"]


def test_perfetto_has_real_wakers_exits_lines_and_children(real):
    trace = Trace(export(real, "perfetto"))
    tids = {name: tid for tid, name in trace.thread_names.items()}
    woken = [s for s in trace.states if (s.tid, s.waker) == (tids["consumer"], tids["producer"])]
    assert len(woken) > HANDOFFS, "it is created, and then woken for each hand-off"
    assert sum(s.tid == tids["producer"] and s.waker == 0 for s in trace.states) >= HANDOFFS // 2
    assert {trace.processes[tids[name]].parent for name in ("inlines", "producer")} == {tids["sh"]}
    files = {frame.file for s in trace.samples for frame in s.frames if frame.function == "sift"}
    assert files == {str(SOURCES / "inlines.c")}


@pytest.mark.optional
@pytest.mark.parametrize("which", ["real", "odd"])
def test_the_trace_processor_finds_the_samples_and_states_of_report(request, which):
    capture = request.getfixturevalue(which)
    rows = query(
        saved(capture, "out.pftrace"),
        """
        select 'fault', name, value from stats where severity != 'info' and value > 0
        union all select 'self', hex(frame.name), count(*) from perf_sample
            join stack_profile_callsite site on site.id = callsite_id
            join stack_profile_frame frame on frame.id = frame_id group by 2
        union all select 'state', tid || ' ' || state, sum(dur) from thread_state
            join thread using (utid) where dur > 0 group by 2
        """,
    )
    assert not [row for row in rows if row[0] == "fault"]
    period = readers.period_of(capture)
    found = Profile(
        ([bytes.fromhex(n).decode()], int(c) * period) for k, n, c in rows if k == "self"
    )
    expected = Profile.reported(capture)
    assert (found.weight, +found.self) == (expected.weight, +expected.self)
    times = {key: int(ns) for kind, key, ns in rows if kind == "state"}
    for row in capture.report("--view", "wall")["threads"]:
        for state, letters in ("running", "Running"), ("runnable", "R R+"), ("waiting", "S D"):
            ns = sum(times.get(f"{row['tid']} {letter}", 0) for letter in letters.split())
            assert ns == row[f"{state}_ns"]


def through_speedscope(browser, path):
    """What speedscope has understood of a file, as its own Export button writes it."""
    page = first_installed("speedscope", NODE_MODULES / "speedscope/dist/release/index.html")
    loader = path.with_name("loader.js")
    contents = base64.b64encode(path.read_bytes()).decode()
    loader.write_text(f'speedscope.loadFileFromBase64("{path.name}", "{contents}")')
    browser.open(page, f"#localProfilePath={loader}")
    browser.wait_for("/Time Order|Something went wrong/.test(document.body.innerText)")
    assert "Time Order" in browser.text() and not browser.errors
    browser.evaluate("URL.createObjectURL = blob => { window.saved = blob; return '#' }")
    browser.evaluate("HTMLAnchorElement.prototype.click = () => {}")
    browser.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: 's', ctrlKey: true}))")
    return browser.wait_for("window.saved?.text()")


def test_speedscope_finds_the_functions_and_zones_of_report(browser, real, odd, empty):
    understood = through_speedscope(browser, saved(real, "a.speedscope.json", "--view", "wall"))
    found = Profile(readers.speedscope_stacks(understood, ": wall"))
    found.assert_matches(Profile.reported(real, "--view", "wall"))
    assert Profile(readers.speedscope_stacks(understood, ": states")).weight == found.weight

    understood = through_speedscope(browser, saved(odd, "a.speedscope.json"))
    Profile(readers.speedscope_stacks(understood, ": cpu")).assert_matches(Profile.reported(odd))
    zones = Profile(readers.speedscope_stacks(understood, "zone timeline"))
    zones.assert_matches(Profile.reported(odd, "--view", "zones"))

    understood = through_speedscope(browser, saved(empty, "a.speedscope.json"))
    assert readers.speedscope_profiles(understood) == {"empty": []}


def test_speedscope_finds_the_profiles_in_a_chrome_trace(browser, odd, empty):
    stacks = readers.speedscope_stacks(through_speedscope(browser, saved(odd, "a.json")), "")
    Profile((frames, us * 1000) for frames, us in stacks).assert_matches(Profile.reported(odd))
    assert "nothing to show" in through_speedscope(browser, saved(empty, "empty.json"))


@contextlib.contextmanager
def firefox_profiler(path):
    """Yields a function that asks the profiler's daemon about all threads. It has no network."""
    script = first_installed("profiler-cli", NODE_MODULES / ".bin/profiler-cli")
    node = shutil.which("node", path=f"{BUILD}/tools/node24/bin:{os.environ['PATH']}")
    if not node or int(re.match(r"v(\d+)", output_of(node, "--version"))[1]) < 24:
        pytest.skip("NOT TESTED: profiler-cli needs Node 24; install it or micromamba")

    with tempfile.TemporaryDirectory() as sessions:

        def run(*words):
            command = [need("unshare"), "--net", node, script, *words, "--session", "test"]
            environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions}
            options = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
            return subprocess.run(command, env=environment, **options)

        def ask(*words):
            result = run(*words, "--json")
            assert result.returncode == 0, result.stderr
            return json.loads(result.stdout)

        try:
            loaded = run("load", "--symbol-server", "http://127.0.0.1:1", path)
            # It gives its daemon half a second to start, and then advises another try.
            if loaded.returncode:
                assert "did not become ready" in loaded.stderr, loaded.stderr
                wait_until(lambda: run("status").returncode == 0)
            yield ask
        finally:
            run("stop")


def firefox_functions(ask, thread_count, unit_ns):
    threads = ",".join(f"t-{number}" for number in range(thread_count))
    profile = Profile()
    for row in ask("thread", "functions", "--thread", threads, "--limit", "1000000")["functions"]:
        profile.weight += round(row["selfSamples"] * unit_ns)
        if row["name"] not in readers.LABELS:
            profile.self[row["name"]] += round(row["selfSamples"] * unit_ns)
            profile.total[row["name"]] += round(row["totalSamples"] * unit_ns)
    return profile


def test_the_firefox_profiler_finds_the_functions_and_waits_of_report(real):
    """It keeps the weights only of one thread at a time."""
    options = ["--view", "wall", "--thread", "consumer"]
    with firefox_profiler(saved(real, "real.firefox.json", *options)) as ask:
        found = firefox_functions(ask, 1, 1e6)
        markers = ask("thread", "markers")
    found.assert_matches(Profile.reported(real, *options), within=10)
    pipe = next(kind for kind in markers["byType"] if kind["markerName"] == "pipe")
    assert pipe["count"] == HANDOFFS and pipe["topMarkers"][0]["hasStack"]


@pytest.mark.parametrize("file_name", ["odd.firefox.json", "odd.json"])
def test_the_firefox_profiler_takes_odd_names_and_zones(odd, file_name):
    """From a Chrome trace it drops the first half millisecond, and what a name has before a !."""
    options = ["--from", "2ms", "--ignore", "!"]
    with firefox_profiler(saved(odd, file_name, *options)) as ask:
        threads = ask("thread", "list")["threads"]
        found = firefox_functions(ask, len(threads), readers.period_of(odd))
    found.assert_matches(Profile.reported(odd, *options))
    assert sum(thread["markerCount"] for thread in threads) > 5 * odd.report(*options)["total"]


def test_the_firefox_profiler_takes_an_empty_export(empty):
    with firefox_profiler(saved(empty, "empty.firefox.json")) as ask:
        assert ask("profile", "info")["threadCount"] == 1


def frame_box(browser, name):
    return browser.evaluate(
        f"""[...document.querySelectorAll("#frames g")]
            .find(group => group.firstChild.textContent.startsWith({json.dumps(name + chr(10))}))
            .children[1].getBoundingClientRect().toJSON()"""
    )


def test_the_flame_graph_zooms_searches_and_resets(browser, real):
    def content(selector):
        return browser.evaluate(f"document.querySelector('{selector}').textContent")

    facts = real.report("--view", "wall")
    share = (
        next(f["total"] for f in facts["functions"] if f["function"] == "receive") / facts["total"]
    )
    browser.resize(1000, 2000)
    browser.open(saved(real, "real.svg", "--view", "wall"))
    box = frame_box(browser, "receive")
    assert box["width"] == pytest.approx(1000 * share, abs=1)
    browser.click((box["left"] + box["width"] / 2, box["top"] + 8))
    assert frame_box(browser, "receive")["width"] == pytest.approx(1000, abs=1)
    assert frame_box(browser, "inlines")["width"] == 0
    assert content("#details").startswith("receive · ")
    browser.press(*"/^receive$")
    assert content("#matches") == f"{100 * share:.1f}% matches"
    browser.press("Escape")
    assert frame_box(browser, "receive") == box and not content("#matches")
    assert not browser.errors and len(browser.requests) == 1


def test_the_flame_graph_shows_odd_names_and_nothing_at_all(browser, odd, empty):
    browser.open(saved(odd, "odd.svg"))
    assert (
        frame_box(browser, "</script><b>")["width"] and frame_box(browser, "<!--]]>&amp;")["width"]
    )
    assert not browser.errors and not browser.evaluate("document.querySelector('b, parsererror')")
    browser.open(saved(empty, "empty.svg"))
    assert not browser.errors and "0 samples" in browser.evaluate(
        "document.documentElement.textContent"
    )
