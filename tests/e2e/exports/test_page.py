"""The viewer's page in headless Chromium. Its numbers are held to the report's and to folded's."""
import collections
import re

import pytest

from harness import weight, workload
from page import ROW_PX, Page, amount

pytestmark = pytest.mark.host
unprivileged = pytest.mark.unprivileged

VIEWS = ["cpu", "wait", "wall", "critical", "zones"]
FIRST_TID = 1000
HANDOFFS = 6
# From the middle of a row's states to that of its marks, past two lanes of zones.
MARKS_BELOW_PX = 47


@pytest.fixture(scope="module")
def made_up(shared):
    return shared.synthesize("made-up", samples=2000, switches=300, threads=4, stacks=60, zones=1)


@pytest.fixture(scope="module")
def handoff(shared):
    shared.run("-o", "handoff", "--", workload("handoff"), "pipe", HANDOFFS, status=0)
    return shared.capture("handoff")


def range_options(times):
    return ["--from", f"{times[0] / 1e3:.3f}us", "--to", f"{times[1] / 1e3:.3f}us"]


def assert_table_matches(page, expected):
    known = collections.defaultdict(list)
    for row in expected["functions"]:
        known[row["function"]].append((row["self"], row["total"]))
    rows = page.rows()
    assert len(rows) == min(len(expected["functions"]), 100) > 0
    assert rows[0][1] == expected["functions"][0]["self"]
    for name, *amounts in rows:
        assert tuple(amounts) in known[name], name
    assert amount(page.tooltip_at(page.in_flame(0.5, 0))[1]) == expected["total"]


def assert_views_match(page, capture, views, *options):
    for view in views:
        page.press_button(view)
        if view != "cpu":
            page.press_button("kernel")
        assert_table_matches(page, capture.report("--view", view, *options))


def sleeps_of(capture, thread_name):
    """Its id, and each sleep's start, end and functions outside the kernel."""
    start = capture.info["start_ns"]
    sleeps = []
    for out in capture.events("switch_out", thread=thread_name):
        wakes = [e for e in capture.events("wake", tid=out["tid"]) if e["time_ns"] > out["time_ns"]]
        if out["state"] in ("sleeping", "uninterruptible") and wakes:
            frames = [frame["function"] for frame in out["stack"] if not frame["kernel"]]
            sleeps.append((out["time_ns"] - start, wakes[0]["time_ns"] - start, frames))
    return out["tid"], sleeps


@unprivileged
def test_each_view_has_the_reports_numbers_for_a_dragged_range_and_picked_threads(browser, made_up):
    page = Page.of(browser, made_up)
    assert_views_match(page, made_up, VIEWS)

    browser.drag(page.in_lanes(0.7), page.in_lanes(0.2))
    times = page.times("range")
    length = made_up.report()["to_ns"]
    assert times == pytest.approx([0.2 * length, 0.7 * length], abs=length / 500)
    page.click(page.thread_name(FIRST_TID))
    page.click(page.thread_name(FIRST_TID + 1), "shift")
    tids = f"{FIRST_TID},{FIRST_TID + 1}"
    assert_views_match(page, made_up, VIEWS, "--tid", tids, *range_options(times))
    assert browser.requests == [page.path.as_uri()]


def test_a_real_critical_path_is_the_reports(browser, handoff):
    page = Page.of(browser, handoff)
    assert_views_match(page, handoff, ["wall", "critical"])

    tid, sleeps = sleeps_of(handoff, "consumer")
    page = Page(browser, page.path, f"#window={sleeps[0][0]},{sleeps[-1][1]}")
    browser.drag(page.in_lanes(0.1), page.in_lanes(0.9))
    page.click(page.thread_name(tid))
    options = ["--tid", tid, *range_options(page.times("range"))]
    assert_views_match(page, handoff, ["critical"], *options)


def test_the_path_passes_over_a_thread_that_exit_killed(browser, bpfprof):
    capture = bpfprof.record("--", workload("scenes"), "relay", 3, 10)
    assert_views_match(Page.of(browser, capture), capture, ["critical"])


@unprivileged
def test_the_path_does_not_circle_between_a_dying_thread_and_its_killer(browser, bpfprof):
    capture = bpfprof.synthesize(samples=20, switches=0, threads=4, processes=1, exits=1)
    page = Page.of(browser, capture, "--tid", FIRST_TID)
    assert_views_match(page, capture, ["critical"], "--tid", FIRST_TID)


def test_the_path_starts_anew_where_a_filter_hid_the_creators(browser, bpfprof):
    naps = "; ".join(["sleep 0.02 & sleep 0.03; wait"] * 3)
    capture = bpfprof.record("--thread", "sleep", "-c", naps)
    assert len(capture.report("--view", "critical")["path"]) >= 3
    assert_views_match(Page.of(browser, capture), capture, ["critical"])


def test_a_wait_shows_its_stack_beside_its_wakers_and_leads_to_it(browser, handoff):
    tid, sleeps = sleeps_of(handoff, "consumer")
    begin, end, frames = [sleep for sleep in sleeps if "receive" in sleep[2]][-1]
    page = Page.of(browser, handoff, fragment=f"#window={begin},{end}&path=false")
    point = page.in_lanes(0.5, tid)
    assert page.colour_at((point[0], point[1] - 7)) == page.colour("wait-pipe")
    assert "woken by producer" in page.tooltip_at(point)

    browser.click(point)
    assert amount(page.text("#details .headline")) == end - begin
    assert page.text("#details .headline").endswith("waiting: pipe")
    assert page.texts("#details .own .name") == frames
    assert "deliver" in page.texts("#details .waker .name")
    assert page.text("#names .waker").startswith("producer")

    page.press_button("cause")
    assert page.text("#details .headline").endswith("running")
    assert page.text("#details .own h3 b") == "producer"
    browser.press("Enter")
    before = [sleep for sleep in sleeps_of(handoff, "producer")[1] if sleep[0] < end][-1]
    assert page.texts("#details .own .name") == before[2]
    assert "nap" not in before[2] or page.text("#details .waker h3 b") == "a timer"


def test_the_summary_has_the_reports_counts_and_waits(browser, handoff):
    page = Page.of(browser, handoff)
    expected = handoff.report()
    for key in ("samples", "switches", "lost"):
        assert amount(page.text(f".figure.{key}")) == expected["summary"][key]
    assert amount(page.text(".figure.wall")) == expected["summary"]["wall_ns"]
    assert page.text(".badge") == "exited 0"
    lines = [line.split("\n") for line in page.texts(".waits .line")]
    for (length, _, site), wait in zip(lines, expected["waits"][:3], strict=True):
        assert amount(length) == wait["total_ns"]
        assert site == " ← ".join(wait["functions"]) or not wait["functions"]

    page.press_button("waits-0")
    assert amount(page.text("#details .headline")) == expected["waits"][0]["max_ns"]


@unprivileged
def test_the_summary_has_the_reports_hot_functions(browser, bpfprof):
    capture = bpfprof.synthesize(samples=20_000, stacks=300)
    text = capture.read("report", "--view", "wall", "--show", "summary")
    expected = re.findall(r"(?m)^(?:CPU)? +(\d+)%  (.*)$", text)
    lines = [line.split("\n") for line in Page.of(browser, capture).texts(".cpu .line")]
    assert len(lines) == 3
    for (share, site), (percent, functions) in zip(lines, expected, strict=True):
        assert site == functions and abs(float(share[:-1]) - int(percent)) <= 0.55


@unprivileged
def test_the_critical_path_and_wake_ups_are_drawn(browser, bpfprof):
    capture = bpfprof.synthesize(samples=40, switches=3, threads=2, processes=1)
    page = Page.of(browser, capture)
    expected = capture.report("--view", "critical")
    step = max(expected["path"][1:], key=lambda step: step["end_ns"] - step["start_ns"])
    other = 2 * FIRST_TID + 1 - step["tid"]
    share = (step["start_ns"] + step["end_ns"]) / 2 / expected["to_ns"]
    on_path, off_path = (page.in_lanes(share, tid, below=9) for tid in (step["tid"], other))
    assert page.colour_at(on_path) == page.colour("path") != page.colour_at(off_path)
    assert page.colour_at((on_path[0], on_path[1] - 16)) == page.colour("running")

    browser.press("c")
    assert page.colour_at(page.in_lanes(share, step["tid"], below=9)) != page.colour("path")
    x, y = page.in_lanes(step["start_ns"] / expected["to_ns"], FIRST_TID, below=ROW_PX / 2)
    between_rows = {page.colour_at((x + beside, y)) for beside in (-1, 0, 1)}
    assert any(re.fullmatch("#1[a-c][12].2.", colour) for colour in between_rows)


@unprivileged
def test_the_flame_graph_zooms_and_inverts(browser, made_up):
    page = Page.of(browser, made_up, fragment="#byThread=false")
    stacks = [stack for stack in made_up.stacks() if not stack.cut]

    def heaviest(frames_of):
        weights = collections.Counter()
        for stack in stacks:
            weights[frames_of(stack)] += stack.weight
        return max((count, name) for name, count in weights.items() if name)

    def box_at(share, depth):
        name, _, size = page.tooltip_at(page.in_flame(share, depth))
        return amount(size), name

    callee = heaviest(lambda stack: "".join(stack.frames[1:2]))
    assert box_at(0.01, 2) == callee != box_at(callee[0] / 2000 + 0.002, 2)
    browser.click(page.in_flame(0.01, 2))
    assert box_at(0.99, 2) == callee
    browser.press("ArrowUp")
    assert page.text("#tooltip .name") == "main"

    stacks = made_up.stacks()
    browser.press("Escape", "i")
    assert box_at(0.01, 1) == heaviest(lambda stack: stack.frames[-1])


@unprivileged
def test_the_table_sorts_and_shows_callers_and_callees(browser, made_up):
    page = Page.of(browser, made_up, fragment="#byThread=false")
    page.press_button("sort-total")
    by_total = sorted(made_up.report()["functions"], key=lambda row: -row["total"])
    assert [row[2] for row in page.rows()] == [row["total"] for row in by_total[:100]]

    name = page.rows()[1][0]
    page.click("#functions .row:nth-of-type(2)")
    for title, step in (("callers", -1), ("callees", 1)):
        expected = collections.Counter()
        for stack in made_up.stacks_in(name):
            frames = ["[cut]"] * stack.cut + stack.frames
            pairs = set(zip(frames[::step], frames[::step][1:]))
            expected.update({after: stack.weight for before, after in pairs if before == name})
        assert dict(page.rows(f".{title}")) == expected != {}

    page.press_button("sort-name")
    page.press_button("sort-name")
    assert page.rows()[0][0] == max(row["function"] for row in by_total)


@unprivileged
def test_search_narrows_the_table_and_tells_the_share(browser, made_up):
    page = Page.of(browser, made_up)
    browser.press("/", *"K_[12].$")
    pattern = re.compile("k_[12].$")
    names = {frame for stack in made_up.stacks() for frame in stack.frames if pattern.search(frame)}
    held = weight(stack for stack in made_up.stacks() if names & set(stack.frames))
    assert {row[0] for row in page.rows()} == names != set()
    share = page.text("#matches").split(" · ")[1]
    assert float(share[:-1]) == pytest.approx(100 * held / 2000, abs=0.051)

    browser.press("(")
    assert page.rows() == []
    browser.press("Escape")
    assert page.text("#matches") == ""


@unprivileged
def test_the_address_brings_back_what_was_chosen(browser, made_up):
    page = Page.of(browser, made_up)
    light = page.colour("panel")
    browser.drag(page.in_lanes(0.3), page.in_lanes(0.5))
    page.click(page.thread_name(FIRST_TID))
    browser.press("3", "i", "t", "z")
    assert page.colour("panel") != light
    window, chosen = page.times("window"), page.times("range")
    assert 0 < window[0] < chosen[0] < chosen[1] < window[1] < 2 * chosen[1]
    browser.wheel(page.in_lanes(0.5), -200, "ctrl")
    assert window[0] < page.times("window")[0] < page.times("window")[1] < window[1]

    def displayed(page):
        return page.text("body"), page.colour("panel"), page.tooltip_at(page.in_lanes(0.4))

    browser.hover((1, 1))
    before = displayed(page)
    browser.hover((1, 1))
    assert displayed(Page(browser, page.path, page.fragment())) == before
    browser.press(*["Escape"] * 3)
    assert page.state().keys() == {"view", "kernel", "inverted", "theme"}


@unprivileged
def test_a_process_folds_and_the_timeline_pans(browser, made_up):
    page = Page.of(browser, made_up, fragment="#window=200000000,400000000")
    page.press_button("fold-1")
    assert page.texts(".pick .id") == [str(FIRST_TID + offset) for offset in (0, 1, 1, 3)]
    browser.drag(page.in_lanes(0.75), page.in_lanes(0.25), "shift")
    assert page.times("window") == pytest.approx([300e6, 500e6], abs=1e6)
    assert "range" not in page.state()


@unprivileged
def test_a_garbled_address_is_ignored(browser, made_up):
    keys = ["range", "window", "threads", "interval", "function", "zoom", "collapsed", "view"]
    for value in ("99999999999,7", "-1,%ff", "0"):
        fragment = "#sort=x&" + "&".join(f"{key}={value}" for key in keys)
        assert_table_matches(Page.of(browser, made_up, fragment=fragment), made_up.report())


@unprivileged
def test_keys_reach_a_far_waker_among_2000_threads(browser, bpfprof):
    capture = bpfprof.synthesize(samples=100, switches=4000, threads=2000, processes=1, stacks=50)
    page = Page.of(browser, capture)
    in_view = len(page.texts(".pick"))
    assert in_view < 30
    wake = next(
        wake
        for wake in capture.events("wake")
        if wake["tid"] < FIRST_TID + in_view - 2 and wake["waker"]["tid"] > FIRST_TID + 100
    )
    time = wake["time_ns"] - capture.info["start_ns"]
    page = Page(browser, page.path, f"#window={time - 1000},{time + 1000}")
    browser.click(page.in_lanes(0.25, wake["tid"]))
    assert page.text("#names .waker .id") == str(wake["waker"]["tid"])
    browser.press("Enter", "ArrowDown")
    assert page.text("#details .own .id") == str(wake["waker"]["tid"] + 1)

    browser.wheel(page.in_lanes(0.5), 2000 * ROW_PX)
    browser.wait_for(f"document.querySelector('#names').innerText.includes('{FIRST_TID + 1999}')")


@unprivileged
def test_odd_names_stay_text_and_cuts_and_losses_show(browser, bpfprof):
    capture = bpfprof.synthesize(samples=3000, threads=7, processes=1, odd_names=1, losses=1)
    page = Page.of(browser, capture, fragment="#search=script|quote|red|line|cut|amp|;")
    odd = ["</script><b>", "a;b \"c\" 'd'", r"new\x0aline", "\\x1b[31mred\\", r"cut \xe2\x82"]
    assert page.texts(".pick > span:first-child") == [*odd, "[unnamed]", "<!--]]>&amp;"]
    assert {row[0] for row in page.rows()} == {*odd, "<!--]]>&amp;"}
    assert browser.requests == [page.path.as_uri()]

    assert "7 events lost" in page.text("#warnings")
    assert "7 events lost: switches" in page.tooltip_at(page.in_lanes(0.999))
    summary = capture.report()["summary"]
    assert f"{summary['stacks'] - summary['whole_stacks']:,} stacks cut" in page.text("#warnings")
    page.press_button("byThread")
    name, why, size = page.tooltip_at(page.in_flame(0.999, 1))
    assert (name, amount(size)) == ("[cut]", weight(s for s in capture.stacks() if s.cut))
    assert why in page.text("#warnings")


@unprivileged
def test_a_zone_is_drawn_and_chooses_its_time(browser, bpfprof):
    capture = bpfprof.synthesize(samples=3, switches=0, threads=2, processes=1, zones=1)
    page = Page.of(browser, capture)
    begin, end = (
        event["time_ns"] - capture.info["start_ns"]
        for event in capture.events("zone_begin", name="request")[:2]
    )
    point = page.in_lanes(0.2, FIRST_TID, below=18)
    assert page.tooltip_at(point)[1] == "request"
    browser.click(point)
    assert page.times("range") == pytest.approx([begin, end], abs=1000)


@pytest.fixture(scope="module")
def marked(shared):
    """Two threads take turns to set a counter to 0, 1, 2..., and one hands the other jobs."""
    return shared.synthesize("marked", samples=8, switches=0, threads=4, processes=1, zones=1)


def time_of(capture, event):
    return event["time_ns"] - capture.info["start_ns"]


def page_around(browser, capture, event, *options):
    time = time_of(capture, event)
    return Page.of(browser, capture, *options, fragment=f"#window={time - 500},{time + 500}")


@unprivileged
@pytest.mark.parametrize("kind", ["instant", "frame_mark"])
def test_a_mark_is_drawn_at_its_time_and_named(browser, marked, kind):
    event = marked.events(kind)[-1]
    page = page_around(browser, marked, event)
    point = page.in_lanes(0.5, event["tid"], below=MARKS_BELOW_PX)
    beside = point[0] + 8, point[1]
    assert page.colour_at(point) == page.colour("mark") != page.colour_at(beside)
    assert page.tooltip_at(point)[:2] == ["tickmade-up", kind.replace("_", " ")]
    assert len(page.tooltip_at(beside)) == 1


@unprivileged
def test_a_flow_joins_its_two_ends(browser, marked):
    begin, end = marked.events("flow_begin")[1], marked.events("flow_end")[1]
    length = end["time_ns"] - begin["time_ns"]
    for event, other in (begin, end), (end, begin):
        page = page_around(browser, marked, event)
        line = page.tooltip_at(page.in_lanes(0.5, event["tid"], below=MARKS_BELOW_PX))[2]
        assert amount(line) == length and line.endswith(f" on {other['thread']}")

    window = f"#path=false&window={time_of(marked, begin)},{time_of(marked, end)}"
    page = Page(browser, page.path, window)
    x, y = page.in_lanes(0.5, begin["tid"], below=MARKS_BELOW_PX)
    halfway = (y + page.in_lanes(0.5, end["tid"], below=MARKS_BELOW_PX)[1]) / 2
    plain = page.colour_at((x - 200, halfway))
    assert {page.colour_at((x + beside, halfway)) for beside in (-2, 2)} != {plain}

    page = page_around(browser, marked, begin, "--to", f"{time_of(marked, begin) // 1000 + 2}us")
    lines = page.tooltip_at(page.in_lanes(0.5, begin["tid"], below=MARKS_BELOW_PX))
    assert lines[1] == "flow begins" and lines[2].startswith("at ")


@unprivileged
def test_a_counter_has_a_row_with_the_values_of_all_its_threads(browser, marked):
    page = Page.of(browser, marked)
    assert page.text(".counter").split("\n") == ["queue length", "0 to 7"]
    row, length = page.box(".counter"), marked.report()["to_ns"]
    for event in marked.events("counter")[1:-1]:
        x, _ = page.in_lanes((time_of(marked, event) + 250_000) / length)
        y = row["bottom"] - 3 - round(24 * event["value"] / 7)
        assert page.tooltip_at((x, y))[:2] == ["queue length", f"{event['value']:.0f}"]
        assert page.colour_at((x, y)) == page.colour("counter") != page.colour_at((x, y - 2))

    page.press_button("fold-1")
    assert page.texts(".counter") == []


@unprivileged
def test_filters_limit_what_the_page_holds(browser, made_up):
    options = ["--tid", FIRST_TID, "--from", "100ms", "--to", "600ms", "--ignore", "k_[12]"]
    page = Page.of(browser, made_up, "--view", "wall", *options)
    assert page.text('[aria-pressed="true"][data-key="wall"]')
    assert "Filters" in page.text("#warnings")
    assert str(FIRST_TID + 1) not in page.text("#names")
    assert_views_match(page, made_up, VIEWS, *options)


def test_a_capture_without_scheduler_events(browser, bpfprof):
    capture = bpfprof.record("--cpu-only", "--", workload("split"), 100)
    page = Page.of(browser, capture)
    assert_views_match(page, capture, ["cpu", "wall"])
    page.press_button("wait")
    assert page.text("#flame-empty") == "No waits in this capture."


@unprivileged
def test_an_empty_capture_gives_an_empty_page_and_a_warning(browser, bpfprof):
    capture = bpfprof.synthesize(samples=1, switches=0)
    capture.path.write_bytes(capture.path.read_bytes()[:250])
    assert "empty" in bpfprof.run("export", "-o", "empty.html", status=0).stderr
    page = Page(browser, bpfprof.directory / "empty.html")
    browser.drag(page.in_lanes(0.2), page.in_lanes(0.6))
    browser.press("ArrowDown", "Enter", "w", "d", "z", "4", "1")
    assert page.text("#flame-empty").startswith("No samples")
    assert page.text(".figure.samples") == "0 samples"


@unprivileged
def test_a_page_that_was_cut_short_says_so(browser, made_up):
    path = Page.of(browser, made_up).path
    path.write_bytes(path.read_bytes()[:-2000])
    browser.open(path)
    browser.wait_for("document.querySelector('#status').innerText.includes('cut short')")


@unprivileged
def test_a_million_samples_and_switches_fit_in_10_mb(browser, bpfprof):
    capture = bpfprof.synthesize(samples=1_000_000, switches=1_000_000, threads=2000)
    page = Page.of(browser, capture)
    assert page.path.stat().st_size < 10_000_000
    assert amount(page.tooltip_at(page.in_flame(0.5, 0))[1]) == 1_000_000
    assert amount(page.text(".card.path h2")) == 125e9


@unprivileged
def test_several_captures_lie_end_to_end(browser, made_up, bpfprof):
    second = bpfprof.synthesize(samples=500, switches=50, threads=3, stacks=20, losses=1, seed=1)
    page = Page.of(browser, second, made_up.path)
    assert page.text(".badge") == "2 recordings"
    assert_views_match(page, second, ["cpu", "critical"], made_up.path)


def test_a_diff_is_red_where_time_grew_and_blue_where_it_shrank(browser, bpfprof):
    for name, steady, growing in (("old", 150, 10), ("new", 10, 150)):
        bpfprof.run("-o", name, "--", workload("scenes"), "costs", steady, growing, 1, status=0)
    bpfprof.run("diff", "old", "new", "-o", "diff.html", status=0)
    page = Page(browser, bpfprof.directory / "diff.html", "#sort=total")
    old, new = (bpfprof.capture(name) for name in ("old", "new"))
    totals = {name: total for name, _, total in page.rows()}

    for side, capture, function in (("new", new, "growing"), ("old", old, "steady")):
        samples = [weight(each.stacks_in(function)) for each in (old, new)]
        assert totals[function] == abs(samples[1] - samples[0]) * old.info["period_ns"]
        page.press_button(side)
        depth = 2 + capture.stacks_in(function)[0].frames.index(function)
        x, y = page.in_flame(0.5, depth)
        assert page.tooltip_at((x, y))[0] == function
        red, _, blue = bytes.fromhex(page.colour_at((x, y))[1:])
        assert (red - blue if side == "new" else blue - red) > 100

    bpfprof.run("diff", "old", "new", "--noise", 100, "-o", "diff.html", status=0)
    page = Page(browser, page.path, "#view=old")
    assert page.colour_at((x, y)) == page.colour("thread-a")
    assert "within the noise" in "".join(page.tooltip_at((x, y)))


def test_a_view_of_valued_events_needs_only_its_unit(browser, bpfprof):
    capture = bpfprof.record("--memory", "--", workload("faults"), 500, 3000)
    page = Page.of(browser, capture)
    assert_views_match(page, capture, ["faults"])
    assert page.rows()[0] == ("many", 3000, 3000)
