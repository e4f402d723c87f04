"""From a hot function to its line: the page's lines, trees, transforms, history, zones and rows."""
import collections
import json
import random

import pytest

from capture_file import capture_of_samples
from firefox import Firefox
from harness import BUILD, NOBODY, ROOT, need, output_of, weight, workload
from hot_lines import TEXT, line_of, record_hot_lines, samples_by_line
from page import Page, amount

pytestmark = pytest.mark.host
unprivileged = pytest.mark.unprivileged

FIRST_TID = 1000
LONG = "std::vector<%s, std::allocator<%s> >::_M_realloc_insert"
# Root first, with their samples.
STACKS = {
    ("main", "parse", "walk", "visit", "walk", "operator|"): 30,
    ("main", "parse", "qsort", "msort", "compare"): 20,
    ("main", "Order::operator()"): 6,
    ("main", "Order::operator<"): 4,
    ("main", "draw", "walk"): 25,
    ("main", "main.(*Cart).Add"): 10,
    ("main", LONG % ("Apple", "Apple")): 3,
    ("main", LONG % ("Pear", "Pear")): 2,
}


def write_samples(bpfprof, path, stacks, thread="operator"):
    names = sorted({name for stack in stacks for name in stack})
    functions = [("/lib/libc.so.6" if "sort" in name else f"/bin/{thread}", name) for name in names]
    samples = [list(map(names.index, stack)) for stack in collections.Counter(stacks).elements()]
    (bpfprof.directory / path).write_bytes(capture_of_samples(thread, functions, samples))
    return bpfprof.capture(path)


@pytest.fixture(scope="module")
def known(shared):
    return write_samples(shared, "known", STACKS)


@pytest.fixture(scope="module")
def hot_lines(shared):
    return record_hot_lines(shared)


@pytest.fixture(scope="module")
def made_up(shared):
    return shared.synthesize("made-up", samples=400, switches=300, threads=12, stacks=40, zones=1)


def table(page):
    return {name: tuple(amounts) for name, *amounts in page.rows()}


def choose(page, function):
    page.click(f"#functions .row[title={json.dumps(function)}]")


def search(page, text):
    page.browser.press("/")
    page.evaluate("document.activeElement.select()")
    page.browser.call("Input.insertText", text=text)
    return page.text("#matches")


def test_a_function_has_its_lines_and_their_text_only_if_asked(browser, hot_lines):
    counts = samples_by_line(hot_lines, "uneven")
    heavy = line_of("three quarters")
    page = Page.of(browser, hot_lines)
    choose(page, "uneven")
    assert page.rows(".lines")[0] == (f"hot_lines.c:{heavy}", counts[heavy])
    page.click(".lines .row:nth-of-type(1)")
    assert {name: total for name, total, *_ in page.rows("#source")} == {
        f"hot_lines.c:{line}": count for line, count in counts.items()
    }
    assert set(page.texts("#source .text")) <= {""} and "holds source" not in page.text("header")

    page = Page.of(browser, hot_lines, "--source", fragment=page.fragment())
    shown = dict(zip(page.texts("#source .number"), page.texts("#source .text"), strict=True))
    assert shown[str(heavy)] == TEXT[heavy - 1].expandtabs()
    assert "holds source" in page.text("header") and not page.texts(".newer")
    page.press_button("wait")
    totals = {name: amounts[0] for name, *amounts in page.rows("#source") if amounts}
    expected = hot_lines.report("--view", "wait", "--focus", "^nap$")["total"]
    assert totals[f"hot_lines.c:{line_of('the wait')}"] == expected


def test_view_holds_source_and_export_reads_it_as_the_user(browser, hot_lines):
    def holds_text(*words, **options):
        hot_lines.bpfprof.run(*words, "-o", "source.html", status=0, **options)
        page = Page(browser, hot_lines.path.with_name("source.html"), "#pane=source")
        page.path.unlink()
        return any(page.texts("#source .text"))

    tree = hot_lines.path.with_name("tree")
    as_nobody = {"env": {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}}
    tree.parent.chmod(0o777)
    assert holds_text("view", "--no-open") and holds_text("export", "--source=tree", **as_nobody)
    tree.chmod(0o700)
    try:
        assert not holds_text("export", "--source=tree", **as_nobody)
    finally:
        tree.chmod(0o755)
    assert "use -f html" in hot_lines.bpfprof.run("export", "-f", "svg", "--source").stderr


def test_a_renamed_thread_counts_under_each_name_and_the_chart_is_in_order(browser, hot_lines):
    page = Page.of(browser, hot_lines, fragment="#byThread=true")
    for view, unit in ("cpu", 1), ("wall", 1000):
        page.press_button(view)
        stacks = hot_lines.stacks("--view", view)
        boxes = [page.tooltip_at(page.in_flame(share, 1)) for share in (0.02, 0.995)]
        assert {name for name, *_ in boxes} == {"hot_lines", "renamed"}
        for name, size, *_ in boxes:
            assert amount(size) == unit * weight(each for each in stacks if each.thread == name)

    sample = next(e for e in hot_lines.events("sample")[50:] if e["stack"][0]["function"] == "burn")
    time = sample["time_ns"] - hot_lines.info["start_ns"]
    page = Page(browser, page.path, f"#pane=chart&window={time - 500},{time + 500}")
    canvas = page.box("#chart-canvas")
    for depth, frame in enumerate(reversed(sample["stack"]), 1):
        point = canvas["left"] + canvas["width"] / 2, canvas["top"] + 18 * depth + 9
        assert page.tooltip_at(point)[0] == frame["function"]


@unprivileged
def test_a_name_as_shown_wins_over_a_pattern(browser, known):
    page = Page.of(browser, known)
    shares = {"operator|": 30, "operator()": 6, "main.(*Cart).Add": 10, "^(draw|qs.{1,3})$": 45}
    for text, share in {**shares, "operator": 40}.items():
        assert search(page, text).endswith(f" {share}.0%"), text
        assert known.report("--focus", text)["total"] == share
    assert search(page, "(.*)*(.*)*x$") == search(page, "[lock]") == "0 functions · 0%"
    assert "not a function" in known.bpfprof.run("report", "known", "--focus", "[lock]").stderr
    search(page, "insert")
    assert page.texts("#functions .name") == [
        f"std::vector<{fruit}…>::_M_realloc_insert" for fruit in ("Apple", "Pear")
    ]

    search(page, "walk")
    for place, total in ("1 of 2", 30), ("2 of 2", 25), ("1 of 2", 30):
        browser.press("Enter")
        assert (page.text("#matches"), table(page)["walk"][1]) == (f"{place} · 55.0%", total)
    page.click("#previous-match")
    assert table(page)["walk"] == (25, 25)


@unprivileged
def test_a_kind_of_wait_is_found_as_it_is_shown(browser, made_up):
    page, expected = Page.of(browser, made_up, "--view", "wait"), made_up.report("--view", "wait")
    locked = sum(row["total_ns"] for row in expected["waits"] if row["kind"] == "lock")
    share = float(search(page, "[lock]").split()[-1][:-1])
    assert share == pytest.approx(100 * locked / expected["total"], abs=0.06) and 0 < share < 90


def test_counters_of_one_name_in_two_categories_stay_apart(browser, bpfprof):
    calls = 'bpfprof_counter("disk", "queue", 3); bpfprof_counter("net", "queue", 70);'
    source = f"#include <bpfprof.h>\nint main(void) {{ {calls} return 0; }}\n"
    build = [need("gcc"), "-I", ROOT / "user" / "lib", "-xc", "-", "-xnone", BUILD / "libbpfprof.a"]
    output_of(*build, "-o", bpfprof.directory / "queues", input=source)
    page = Page.of(browser, bpfprof.record("--", "./queues"))
    assert page.texts(".counter") == ["queue (disk)\n0 to 3", "queue (net)\n0 to 70"]


@unprivileged
def test_transforms_reshape_the_stacks_and_history_undoes_them(browser, known):
    page = Page.of(browser, known)
    tables = [table(page)]
    for function, key, expected in (
        ("msort", "l", {"msort": None, "qsort": (0, 20), "compare": (20, 20)}),
        ("walk", "u", {"visit": None, "walk": (25, 55)}),
        ("compare", "h", {"compare": None, "qsort": (20, 20)}),
        ("parse", "f", {"main": None, "parse": (0, 50), "walk": (0, 30)}),
        ("qsort", "x", {"qsort": None, "parse": (0, 30)}),
    ):
        choose(page, function)
        page.press_button(f"transform-{key}")
        tables.append(table(page))
        assert {name: tables[-1].get(name) for name in expected} == expected
    assert page.texts(".crumb")[-2:] == ["Focus parse", "Drop qsort"]

    page.press_button("crumb-1")
    assert table(page) == tables[1]
    for step, index in (-1, 5), (-2, 4), (-8, 0), (2, 1):
        page.travel(step)
        assert table(page) == tables[index]


@unprivileged
def test_trees_open_to_any_depth_and_the_table_follows_the_zoom(browser, known):
    page = Page.of(browser, known)
    choose(page, "operator|")
    for _ in range(4):
        page.click('.callers [aria-expanded="false"] .twist')
    assert page.rows(".callers") == [(name, 30) for name in "walk visit walk parse main".split()]
    page.press_button("close-function")
    assert page.evaluate("document.activeElement.title") == "operator|"

    page.press_button("tree")
    assert page.rows("#tree")[:3] == [("main", 100, 0), ("parse", 50, 0), ("walk", 30, 0)]
    page.click('#tree [title="parse"]')
    browser.press("ArrowLeft")
    assert page.rows("#tree")[2:4] == [("draw", 25, 0), ("walk", 25, 25)]
    browser.press("Escape")

    page.press_button("flame")
    browser.click(page.in_flame(0.1, 2))
    zoomed = table(page)
    assert zoomed["main"] == (0, 50) and "draw" not in zoomed
    for key in ("inverted", "kernel"):
        page.press_button(key)
        assert table(page) == zoomed and amount(page.tooltip_at(page.in_flame(0.5, 0))[1]) == 50
    browser.click(page.in_flame(0.9, 1))
    page.press_button("inverted")
    assert table(page)["main"] == (0, 20)


@unprivileged
def test_random_ranges_picks_and_transforms_have_the_reports_numbers(browser, made_up):
    page, chance = Page.of(browser, made_up), random.Random(1)
    length = made_up.report()["to_ns"]
    for view in ("cpu", "wait", "wall"):
        start, end = sorted(chance.sample(range(0, length, length // 7 // 1000 * 1000), 2))
        picked = chance.sample(range(12), 8)
        threads = ",".join(str(thread + 1) for thread in picked)
        options = ["--view", view, "--from", f"{start // 1000}us", "--to", f"{end // 1000}us"]
        options += ["--tid", ",".join(str(FIRST_TID + thread) for thread in picked)]
        fragment = f"#view={view}&kernel=true&range={start},{end}&threads={threads}&sort=total"
        page = Page(browser, page.path, fragment)
        waits = made_up.report(*options)["waits"]
        lines = [amount(text) for text in page.texts(".waits .line b")]
        assert lines == [row["total_ns"] for row in waits[:3]]
        name = chance.choice([row[0] for row in page.rows()[1:8] if row[0].startswith("work")])
        for key, option in ("f", "--focus"), ("x", "--ignore"):
            choose(page, name)
            browser.press(key)
            expected = made_up.report(*options, option, f"^{name}$")
            selves = {row["function"]: row["self"] for row in expected["functions"]}
            assert amount(page.tooltip_at(page.in_flame(0.5, 0))[1]) == expected["total"]
            assert all(own == selves[function] for function, own, _ in page.rows())
            browser.press("Escape")


@unprivileged
def test_a_zone_is_explained_by_its_own_thread_and_leads_to_the_slowest(browser, made_up):
    page = Page.of(browser, made_up)
    browser.press("e", "ArrowRight")
    start, end = page.times("range")
    own = [e["time_ns"] - made_up.info["start_ns"] for e in made_up.events("zone_begin", tid=1000)]
    assert start == own[2] and page.text("#zone .title .name") == "request"
    times = ["--from", f"{start / 1e3:.3f}us", "--to", f"{end / 1e3:.3f}us"]
    [thread] = made_up.report("--tid", FIRST_TID, *times)["threads"]
    for state in ("running", "runnable", "waiting"):
        rows = [ns.expected for name, ns in page.rows(".states") if name.startswith(state)]
        assert sum(rows) == pytest.approx(thread[f"{state}_ns"], rel=0.006)

    lengths, begun = [], collections.defaultdict(list)
    for event in made_up.all_events:
        if event["type"] == "zone_begin":
            begun[event["tid"]].append(event["time_ns"])
        elif event["type"] == "zone_end":
            start = begun[event["tid"]].pop()
            lengths += [] if begun[event["tid"]] else [event["time_ns"] - start]
    lengths += [made_up.info["end_ns"] - time for [time] in begun.values()]
    assert page.text(".instances h3").startswith(f"{len(lengths)} instances")
    page.press_button("instance-0")
    assert amount(page.text("#zone .headline")) == max(lengths)
    page.press_button("close-zone")
    assert page.evaluate("document.activeElement.id") == "lanes"


@unprivileged
def test_a_cut_page_names_its_filters_and_keeps_what_stood_before(browser, made_up):
    pid = made_up.events("counter")[0]["pid"]
    sets = made_up.events("counter", pid=pid)
    cut = (sets[9]["time_ns"] - made_up.info["start_ns"]) // 1000 + 10
    page = Page.of(browser, made_up, "--from", f"{cut}us", "--focus", "work_.*", fragment="#rows=q")
    assert "--focus 'work_.*'" in page.text("#warnings")
    assert page.tooltip_at(page.in_lanes(0.0001, below=22))[1] == f"{sets[9]['value']:.0f}"
    browser.press("e")
    assert page.text("#zone .headline").startswith("at least")


@unprivileged
def test_a_range_is_set_by_keys_and_its_edge_is_dragged(browser, made_up):
    page = Page.of(browser, made_up, fragment="#window=10000000,20000000")
    browser.press("r", "s")
    assert page.times("range") == [10e6, 20e6] and page.times("window") == [7e6, 23e6]
    browser.drag(page.in_lanes(13 / 16), page.in_lanes(0.5))
    assert page.times("range") == [10e6, pytest.approx(15e6, abs=2e4)]
    browser.press("]")
    assert page.times("range") == [10e6, 23e6]


@unprivileged
def test_rows_are_found_pinned_hidden_and_scrolled_to(browser, bpfprof):
    capture = bpfprof.synthesize(samples=100, switches=300, threads=90, processes=1, stacks=20)
    page = Page.of(browser, capture)
    assert "1077" not in page.texts(".pick .id")
    assert search(page, "worker-77") == "0 functions · 0%" and "1077" in page.texts(".pick .id")
    page.click("#rows")
    browser.press(*"r-[12]5")
    assert page.texts(".pick .id") == ["1000", "1015", "1025"]
    page.press_button("pin-thread-26")
    page.press_button("hide-thread-16")
    assert page.texts(".pick .id") == ["1025"]
    page.press_button("clear-hidden")
    assert page.texts(".pick .id") == ["1025", "1000", "1015"]
    assert "1060" in Page(browser, page.path, "#threads=61").texts(".picked .id")


@unprivileged
def test_cpu_tracks_and_wakers_tell_who_was_in_the_way(browser, made_up):
    wake = made_up.events("wake")[20]
    time = wake["time_ns"] - made_up.info["start_ns"]
    rows = f"rows={wake['tid']}"
    page = Page.of(browser, made_up, fragment=f"#window={time - 100},{time + 100}&{rows}")
    browser.click(page.in_lanes(0.75, wake["tid"]))
    assert page.text(".occupants h3 b") == f"CPU {wake['cpu']}"
    assert page.texts(".occupants .id") == [str(wake["waker"]["tid"])]
    page.press_button("cause")
    assert page.texts("#details .own .name") == [frame["function"] for frame in wake["stack"]]

    page.press_button("cpus")
    lines = page.tooltip_at(page.in_lanes(0.5, below=22 * wake["cpu"]))
    assert lines[0].endswith(str(wake["waker"]["tid"])) and f"on CPU {wake['cpu']}" in lines[1]


@unprivileged
def test_a_narrow_window_keeps_the_cards_and_the_chips(browser, made_up):
    browser.resize(1024, 768)
    try:
        page = Page.of(browser, made_up, fragment="#range=1000000,9000000&threads=1,2")
        assert len(page.texts(".card")) == 4
        for key in ("clear-range", "clear-threads"):
            page.click(f'[data-key="{key}"] i')
        assert page.state() == {}
    finally:
        browser.resize(1200, 900)


def test_without_switches_a_sleeper_is_not_drawn_as_running(browser, bpfprof):
    page = Page.of(browser, bpfprof.record("--cpu-only", "--", "sleep", 0.2))
    bar = page.box(".threads .bar")["width"]
    assert page.box('.threads [title^="not sampled"]')["width"] > 0.8 * bar


@unprivileged
def test_a_diff_matches_renamed_builds_judges_each_box_and_shows_what_is_gone(browser, bpfprof):
    def costs(left, right, **others):
        stacks = {("main", "left", "copy"): left, ("main", "right", "copy"): right}
        return {**stacks, **{("main", name): count for name, count in others.items()}}

    write_samples(bpfprof, "old", costs(30, 600, legacy=100), "app-1")
    write_samples(bpfprof, "new", costs(360, 270), "app-2")
    for name in ("diff.html", "diff.svg"):
        bpfprof.run("diff", "old", "new", "--ignore", "absent", "-o", name, status=0)
    page = Page(browser, bpfprof.directory / "diff.html")
    assert page.tooltip_at(page.in_flame(0.1, 1))[0] == "app-1 → app-2"
    assert page.tooltip_at(page.in_flame(0.1, 4))[0] == "copy"
    assert "noise" not in page.text("#tooltip") and "×1" in page.text("#tooltip")
    assert "--ignore absent" in page.text("#warnings") and "multiplied" in page.text("#warnings")
    assert "<title>legacy\ngone" in (bpfprof.directory / "diff.svg").read_text()


def test_a_diff_of_waits_leads_with_the_programs_call(browser, bpfprof):
    for name, seconds in ("old", 0.01), ("new", 0.3):
        bpfprof.run("-o", name, "--", "sleep", seconds, status=0)
    bpfprof.run("diff", "old", "new", "--view", "wait", "-o", "diff.html", status=0)
    names = [row[0] for row in Page(browser, bpfprof.directory / "diff.html").rows()]
    assert any("nanosleep" in name for name in names[:3]) and "do_nanosleep" not in names


def test_the_main_paths_work_in_firefox(hot_lines):
    with Firefox(need("firefox-esr")) as firefox:
        page = Page.of(firefox, hot_lines, "--source")
        firefox.drag(page.in_lanes(0.1), page.in_lanes(0.9))
        start, end = (f"{time / 1e3:.3f}us" for time in page.times("range"))
        expected = hot_lines.report("--from", start, "--to", end)
        assert amount(page.tooltip_at(page.in_flame(0.5, 0))[1]) == expected["total"]
        before = table(page)
        choose(page, "uneven")
        assert "three quarters" in page.texts(".lines .row")[0]
        page.press_button("transform-f")
        page.press_button("tree")
        assert [row[0] for row in page.rows("#tree")[:2]] == ["uneven", "burn"]
        page.press_button("source")
        assert "for (long round" in page.text("#source")
        page.travel(-4)
        assert table(page) == before
        firefox.press("/", *"^une", "Enter")
        assert page.text("#matches").startswith("1 of 1")


def test_a_wait_names_its_lock_and_shows_its_holder(browser, bpfprof):
    capture = bpfprof.record("--", workload("convoy"), "mutex")
    page = Page.of(browser, capture)
    waits = capture.report()["waits"][:3]
    page.press_button(f"waits-{['handle' in row['functions'] for row in waits].index(True)}")
    assert page.text("#details .resource") == "on ledger"
    assert page.text(".holder h3 b") == "request" and "handle" in page.texts(".holder .name")
    assert page.text(".card.waits h2").endswith("% parked")
