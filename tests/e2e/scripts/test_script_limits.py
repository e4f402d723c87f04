"""A script past a limit is refused at once, and a large one within them does not take for ever."""
import resource

import pytest

pytestmark = pytest.mark.host

MEMORY_BYTES = 768 << 20
CPU_SECONDS = 10


def each(count, text, separator=" "):
    return separator.join(text.replace("#", str(n)).replace("¤", str(n + 1)) for n in range(count))


def begin(body, before=""):
    return f"{before} probe begin {{ {body}; exit() }}"


def event(body, before=""):
    return f"{before} probe begin {{ exit() }} probe process.syscall {{ {body} }}"


def match(pattern):
    return f'println(execname() =~ "{pattern}");'


CHAIN = each(1500, "function f#() { return f¤() + 1 }") + " function f1500() { return 0 }"
CLIMB = " ".join(f"f{number}();" for number in range(1500, -1, -1))
DOUBLING = each(40, "@define m¤ %( @m# @m# %)")
FULL = "for (i = 0; i < 2000; i++) a[i] = i;"

REFUSED = {
    "bytes": (lambda: " " * (1 << 20) + begin(""), "1048576 bytes"),
    "macro tokens": (lambda: begin("@m40", "@define m0 %( 1 %)" + DOUBLING), "1000000 tokens"),
    "macro bytes": (lambda: begin("@m17", f'@define m0 %( "{"x" * 500_000}" %) {DOUBLING}'), "MiB"),
    "parentheses": (lambda: begin("(" * 400_000), "500 levels"),
    "conditionals": (lambda: "%( 1 == 1 %? " * 50_000 + "%) " * 50_000, "500 levels"),
    "macro arguments": (
        lambda: begin("@m(" * 200_000 + ")" * 200_000, "@define m(x) %( %)"),
        "500",
    ),
    "calls": (lambda: event("f0()", CHAIN), "500 levels"),
    "calls from below": (lambda: event(CLIMB, CHAIN), "500 levels"),
    "functions": (lambda: begin("", each(2001, "function f#() {}")), "2000 functions"),
    "globals": (lambda: begin("", each(2001, "global g#")), "2000 globals"),
    "macros": (lambda: begin("", each(2001, "@define m# %( %)")), "2000 macros"),
    "probes": (lambda: each(2001, "probe end {}"), "2000 probes"),
    "parameters": (lambda: f"function f({each(65, 'p#', ',')}) {{}}", "64 parameters"),
    "locals": (lambda: begin(each(1001, "v# = 1")), "1000 locals"),
    "keys": (lambda: begin(f"a[{each(10, '#', ',')}]++", "global a"), "9 keys"),
    "braces": (lambda: "probe a" + ".{a,b}" * 13 + " {}", "4096 probe points"),
    "lists of braces": (lambda: "probe " + each(900, "a" + ".{a,b}" * 12, ",") + " {}", "50000"),
    "aliases": (
        lambda: each(30, "probe a¤ = a#, a# {}") + " probe a0 = end {} probe a30 {}",
        "expand",
    ),
    "wildcards": (lambda: "probe " + "**." * 12 + "x {}", "** at most 2"),
    "stars": (lambda: "probe " + "*" * 999 + " {}", "** at most 2"),
    "operations": (lambda: f"probe syscall.* {{ {'x += $arg1;' * 9000} }}", "operations"),
    "array size": (lambda: "global a[16777217]", "from 1 to 16777216"),
    "array memory": (lambda: event("a[user_string(0)]++", "global a[16777216]"), "MAXARRAYMB"),
    "handler": (lambda: event("a[$arg1] += $arg2;" * 40_000, "global a"), "too large"),
    "inlining": (lambda: event("println(cmdline_str());" * 30_000), "too large"),
    "formats": (lambda: f'probe syscall.* {{ printf("{"x" * 900_000}%d", $arg1) }}', "32 MiB"),
    "width": (lambda: begin('printf("%8193d", 1)'), "at most 8192"),
    "regex parts": (lambda: begin(match("((a{255}){255}){255}")), "1000 parts"),
    "regex nesting": (lambda: begin(match("(" * 100_000)), "50 levels"),
    "regex anchors": (lambda: begin(match("(^|$){200}")), "16 anchors"),
    "regex loops": (lambda: begin(match("((a*)*){50}")), "what can be empty"),
    "back-reference": (lambda: begin(match(r"(a*)\\1")), "back-references"),
    "regexes": (lambda: begin(match("a{0,900}") * 9000), "20000 parts"),
    "regex states": (lambda: event(match("a[ab]{11}c{300}") * 60), "too many states"),
    "foreach": (
        lambda: begin(FULL + each(4, "foreach (k# in a)") + " {}", "global a"),
        "MAXACTION",
    ),
}

ACCEPTED = {
    "warnings": lambda: begin(each(60_000, "typo = #;"), each(2000, "global typo#")),
    "dead assignments": lambda: begin(each(999, "v¤ = v#;") + "1 + 1;" * 50_000),
    "unknown types": lambda: begin(each(20_000, 'x = @defined(@cast(0, "t#")->a);')),
    "many values": lambda: begin(f"x = 1; println({each(150_000, 'x', ',')})"),
    "many loops": lambda: begin(
        "foreach (k in a) f();" * 20_000,
        f"global a function f() {{ {'log(1 ? pp() : pn());' * 20_000} }}",
    ),
    "overloads": lambda: begin("f();" * 10_000, each(2000, "function f() { return # }")),
    "nested operands": lambda: event(
        f"x = $arg1; println({('x + (' * 200 + 'x' + ')' * 200 + ',') * 10} 1)"
    ),
    "nested strings": lambda: event("println(" + "substr(" * 200 + "pp()" + ", 0, 99)" * 200 + ")"),
    "nested choices": lambda: event("println(" + "(" * 100 + "$arg1" + " ? 1 : 0)" * 100 + ")"),
    "nested calls": lambda: begin("println(" + "htons(errno_p(" * 100 + "pid()" + "))" * 100 + ")"),
    "nested prologues": lambda: "probe syscall.read.return { println("
    + "@defined(" * 200
    + "$fd"
    + ")" * 200
    + ") }",
    "growing strings": lambda: event(
        each(499, "g# = g¤;") + "g499 = execname(); log(g0)", each(500, "global g#")
    ),
}


def run_capped(bpfprof, script, *options, status):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    (bpfprof.directory / "big.stp").write_text(script)
    return bpfprof.run("big.stp", "-c", "true", *options, status=status, preexec_fn=cap).stderr


@pytest.mark.parametrize("name", REFUSED)
def test_a_script_past_a_limit_is_refused(bpfprof, name):
    script, words = REFUSED[name]
    message = run_capped(bpfprof, script(), status=1)
    assert words in message.split("\n")[0] + message.rpartition("^")[2] and "big.stp:1:" in message


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_large_script_takes_little_time_and_memory(bpfprof, name):
    assert len(run_capped(bpfprof, ACCEPTED[name](), "--check", status=0)) < 100_000
