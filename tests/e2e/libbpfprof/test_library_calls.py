"""Tracing with -finstrument-functions, with each compiler and sanitizer."""
import re
import shutil

import pytest

import library
from harness import BUILD, ROOT, need, output_of
from library import OUTLINES, TRACING, calls_of_fib, flatten, outline, tally
from perfetto_trace import Trace

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]
each_build, each_plain_build = library.each_build, library.each_plain_build
one_build = library.one_build

PRELOADED = {"LD_PRELOAD": str(BUILD / "libbpfprof.so")}


def outline_of_fib(n):
    return "fib" if n < 2 else f"fib({outline_of_fib(n - 1)} {outline_of_fib(n - 2)})"


def test_every_call_of_fib_is_there_and_nested(each_build):
    spans = each_build.trace("calls", "fibonacci", 13)
    assert outline(spans) == f"fibonacci({outline_of_fib(13)})"
    assert {span.category for span in flatten(spans)} == {"function"}


def test_the_example_writes_a_perfetto_trace(one_build):
    one_build.run("fib", 12)
    names = [s.name for s in Trace((one_build.directory / "fib.pftrace").read_bytes()).slices]
    assert names == ["compute"] + calls_of_fib(12) * ["fib"]


def test_calls_left_by_longjmp_are_closed_and_mismatch_nothing(each_build):
    assert outline(each_build.trace("calls", "longjmps")) == OUTLINES["longjmps"]


def test_calls_left_by_an_exception_are_closed_and_demangled(each_build):
    thrown = "passes_through(shapes::Box<int>::area(measure)) afterwards"
    spans = each_build.trace("objects", "exceptions")
    assert outline(spans) == f"exceptions({thrown} {thrown})"


def test_a_name_that_would_crash_the_demangler_stays_mangled(each_build):
    assert outline(each_build.trace("objects", "fatal_name")) == (
        "fatal_name(_ZZN3app3runIJicEEEDTsZT_EDpRT_ENKUlvS1_E_clEv(afterwards))"
    )


def test_inlined_calls_nest_in_a_frame_that_grows(each_build):
    spans = each_build.trace("calls", "growing_frame")
    assert outline(spans) == OUTLINES["growing_frame"]


def test_a_zone_outlasts_the_traced_constructor_that_began_it(each_build):
    assert outline(each_build.trace("objects", "own_guard")) == (
        "own_guard(Guard::Guard guarded(afterwards Guard::~Guard) afterwards)"
    )


def test_a_scoped_attachment_can_be_a_member(each_build):
    assert each_build.trace("objects", "attached_member")


def test_calls_beyond_512_are_counted_as_overflow(each_build):
    outermost, loss = each_build.trace("calls", "too_deep")
    assert [len(list(flatten([child]))) for child in outermost.children] == [511, 511, 1]
    assert each_build.result["overflowed"] == 2 * (600 - 511) + 1
    assert loss.name == "events lost"


def test_the_depth_filter(each_build):
    spans = each_build.trace("calls", "fibonacci", 9, env={"BPFPROF_TRACE_DEPTH": "3"})
    assert outline(spans) == "fibonacci(fib(fib fib))"


def test_the_duration_filter_keeps_short_calls_out_of_the_ring(each_build):
    env = {"BPFPROF_TRACE_MIN_DURATION": "50ms", "BPFPROF_TRACE_RING_KB": "64"}
    spans = list(flatten(each_build.trace("calls", "short_and_long", env=env)))
    assert {"short_and_long", "nap"} <= {span.name for span in spans}
    assert min(span.end - span.start for span in spans) > 49_000_000


def test_calls_are_a_category(one_build):
    spans = one_build.trace("objects", "exceptions", env={"BPFPROF_TRACE_CATEGORIES": "shapes"})
    assert outline(spans) == "measure measure"


def test_a_handler_that_interrupts_a_hook_is_counted_and_disturbs_nothing(each_build):
    counts = tally(each_build.trace("calls", "signal_storm"))
    rounds, signals = map(int, each_build.last.stdout.splitlines()[1].split())
    assert counts["fib"] == rounds * calls_of_fib(8)
    assert 2 * (counts["handler"] + counts["leaf"]) + each_build.result["dropped"] == 4 * signals


def test_recording_goes_on_after_a_longjmp_out_of_a_hook(each_plain_build):
    env = {"BPFPROF_TRACE_RING_KB": "64"}
    spans = each_plain_build.trace("calls", "jumps_out_of_handlers", env=env, says=None)
    assert re.search(r" recovered leaf\)?( events lost)?$", " " + outline(spans))


def test_an_exit_from_a_handler_writes_the_trace(each_plain_build):
    assert tally(each_plain_build.trace("calls", "exits_in_handler", says=None))["fib"]


def test_a_handler_on_a_stack_of_its_own_nests_where_it_struck(each_plain_build):
    spans = each_plain_build.trace("calls", "alternate_stack")
    assert outline(spans) == OUTLINES["alternate_stack"]


def test_a_coroutines_calls_end_when_its_stack_is_left(each_plain_build):
    spans = each_plain_build.trace("calls", "abandoned_coroutine")
    assert outline(spans) == "abandoned_coroutine(coroutine(leaf) leaf)"


def test_a_freed_stack_above_the_threads_own_is_not_read(each_plain_build):
    spans = each_plain_build.trace("calls", "abandoned_higher_stack")
    # Coroutines may nest wrongly, so only the order is known.
    assert re.findall(r"\w+", outline(spans)) == ["below_coroutine", "coroutine", "leaf", "leaf"]


def test_a_flush_from_traced_code_with_a_traced_malloc_does_not_deadlock(each_plain_build):
    command = [need("timeout"), "-sKILL", 60, each_plain_build.path("own_malloc")]
    spans = each_plain_build.trace(*command, env={"BPFPROF_TRACE_SECONDS": "1000"})
    assert "malloc(unlocked) free(unlocked)" in outline(spans)


def test_hooks_are_safe_during_and_after_static_destruction(each_build):
    spans = each_build.trace("objects", "static_destruction")
    assert outline(spans) == "static_destruction Static::~Static(afterwards)"


def test_other_threads_may_run_through_an_exit(each_build):
    assert each_build.trace("calls", "exits_beside_a_thread")


def copy_libraries(runner):
    for name in ("first.so", "second.so"):
        shutil.copy(runner.path(name), runner.directory)


def test_unloaded_libraries_keep_their_names_even_at_one_address(each_build):
    copy_libraries(each_build)
    spans = each_build.trace("calls", "unloaded_libraries", "./first.so", "./second.so")
    assert outline(spans) == "unloaded_libraries(enter(first_work) enter(second_work))"
    first, second = each_build.last.stdout.split()
    assert first == second or each_build.variant.endswith("san")


def offset_of(function, path):
    return int(re.search(rf"(\w+) \w {function}$", output_of(need("nm"), path), re.M)[1], 16)


def test_a_function_without_a_symbol_is_named_by_its_address(one_build):
    output_of(need("strip"), "-o", one_build.directory / "bare.so", one_build.path("first.so"))
    offset = offset_of("first_work", one_build.path("first.so"))
    spans = one_build.trace("calls", "unloaded_libraries", "./bare.so")
    assert outline(spans) == f"unloaded_libraries(enter(bare.so+{offset:#x}))"


def test_a_library_that_was_replaced_lends_no_wrong_names(one_build):
    copy_libraries(one_build)
    spans = one_build.trace("calls", "replaced_library", "./first.so", "second.so")
    assert re.fullmatch(r"replaced_library\(first.so\+\w+\(first.so\+\w+\)\)", outline(spans))


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-static"])
def test_a_program_that_knows_nothing_of_the_library_is_traced(one_build, linking):
    """A static one has the archive; the others are preloaded, and started by a wrapper."""
    source = one_build.directory / "plain.c"
    source.write_text("static void step(void) {} int main(void) { step(); }")
    plain = str(source.with_suffix(""))
    archive = [BUILD / "libbpfprof.a"] if linking == "-static" else []
    output_of(need("gcc"), "-finstrument-functions", linking, "-o", plain, source, *archive)
    if archive:
        one_build.run(plain, env=TRACING)
    else:
        one_build.run(need("timeout"), 60, plain, env={**TRACING, **PRELOADED})
    assert outline(one_build.spans()) == "main(step)"


def test_a_library_built_with_the_hooks_on_never_calls_them(directory):
    made = directory / "library" / "user" / "lib" / "frames.o"
    output_of("make", "-C", ROOT, f"BUILD={directory}", "CFLAGS=-finstrument-functions", made)
    assert "__cyg_profile" not in output_of(need("nm"), made)
