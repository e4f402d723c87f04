"""The two back ends: what they compute, and how they fail."""
import os
import re
import statistics

import pytest

import random_scripts
from harness import IN_GUEST, IS_ARM, wait_until, workload
from scripting import CALL, both_back_ends, numbers_in, run_hammer

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

PROGRAM_COUNT = int(os.environ.get("RANDOM_SCRIPTS", (2 if IS_ARM else 6) if IN_GUEST else 60))
FIRST_SEED = int(os.environ.get("RANDOM_SCRIPTS_FROM", 0))
PROGRAMS_PER_SCRIPT = 20


def lines_of(bpfprof, point, body, *options, before=""):
    return run_hammer(bpfprof, f"{before} probe {point} {{ {body} }}", *options).stdout.splitlines()


@pytest.mark.parametrize("batch", range(0, PROGRAM_COUNT, PROGRAMS_PER_SCRIPT))
def test_the_back_ends_agree_on_random_programs(bpfprof, batch):
    seeds = range(FIRST_SEED + batch, FIRST_SEED + min(batch + PROGRAMS_PER_SCRIPT, PROGRAM_COUNT))
    string_bytes = [512, 100, 21][batch // PROGRAMS_PER_SCRIPT % 3]
    limits = ["-v", "-D", "MAXACTION=100000", "-D", f"MAXSTRINGLEN={string_bytes}"]
    interpreted, compiled = (
        run_hammer(bpfprof, random_scripts.script(seeds, point), *limits).stdout
        for point in ("begin", "call")
    )
    assert all(f"program _{seed}\n" in compiled for seed in seeds)
    assert compiled.split("\n") == interpreted.split("\n")


ERRORS = {
    "division": ("x = 0; println(1 ^/ x)", "division by 0"),
    "remainder": ("x = 7; x ^%= 0; println(x)", "division by 0"),
    "full array": ("for (i = 0; i < 3000; i++) ^big[i] = i", "Array overflow, check MAXMAPENTRIES"),
    "sized array": ("for (i = 0; i < 4; i++) ^small[i]++", "Array overflow, check size limit (3)"),
    "endless loop": ("^while (1) big[0]++", "MAXACTION exceeded"),
    "recursion": ("println(descend(0))", "MAXNESTING exceeded"),
    "kernel address": ("println(^kernel_long(24))", "read fault in kernel memory at 0x18"),
    "user address": ("println(^user_string(16))", "read fault in user memory at 0x10"),
    "empty": ("if (!pid()) none <<< 1; println(^@avg(none))", "empty aggregate"),
    "no stack": (
        '^print_ustack("0x10")',
        "this text is not a stack from backtrace() or ubacktrace()",
    ),
    "own": ('^error(sprintf("code %d", 7))', "code 7"),
}
ERROR_PRELUDE = """global big, small[3], none
function descend(n) { return 1 + ^descend(n + 1) }
probe end { println("end", big[-1] || small[-1] ? "?" : "") } probe error { println("error") }
"""


@pytest.mark.host
@both_back_ends
@pytest.mark.parametrize("name", ERRORS)
def test_an_error_has_its_position_and_ends_the_script(bpfprof, point, name):
    """The last ^ in the script marks the position."""
    body, message = ERRORS[name]
    marked = f'{ERROR_PRELUDE}probe {point} {{ println("before"); {body}; println("after") }}'
    *earlier, line = (CALL + marked).rpartition("^")[0].split("\n")
    result = run_hammer(bpfprof, marked.replace("^", ""), "-D", "MAXACTION=5000", calls=3, status=1)
    assert f"test.stp:{len(earlier) + 1}:{len(line) + 1}: {message}\n" in result.stderr
    assert result.stderr.count("ERROR") == 1 and result.stdout == "before\nerror\n"


def test_the_verifier_takes_the_deepest_calls_under_each_kind_of_event(bpfprof):
    """Only checked, never attached."""
    points = f'process.end, process("{workload("hammer")}").function("main"), timer.profile'
    script = f"""global a probe {points} {{
        a[ubacktrace(), text_str(execname())] <<< strlen(sprintf("%5d", pid()))
        foreach ([stack, name+] in a) if (name =~ "(x+)y") println(stack, matched(1))
        delete a[*, "x"]
    }}"""
    run_hammer(bpfprof, script, "--check", "-v")


def test_every_error_can_be_caught_in_an_event(bpfprof):
    # It would use up the actions of the rest.
    names = sorted(ERRORS, key=lambda name: name == "endless loop")
    body = "".join(f"try {{ {ERRORS[name][0]} }} catch (m) {{ println(m) }}\n" for name in names)
    script = f"{ERROR_PRELUDE} probe call {{ {body} }}".replace("^", "")
    expected = [ERRORS[name][1].partition(" at 0x")[0] for name in names] + ["end"]
    assert run_hammer(bpfprof, script, "-D", "MAXACTION=5000").stdout.splitlines() == expected


@pytest.mark.host
def test_an_array_that_a_timer_keeps_overflows_too(bpfprof):
    script = "global a[8] probe call { a[$arg1]++ } probe begin { a[-1] = 1 }"
    script += " probe timer.s(900) { delete a } probe end { println(a[0]) }"
    assert run_hammer(bpfprof, script, calls=7).stdout == "1\n"
    assert "test.stp:2:26: Array overflow" in run_hammer(bpfprof, script, calls=8, status=1).stderr


@pytest.mark.host
def test_maxerrors_lets_a_script_go_on(bpfprof):
    script = 'probe call { println(6 / ($arg1 % 2)) } probe end { println("end") }'
    result = run_hammer(bpfprof, script, "-D", "MAXERRORS=2", calls=4)
    assert result.stdout == "6\n6\nend\n" and result.stderr.count("division by 0") == 2
    assert run_hammer(bpfprof, script, "-D", "MAXERRORS=2", calls=9, status=1).stdout == "6\n6\n"


@pytest.mark.host
@both_back_ends
@pytest.mark.parametrize("ending, output", [("exit", "1\n2\nend\n"), ("abort", "1\nend\n")])
def test_no_handler_starts_after_the_script_ends_itself(bpfprof, point, ending, output):
    script = f'probe {point} {{ println(1); {ending}(); println(2) }} probe end {{ log("end") }}'
    assert run_hammer(bpfprof, script, calls=5).stdout == output


@pytest.mark.host
@both_back_ends
def test_arithmetic_is_that_of_c_without_its_traps(bpfprof, point):
    least = -(2**63)
    cases = {"-7 / 2": -3, "-7 % 2": -1, "7 / -2": -3, "7 % -2": 1, f"{least} / -1": least}
    cases |= {
        f"{least} % -1": 0,
        "-8 >> 1": -4,
        "-8 >>> 60": 15,
        "1 << 65": 2,
        f"{least} - 1": ~least,
    }
    body = ""
    for left, operator, right in map(str.split, cases):
        body += f"a = {left}; b = {right}; println(a {operator} b)\n"
    assert lines_of(bpfprof, point, body) == [str(value) for value in cases.values()]


@pytest.mark.host
@both_back_ends
def test_printf_and_sprintf_give_systemtaps_text(bpfprof, point):
    like_c = [
        ("%5d|%-5d|%05d|%+d|% d|%.3d", (42, 42, -42, 42, 42, 7)),
        ("%x %#X %o", (255, 255, 8)),
    ]
    cases = {f'"{form}", {str(values)[1:-1]}': form % values for form, values in like_c}
    cases['"%*d|%-*s|%.2s|%6s|%c", 4, 1, 3, "a", "xyz", "abc", 65'] = "   1|a  |xy|   abc|A"
    cases['"%p %#x %u", 0, 0, -1'] = f"0x0 0x0 {2**64 - 1}"
    cases['"%#c%#c%#c", 10, 1, 66'] = "\\n\\001B"
    cases['"%2b%1b", 0x4241, 0x143'] = "ABC"
    body = "".join(f'printf({case}); println(""); println(sprintf({case}))\n' for case in cases)
    assert lines_of(bpfprof, point, body) == [text for text in cases.values() for _ in range(2)]


@pytest.mark.host
def test_memory_can_be_printed(bpfprof):
    arguments = '"%#.6m|%#8.*m|%#.2M", $arg4, $arg1 + 3, $arg4, $arg4'
    body = f'printf({arguments}); println(""); println(sprintf({arguments}))'
    assert lines_of(bpfprof, "call", body) == ["hammer|     ham|" + b"ha".hex()] * 2


HISTOGRAMS = f"""\
value |-------------------------------------------------- count
    0 |{"@" * 33:50} 101
    1 |{"":50}   0
    2 |{"@":50}   3
    4 |{"":50}   0
    8 |{"":50}   0
      ~
  128 |{"":50}   0
  256 |{"":50}   0
  512 |{"":50}   1
 1024 |{"":50}   0
 2048 |{"":50}   0

value |-------------------------------------------------- count
  <10 |{"@":50} 1
   10 |{"":50} 0
   20 |{"@@":50} 2
   30 |{"":50} 0
  >30 |{"@":50} 1

"""


@pytest.mark.host
@both_back_ends
def test_histograms_have_systemtaps_text(bpfprof, point):
    body = """for (i = 0; i < 101; i++) s <<< 0
              s <<< 2; s <<< 3; s <<< 3; s <<< 1000; print(@hist_log(s))
              t <<< 9; t <<< 20; t <<< 29; t <<< 40; print(@hist_linear(t, 10, 30, 10))"""
    assert run_hammer(bpfprof, f"global s, t probe {point} {{ {body} }}").stdout == HISTOGRAMS


@pytest.mark.host
@both_back_ends
def test_the_variance_of_large_samples_is_exact(bpfprof, point):
    samples = [10**17 + offset for offset in (5, 300, -4000, 77, 123456)]
    body = "".join(f"s <<< {sample}; " for sample in samples) + "println(@variance(s))"
    expected = int(statistics.variance(samples))
    assert lines_of(bpfprof, point, body, before="global s") == [str(expected)]


@pytest.mark.host
@both_back_ends
def test_a_wrapping_array_forgets_its_oldest_element(bpfprof, point):
    body = """a[9] = 1; a[5] = 2; a[7] = 3; a[9] = 4; delete a[5]; a[1] = 5; a[2] = 6
              foreach (key in a) printdln("=", key, a[key])"""
    assert lines_of(bpfprof, point, body, before="global a%[3]") == ["7=3", "1=5", "2=6"]


@pytest.mark.host
@pytest.mark.parametrize("size", [1, 5, 300])
def test_a_wrapping_array_keeps_its_order_over_many_events(bpfprof, size):
    script = f"""global a%[{size}]
                 probe call {{ a[$arg1] = 1; if ($arg1 % 7 == 3) delete a[$arg1 - 2] }}
                 probe end {{ foreach (key in a) println(key) }}"""
    expected = []
    for index in range(5000):
        expected = (expected + [index])[-size:]
        expected = [key for key in expected if index % 7 != 3 or key != index - 2]
    assert numbers_in(run_hammer(bpfprof, script, calls=5000).stdout) == [[key] for key in expected]


@pytest.mark.host
def test_two_cpus_can_share_a_wrapping_array(bpfprof):
    script = """global a%[64], one%[1] probe call { a[$arg2, $arg1]++; one[$arg2, $arg1] = 1 }
                probe end { foreach ([thread, index] in a) println(index) }
                probe end { println([0, 0] in one) }"""
    result = run_hammer(bpfprof, script, threads=2, calls=50_000)
    *kept, has_first = [number for number, in numbers_in(result.stdout)]
    assert 60 < len(kept) <= 64 and 49_999 in kept and not has_first and not result.stderr


@pytest.mark.host
@both_back_ends
def test_strings_are_cut_to_maxstringlen(bpfprof, point):
    body = """for (i = 0; i < 500; i++) s .= "0123456789"
              a[s] = s; foreach (key in a) printdln(" ", strlen(s), key, a[key])"""
    for size in (20, 4096):
        text = ("0123456789" * 500)[: size - 1]
        lines = lines_of(bpfprof, point, body, "-D", f"MAXSTRINGLEN={size}", before="global a")
        assert lines == [f"{size - 1} {text} {text}"]


@pytest.mark.host
@both_back_ends
def test_groups_are_those_of_the_leftmost_longest_match(bpfprof, point):
    cases = [("/proc/4711/task/12/stat", "/([0-9]+)(/task/([0-9]+))?/(.*)$"), ("abab", "(x)?(ab)+")]
    cases += [("key = " + "v" * 400, "^([a-z]*) *= *(v|w)*$"), ("", "(a*)")]
    body = "".join(
        f"""if ("{text}" =~ "{pattern}") for (i = 0; i < ngroups(); i++) println(matched(i))\n"""
        for text, pattern in cases
    )
    body += 'if ("xabc" =~ "a|abc|ab") println(matched(0)) try { x = "a" =~ "b"; log(matched(x)) }'
    matches = [re.search(pattern, text) for text, pattern in cases]
    expected = [group for match in matches for group in (match[0], *match.groups(""))]
    expected += ["abc", "none"]
    assert lines_of(bpfprof, point, body + ' catch { log("none") }') == expected


@pytest.mark.host
def test_keys_whose_late_text_is_equal_are_one_key(bpfprof):
    script = """global a probe call { a[ctime(2 << 61 | $arg1)]++; a[ctime(86400)] += 5 }
                probe end { foreach (key in a) printf("%-25s|%d\\n", key, a[key]) }"""
    expected = "far far in the future... |3\nFri Jan  2 00:00:00 1970 |15\n"
    assert run_hammer(bpfprof, script, calls=3).stdout == expected


@pytest.mark.host
@both_back_ends
def test_late_text_takes_a_width_and_a_precision(bpfprof, point):
    date = "Fri Jan  2 00:00:00 1970"
    body = """d = ctime(86400); n = 27
              println(sprintf("%30s|%-*s|%.3s|%12s|", d, n, d, d, sprintf("<%.7s>", d)))"""
    result = run_hammer(bpfprof, f"probe {point} {{ {body} }}")
    assert result.stdout == f"{date:>30}|{date:27}|Fri|   <Fri Jan>|\n" and not result.stderr


@pytest.mark.host
def test_late_text_that_does_not_fit_says_so(bpfprof):
    body = 'println("0123456789" . ctime(86400))'
    assert lines_of(bpfprof, "call", body, "-DMAXSTRINGLEN=16") == ["0123456789[cut: MAXSTRINGLEN]"]


@pytest.mark.host
def test_each_way_to_look_inside_late_text_is_refused(bpfprof):
    """The ^ marks the position. The lines without one are harmless."""
    lines = [
        "global names, dates function same(s) { return s } probe call { d = same(ctime(0))",
        "println(^strlen(d))",
        'println(^str_replace(d, "a", "b"))',
        'println(^tokenize(d, " "))',
        "println(^strtol(d, 10))",
        "println(^string_quoted(d))",
        'println(d ^== "x")',
        'println(d =~ ^"x")',
        "println(d in ^names)",
        'println(^dates["Thu"])',
        "^foreach (key+ in dates) println(key)",
        'try { error(d) } catch (m) { println(^isinstr(m, "x")) }',
        'println(d != "", str_replace(execname(), "a", "b"), dates[d]++); names[d]++; warn(d) }',
        'probe begin { names["x"] = strlen(str_replace(ctime(0), "a", "b")) }',
    ]
    first, *marked, harmless, last = lines
    assert run_hammer(bpfprof, "\n".join([first, harmless, last]), "--check").stderr == ""
    for line in marked:
        script = "\n".join([first, line.replace("^", ""), harmless, last])
        message = run_hammer(bpfprof, script, "--check", status=1).stderr
        assert f"test.stp:3:{line.index('^') + 1}: an event handler cannot look inside" in message


@pytest.mark.host
def test_warnings_are_not_repeated_and_commands_run(bpfprof):
    script = 'probe call { warn("again"); if (!$arg1) system(sprintf("echo %d > ran", $arg3)) }'
    assert run_hammer(bpfprof, script, calls=3).stderr == "WARNING: again\n"
    ran = bpfprof.directory / "ran"
    wait_until(lambda: ran.exists() and ran.read_text() == f"{0x5CA1AB1E}\n")


@pytest.mark.host
@pytest.mark.parametrize(
    "body, message",
    [
        (r'println(execname() =~ "\\bx")', "cannot match word edges"),
        ('println(execname() =~ "(a|b)*a(a|b){14}")', "this regex has too many states"),
        ("s <<< 1; println(sprint(@hist_log(s)) . execname())", "a string of a histogram"),
        ("a[$arg1, execname()] += kernel_long($arg2) / $arg1\n" * 1500, "too large for the kernel"),
    ],
    ids=["word edge", "regex", "histogram", "size"],
)
def test_what_an_event_cannot_do_is_refused_before_the_start(bpfprof, body, message):
    script = f'global a, s probe begin {{ println("begun") }} probe call {{ {body} }}'
    result = run_hammer(bpfprof, script, status=1)
    assert re.search(rf"test.stp:2:\d+: .*{re.escape(message)}", result.stderr)
    assert not result.stdout and "R1" not in result.stderr


@pytest.mark.host
@pytest.mark.parametrize(
    "limit, message",
    [("MAXFOO=1", "the limits are MAXACTION"), ("MAXSTRINGLEN=5000", "from 16 to 4096")],
)
def test_a_bad_limit_is_explained(bpfprof, limit, message):
    assert message in run_hammer(bpfprof, "probe begin {}", "-D", limit, status=2).stderr
