"""Native code that defeats its tables: no CFI, odd CFI, moved text, fibers and folded functions."""
import platform

import pytest

from harness import BUILD, IS_ARM, SOURCES, need, output_of, weight, workload

pytestmark = pytest.mark.host

LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"

FORMATS = """
#include <pthread.h>
#include <signal.h>
#include "work.h"
FRAME void *format(void *text) {
    for (long end = cpu_ms() + 100, n = 0; n % 256 || cpu_ms() < end; n++)
        snprintf(text, 64, "%ld %f", n, n * .5);
    return text;
}
FRAME void handler(int number) { char text[64]; format(text); NO_TAIL_CALL(); }
int main(void) {
    char text[64];
    pthread_t thread;
    pthread_create(&thread, NULL, format, text);
    pthread_join(thread, NULL);
    signal(SIGUSR1, handler);
    return raise(SIGUSR1) + 0 * *text;
}
"""
BIG_NUMBERS = """
#include <gmp.h>
#include "work.h"
FRAME void work(void) {
    mpz_t a, b;
    mpz_inits(a, b, NULL);
    for (long end = cpu_ms() + 300; cpu_ms() < end;) {
        mpz_fac_ui(a, 20000);
        mpz_ui_pow_ui(b, 7, 30000);
        mpz_tdiv_q(a, a, b);
        mpz_gcd(a, a, b);
    }
}
int main(void) { work(); NO_TAIL_CALL(); }
"""
FIBER = """
#include <boost/context/detail/fcontext.hpp>
#include "work.h"
using namespace boost::context::detail;
extern "C" FRAME void in_fiber(transfer_t from) { spin_ms(100); jump_fcontext(from.fctx, 0); }
static char stack[1 << 16];
int main() { jump_fcontext(make_fcontext(stack + sizeof stack, sizeof stack, in_fiber), 0); }
"""
FOLDED = """
#include "work.h"
INLINE void inner_a(long ms) { spin_ms(ms); }
INLINE void inner_b(long ms) { spin_ms(ms); }
FRAME void never(long ms) { inner_a(ms); }
FRAME void parse(long ms) { inner_b(ms); }
int main(int count, char **words) { if (count > 9) never(count); parse(100 + count); return 0; }
"""


def build(directory, compiler, name, text, *flags):
    (directory / name).write_text(text)
    program = directory / "program"
    output_of(need(compiler), "-O2", f"-I{SOURCES}", "-o", program, directory / name, *flags)
    return program


def assert_nearly_whole(capture, *frames):
    """Nearly all samples are whole, and hold these frames in this order."""
    stacks = capture.stacks()
    right = [s for s in stacks if not s.cut and [f for f in s.frames if f in frames] == [*frames]]
    assert weight(right) >= 0.95 * weight(stacks) > 50, stacks


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl_in_a_thread_and_in_a_signal_handler(bpfprof, directory, flags):
    capture = bpfprof.record("--", build(directory, "musl-gcc", "a.c", FORMATS, *flags))
    assert_nearly_whole(capture, "format")
    for stack in capture.stacks_in("handler"):
        assert stack.cut or stack.frames[0] == "_start" and "raise" in stack.frames, stack


def test_the_assembly_of_gmp(bpfprof, directory):
    capture = bpfprof.record("--", build(directory, "gcc", "a.c", BIG_NUMBERS, "-lgmp"))
    assert_nearly_whole(capture, "main", "work")


def test_openssl_keeps_its_frame_in_a_scratch_register(bpfprof):
    speed = ["speed", "-elapsed", "-seconds", 1, "-bytes", 8192, "-evp", "aes-128-gcm"]
    capture = bpfprof.record("--cpu-only", "--", need("openssl"), *speed)
    assert capture.whole_share >= 0.97 and capture.stacks_in("EVP_EncryptUpdate")


def test_a_fiber_has_a_root(bpfprof, directory):
    capture = bpfprof.record("--", build(directory, "g++", "a.cc", FIBER, "-lboost_context"))
    for stack in capture.stacks_in("in_fiber"):
        assert not stack.cut and stack.frames[:2] == ["make_fcontext", "in_fiber"], stack


def test_luajits_traces_are_not_called_whole(bpfprof):
    loop = "local x = 0 for i = 1, 3e7 do x = (x * 31 + i) % 1000003 end"
    stacks = bpfprof.record("--", need("luajit"), "-e", loop).stacks()
    assert weight(stacks) > 20
    for stack in stacks:
        assert stack.cut or len(stack.user) > 1 or not stack.user or "ld-linux" in stack.user[0]


def test_text_that_is_moved_during_the_recording(bpfprof):
    capture = bpfprof.record("--", workload("moved_text"), "over", 100)
    capture.assert_whole_through("main", "outer", "leaf")


def test_text_that_was_moved_before_the_attach(bpfprof):
    capture = bpfprof.attach(bpfprof.hold(workload("moved_text"), "move", 100))
    capture.assert_whole_through("main", "outer", "leaf")


def test_folded_functions_are_all_named(bpfprof, directory):
    flags = ["-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
    stacks = bpfprof.record("--", build(directory, "gcc", "a.c", FOLDED, *flags)).stacks()
    assert weight(s for s in stacks if s.has("main", "[folded] never | parse")) > 50
    assert not any({"never", "inner_a"} & set(stack.frames) for stack in stacks)


@pytest.mark.parametrize("library", ["libc.so.6", "libm.so.6", "libzstd.so.1", "libsqlite3.so.0"])
def test_derived_rows_agree_with_real_cfi(library):
    counts = output_of(BUILD / "tests" / "check-derived", f"{LIBRARIES}/{library}")
    with_cfi, derived, different = map(int, counts.split())
    assert derived >= (0.8 if IS_ARM else 0.9) * with_cfi and different <= 0.001 * derived


@pytest.mark.parametrize("rate", [1000, 500])
def test_a_loop_in_step_with_the_rate_gets_its_true_shares(bpfprof, rate):
    command = [workload("lockstep"), 10**9 // rate, 1200]
    capture = bpfprof.record("--cpu-only", "-F", rate, "--", *command)
    early_ns, late_ns = map(int, capture.recording.stdout.split())
    early, late = (weight(capture.stacks_in(name)) for name in ("early", "late"))
    assert early / (early + late) == pytest.approx(early_ns / (early_ns + late_ns), abs=0.08)
    assert (early + late) / rate == pytest.approx((early_ns + late_ns) / 1e9, rel=0.1)
