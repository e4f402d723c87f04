"""A return probe fires once for each return, and the program behaves as it does untraced."""
import re
import shutil

import pytest

from harness import BUILD, IS_ARM, SOURCES, compile_workload, need, output_of, workload
from scripting import refusal

pytestmark = [pytest.mark.scripts, pytest.mark.architecture, pytest.mark.newest_kernel]

# Debian's, and the first on PATH, which may be newer.
GO_TOOLS = sorted({"/usr/bin/go", shutil.which("go") or "/usr/bin/go"})


def traced(bpfprof, script, *command):
    """The script's lines and warnings, once the program has printed what it prints untraced."""
    words = [str(word) for word in command]
    result = bpfprof.run("-e", script, "-o", "script.out", "-c", " ".join(words), status=0)
    assert result.stdout == output_of(*words)
    return (bpfprof.directory / "script.out").read_text().splitlines(), result.stderr


def returns_of(*names, argument="long_arg(1)"):
    points = ", ".join(f'process.function("{name}").return' for name in names)
    return f'probe {points} {{ printdln(" ", ppfunc(), @entry({argument}), returnval()) }}'


def scene(bpfprof, name, script):
    return traced(bpfprof, script, workload("returns"), name)


def test_coroutines_return_in_their_own_order_and_in_any_thread(bpfprof):
    assert output_of(workload("returns"), "coroutines") == "AB" * 10 + "\n"
    lines = ["pause_coroutine 0 0", "pause_coroutine 1 1"] * 10
    assert scene(bpfprof, "coroutines", returns_of("pause_coroutine")) == (lines, "")


def test_every_level_of_a_deep_recursion_returns(bpfprof):
    lines = [f"descend {depth} {depth}" for depth in range(1001)]
    assert scene(bpfprof, "deep", returns_of("descend")) == (lines, "")


def test_a_call_that_longjmp_leaves_does_not_return(bpfprof):
    lines, warnings = scene(bpfprof, "longjmp", returns_of("leave_if_odd", "jump_to_leave"))
    assert lines == [
        f"{name} {round} {round}"
        for round in range(0, 10, 2)
        for name in ("leave_if_odd", "jump_to_leave")
    ]
    assert "5 returns were not seen" in warnings


TAIL_CALLS = [
    "innermost 3 300",
    "middle 2 300",
    "outermost 1 300",
    "outermost 2 -2",
    "innermost 5 500",
    "through_pointer -4 4",
    "innermost 7 700",
    "middle 6 700",
    "through_pointer 6 700",
    "innermost -8 -800",
    "by_condition -8 -800",
    "run_into 9 9",
    "by_condition 2 9",
    "intruder 3 3",
]


@pytest.mark.parametrize(
    "names",
    [
        ("outermost", "through_pointer", "by_condition"),
        ("innermost", "run_into"),
        {line.split()[0] for line in TAIL_CALLS},
    ],
)
def test_a_function_that_ends_in_a_jump_returns_when_its_callee_does(bpfprof, names):
    lines = [line for line in TAIL_CALLS if line.split()[0] in names]
    assert scene(bpfprof, "tails", returns_of(*names)) == (lines, "")


def test_a_jump_into_a_library_returns_at_the_call(bpfprof):
    script = returns_of("into_library", argument="user_string(pointer_arg(1))")
    assert scene(bpfprof, "tails", script) == (["into_library seven.. 7"], "")


def test_a_jump_to_the_version_that_suits_the_cpu_is_followed(bpfprof):
    script = """global cleared, copied
        probe process.library("libc").function("calloc").return {
            cleared += @entry(long_arg(2)) == 777 && !user_long(returnval() + 760)
        }
        probe process.library("libc").function("strdup").return {
            copied += user_string(returnval()) == "a text to copy"
        }"""
    assert scene(bpfprof, "allocate", script) == (["cleared=10", "copied=10"], "")


def test_returns_that_cannot_be_seen_are_counted(bpfprof):
    lines, warnings = scene(bpfprof, "blind", returns_of("through_pointer"))
    assert lines == [] and "10 returns were not seen" in warnings


def test_a_function_returns_in_a_forked_child_too(bpfprof):
    lines, _ = scene(bpfprof, "fork", 'probe process.function("split").return { println($return) }')
    assert sorted(lines) == ["0", "1"]


def test_a_function_of_one_instruction_is_entered_before_it_returns(bpfprof):
    script = """probe process.function("nothing").return { println("out") }
                probe process.function("nothing"), process.function("nothing") { println("in") }"""
    assert scene(bpfprof, "nothing", script) == (["in", "in", "out"], "")


def test_a_handler_sees_the_caller_however_the_function_returned(bpfprof):
    sp, pushed = ("sp", 0) if IS_ARM else ("rsp", 8)
    points = ", ".join(
        f'process.function("{name}").return' for name in ("outermost", "through_pointer")
    )
    script = f"""probe {points} {{
        printdln(" ", usymname(uaddr()), addr() == uaddr(),
                 register("{sp}") - @entry(register("{sp}")))
        print_ubacktrace_brief()
    }}"""
    lines, _ = scene(bpfprof, "tails", script)
    calls = "\n".join(lines).split(f"call_tails 1 {pushed}\n")
    assert calls[0] == "" and len(calls) == 5
    for stack in calls[1:]:
        names = re.findall(r"(\w+)\+", stack)
        assert names[:2] == ["call_tails", "main"] and names[-1] == "_start"


@pytest.fixture(scope="module", params=["g++ -O2", "clang++ -O2", "g++ -O0"])
def unwinder(request, tmp_path_factory):
    compiler, level = request.param.split()
    program = tmp_path_factory.mktemp("unwinder") / "unwinder"
    output_of(need(compiler), level, "-pthread", "-o", program, SOURCES / "unwinder.cc")
    return program


@pytest.mark.host
def test_exceptions_and_cancellation_pass_through_probed_functions(bpfprof, unwinder):
    assert output_of(unwinder) == "caught 10000, cleaned up 20001\n"
    script = """
        global sums
        probe process.function("shop::*").return {
            sums[ppfunc()] <<< @int(returnval()) - @entry(int_arg(1))
        }
        probe end { foreach (f+ in sums) printdln(" ", f, @count(sums[f]), @sum(sums[f])) }
    """
    lines = ["shop::buy 10000 10000", "shop::forgive 20000 30000"]
    assert traced(bpfprof, script, unwinder) == (lines, "")


@pytest.mark.host
def test_a_tail_call_that_threw_does_not_end_with_a_later_call(bpfprof, unwinder):
    assert output_of(unwinder, 0).startswith("unsold\nsold 7\n")
    assert traced(bpfprof, returns_of("resell"), unwinder, 0)[0] == []


SHAPED = ["sum_and_jump", "cold_case", "loop_at_entry", "indirect_call", "wrapper"]
EACH_SHAPED = """
    probe process.function("shaped_*") { println(ppfunc()) }
    probe process.function("shaped_*").return { printdln(" ", @entry(long_arg(1)), returnval()) }
"""


@pytest.mark.host
@pytest.mark.parametrize(
    "build",
    [
        "gcc -O0",
        "gcc -O2",
        "gcc -O2 -rdynamic -s",
        "gcc -O2 -fno-plt -fPIC",
        "gcc -O2 -static",
        "clang -O2",
        "clang -Os",
        *([] if IS_ARM else ["gcc -O2 -rdynamic -s -fcf-protection"]),
        *([] if IS_ARM else ["clang -O2 -fbasic-block-sections=all"]),
    ],
)
def test_each_call_is_entered_once_and_returns_once_however_it_is_built(bpfprof, directory, build):
    compiler, *flags = build.split()
    output_of(need(compiler), *flags, "-o", directory / "shapes", SOURCES / "shapes.c")
    lines = [line for n in range(1, 7) for f in SHAPED for line in (f"shaped_{f}", f"{n} {2 * n}")]
    assert traced(bpfprof, EACH_SHAPED, directory / "shapes") == (lines, "")


@pytest.mark.host
def test_a_librarys_jump_returns_at_a_call_through_the_got(bpfprof, directory):
    library, program = directory / "libshapes.so", directory / "caller"
    source = "long shaped_wrapper(long); int main(void) { return shaped_wrapper(3) != 6; }"
    output_of(need("gcc"), "-O2", "-shared", "-fPIC", "-o", library, SOURCES / "shapes.c")
    output_of(need("gcc"), "-O2", "-fno-plt", "-o", program, "-xc", "-", "-xnone", library,
              input=source)
    script = f'probe process("{library}").function("shaped_wrapper").return {{ println($return) }}'
    assert traced(bpfprof, script, program) == (["6"], "")


@pytest.mark.host
@pytest.mark.parametrize("unwinder", ["g++ -O2"], indirect=True)
def test_unwinding_passes_through_the_returns_of_a_whole_library(bpfprof, unwinder):
    script = """global n
        probe process.library("libc").function("read").return,
              process.library("libgcc_s").function("*").return,
              process.library("libstdc++").function("__cxa_*").return { n[ppfunc()]++ }
        probe end { println(n["__cxa_begin_catch"]) }"""
    assert traced(bpfprof, script, unwinder, 20)[0] == ["10"]


@pytest.mark.host
@pytest.mark.parametrize("go", GO_TOOLS)
def test_go_moves_its_stacks_and_panics_under_return_probes(bpfprof, directory, go):
    environment = {"GOCACHE": str(BUILD / "go-cache"), "GOFLAGS": "", "PATH": "/usr/bin:/bin"}
    shutil.copy(SOURCES / "growing.go", directory)
    output_of(need(go), "build", "growing.go", cwd=directory, env=environment)
    first = '"x0"' if IS_ARM else '"rax"'
    script = f"""
        global calls, returns, wrong
        probe process.function("main.descend") {{ calls++ }}
        probe process.function("main.descend").return {{
            returns++
            wrong += returnval() != @entry(register({first}))
        }}
        probe process.function("main.survive").return {{ wrong += returnval() != 7; returns++ }}
        probe end {{ printdln(" ", calls, returns, wrong) }}
    """
    assert traced(bpfprof, script, directory / "growing") == ([f"{8 * 1001} {8 * 1002} 0"], "")


def instructions_of(function, program):
    text = output_of(need("objdump"), f"--disassemble={function}", "--no-show-raw-insn", program)
    return [(int(at, 16), rest) for at, rest in re.findall(r"^ +(\w+):\t(.*)", text, re.M)]


@pytest.mark.host
@pytest.mark.parametrize("stripped", [False, True])
def test_an_address_in_the_middle_of_an_instruction_is_refused(bpfprof, stripped):
    program = bpfprof.copy("returns")
    starts = [at for at, _ in instructions_of("descend", program)]
    if stripped:
        output_of(need("strip"), program)
    for address in range(starts[0], starts[4]):
        script = f'probe process("{program}").statement({address}).absolute {{ exit() }}'
        if address in starts:
            bpfprof.run("-e", script, "--check", "-c", program, status=0)
        else:
            before = max(at for at in starts if at < address)
            assert "middle of an instruction" in (message := refusal(bpfprof, script))
            assert f"give {before:#x} or" in message
    inside = f'probe process("{program}").statement({starts[2]}).absolute.return {{ exit() }}'
    assert "first address of a function" in refusal(bpfprof, inside)


@pytest.mark.host
def test_code_that_a_breakpoint_would_disturb_is_refused(bpfprof, directory):
    program = directory / "hazards"
    output_of(need("gcc"), "-o", program, SOURCES / "hazards.S")

    def message(point):
        return refusal(bpfprof, f'probe process("{program}").{point} {{ exit() }}')

    symbols = {n: int(a, 16) for a, n in re.findall(r"(\w+) T (\w+)", output_of("nm", program))}
    assert "cannot step over" in message(f"statement({symbols['misstepped']})")
    assert "cannot step over" in message('function("enters_kernel")')
    assert "cannot tell whether an instruction" in message(f"statement({symbols['constant']})")
    script = """probe process.function("*"), process.function("*").return {
        if (ppfunc() == "misstepped") println(pp())
    }"""
    lines, warnings = traced(bpfprof, script, program)
    assert "of the points that matched" in warnings
    if not IS_ARM:
        assert len(lines) == 2
        assert "data or unknown instructions" in message('function("holds_data").return')
        assert "cannot tell whether" in message(f"statement({symbols['holds_data'] + 8})")
        compile_workload("shapes", program, "-mindirect-branch=thunk-inline")
        assert "retpoline" in message('function("shaped_indirect_call").return')
