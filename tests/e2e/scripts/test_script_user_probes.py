"""Functions, addresses, marks, system calls and stacks of a user program."""
import collections
import re
from pathlib import Path

import pytest

from harness import IN_GUEST, IS_ARM, need, output_of, workload
from scripting import refusal, run_script, start_script, stop, watch_to_the_end

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

ADD_CONSTANTS = -2 + 3 + 4 + 5 + 6 + 7 + 8 + 9


@pytest.fixture
def calls(bpfprof):
    return bpfprof.copy("calls")


def test_a_function_gives_its_arguments_and_result_in_the_scripts_order(bpfprof, calls):
    script = """
        probe process.function("right") { println(ppfunc(), " ", pp(), " ", user_mode()) }
        probe process.function("ri*") { println(usymname(uaddr()), " ", umodname(uaddr())) }
        probe process.function("add") {
            printf("%d %d %d %d\\n", long_arg(1), int_arg(2), long_arg(6), long_arg(9))
        }
        probe process.function("add").return { println($return, " ", @entry(long_arg(3))) }
    """
    one_call = ["0 -2 6 9", f"{ADD_CONSTANTS} 3"]
    in_right = ['right process.function("right") 1', f"right {calls}"]
    assert run_script(bpfprof, script, "-c", f"{calls} 1") == 3 * one_call + in_right + one_call


@pytest.mark.host
def test_a_result_is_taken_for_an_int_only_with_a_warning(bpfprof, directory):
    source = """__attribute__((noipa)) int narrow(int n) { return n; }
                __attribute__((noipa)) long wide(long n) { return n; }
                int main(void) { wide(-2); wide(1L << 32); narrow(3); narrow(-4); narrow(-5); }"""
    output_of(need("gcc"), "-O2", "-xc", "-o", directory / "results", "-", input=source)

    def results(expression):
        point = 'process.{function("narrow"),function("wide")}.return'
        script = f"probe {point} {{ println({expression}) }}"
        result = bpfprof.run("-e", script, "-c", "./results", status=0)
        return [int(line) for line in result.stdout.split()], result.stderr

    values, warnings = results("$return")
    assert values == [-2, 2**32, 3, -4, -5] and warnings.count("WARNING") == 1
    assert "narrow() returned 0xfffffffc, which $return took for the int -4" in warnings
    assert results("returnval()") == ([-2, 2**32, 3, 2**32 - 4, 2**32 - 5], "")
    assert results("@int(returnval())") == ([-2, 0, 3, -4, -5], "")


@pytest.mark.host
@pytest.mark.parametrize(
    "handler, status, words",
    [
        (" { println($$parms) }", 0, "$$parms leaves out parameters"),
        (" { println($$locals) }", 0, "$$locals leaves out locals"),
        (".return { println(long_arg(1)) }", 1, "use @entry"),
    ],
)
def test_what_a_function_cannot_give_is_said(bpfprof, calls, handler, status, words):
    script = 'probe process.function("right")' + handler
    assert words in bpfprof.run("-e", script, "-c", f"{calls} 1", status=status).stderr


COUNT_CALLS = """
    global calls, sum, seeks
    probe PROCESS.function("add") { calls++ }
    probe PROCESS.mark("round") { sum += $arg1 }
    probe PROCESS.syscall.return { if (syscall_name($syscall) == "lseek") seeks++ }
    probe end { println(calls, " ", sum, " ", seeks) }
"""


@pytest.mark.parametrize(
    "way, runs",
    [
        pytest.param("-c", 3, marks=pytest.mark.host),
        pytest.param("-x", 3, marks=pytest.mark.host),
        pytest.param("path", 3, marks=pytest.mark.host),
        ("pid", 2),
    ],
)
def test_every_kind_of_target_counts_all_threads(bpfprof, calls, way, runs):
    if way in ("-c", "path"):
        script = COUNT_CALLS.replace("PROCESS", "process" if way == "-c" else f'process("{calls}")')
        lines = run_script(bpfprof, script, "-c", f"{calls} 100 both")
    else:
        target = bpfprof.hold(calls, 100, "both")
        process, options = (
            ("process", ["-x", target.pid]) if way == "-x" else (f"process({target.pid})", [])
        )
        lines = watch_to_the_end(bpfprof, target, COUNT_CALLS.replace("PROCESS", process), *options)
    assert lines == [f"{400 * runs} {4950 * runs} {100 * runs}"]


@pytest.mark.host
def test_another_process_that_runs_the_same_file_is_not_seen(bpfprof, calls):
    target = bpfprof.hold(calls, 1)
    script = COUNT_CALLS.replace("PROCESS", "process")
    process = start_script(bpfprof, script, "-x", target.pid)
    output_of(calls, 50)
    bpfprof.wait(target, status=0, input="x")
    assert stop(bpfprof, process) == ["4 0 1"]


def test_marks_give_every_shape_of_argument_and_raise_their_semaphore(bpfprof, calls):
    script = """
        probe process.mark("round") { println($$provider, ":", $$name, $arg1, user_string($arg2)) }
        probe process.provider("test").mark("shapes") {
            printdln(" ", $arg1, $arg2, $arg3, $arg4, $arg5)
        }
        probe process.mark("guard*") { println($$name) }
    """
    assert run_script(bpfprof, script, "-c", f"{calls} 2") == [
        line
        for round in range(2)
        for line in (f"test:round{round}text", f"-5 -7 -40 {-1 - round} 4294967295", "guarded")
    ]


def test_a_system_call_gives_its_arguments_at_both_ends(bpfprof):
    script = """
        probe process.syscall("lseek") { printdln(" ", $arg1, $arg2, $arg3, ulong_arg(1)) }
        probe process.syscall("lsee?").return {
            printdln(" ", $syscall, $arg1, $return, returnval())
        }
    """
    number = 62 if IS_ARM else 8
    lines = run_script(bpfprof, script, "-c", f"{workload('calls')} 1")
    assert lines == ["1000 7 1 1000", f"{number} 1000 -9 -9"]


def address_of(function, program):
    return int(re.search(rf"^(\w+) T {function}$", output_of(need("nm"), program), re.M)[1], 16)


@pytest.mark.host
def test_an_address_is_the_processs_own_or_else_the_files(bpfprof, calls):
    target = bpfprof.hold(calls, 5)
    base = int(Path(f"/proc/{target.pid}/maps").read_text().split("-")[0], 16)
    in_file = address_of("add", calls)
    script = f"""
        global hits, sum
        probe process({target.pid}).statement({base + in_file}).absolute {{
            hits[ppfunc(), addr()]++
        }}
        probe process({target.pid}).statement({in_file}).absolute.return {{ sum += $return }}
    """
    assert sorted(watch_to_the_end(bpfprof, target, script)) == [
        f'hits["add",{base + in_file}]=20',
        f"sum={4 * 10 + 20 * ADD_CONSTANTS}",
    ]


@pytest.mark.host
@pytest.mark.parametrize("attached", [False, True])
def test_a_library_is_found_by_its_short_name(bpfprof, calls, attached):
    script = 'global n; probe process.library("libc").function("lseek") { n += int_arg(1) }'
    if attached:
        target = bpfprof.hold(calls, 2)
        lines = watch_to_the_end(bpfprof, target, script, "-x", target.pid, "--no-children")
    else:
        lines = run_script(bpfprof, script, "-c", f"{calls} 2", "--no-children")
    assert lines == ["n=2001"]


@pytest.mark.host
def test_return_probes_on_every_function_leave_the_program_whole(bpfprof, calls):
    script = 'global n; probe process.function("*").return { n[ppfunc()]++ }'
    result = bpfprof.run("-e", script, "-c", f"{calls} 3", status=0)
    assert {'n["add"]=12', 'n["left"]=3', 'n["main"]=1'} <= set(result.stdout.splitlines())
    assert "cannot be probed" not in result.stderr


@pytest.mark.host
def test_addresses_that_cannot_be_probed_are_explained(bpfprof, calls):
    def message(point):
        return refusal(bpfprof, f'probe process("{calls}").{point} {{ exit() }}')

    assert "right" in message('function("rihgt")').partition("did you mean")[2]
    assert "round" in message('mark("rount")').partition("did you mean")[2]
    assert "DWARF" in message('statement("add@calls.c:27")')
    assert "DWARF" in message('function("*@calls.c")')
    assert "only chooses among versions" in message('library("libc.so.6").function("memcpy")')
    assert "no library" in message('library("libnothing").function("f")')
    assert "no code at 0x1" in message("statement(1).absolute")
    assert "which program" in refusal(bpfprof, 'probe process.function("main") { exit() }')


def names_in(stack):
    return tuple(re.findall(r"(\w+)\+0x\w+(?:/0x\w+)? \[", stack))


def test_stacks_are_whole_keys_from_the_first_call(bpfprof, calls):
    rounds = 500 if IN_GUEST else 20000
    script = """
        global seen
        probe process.function("add") { seen[ubacktrace()]++ }
        probe end {
            foreach (stack in seen-) { print_ustack(stack); println(seen[stack], " calls") }
        }
    """
    text = "\n".join(run_script(bpfprof, script, "-c", f"{calls} {rounds}"))
    stacks = [
        (names_in(stack), int(n))
        for stack, n in re.findall(r"(.*?)^(\d+) calls", text, re.S | re.M)
    ]
    assert [(names[:4], names[-1], count) for names, count in stacks] == [
        (("add", "left", "rounds", "main"), "_start", 3 * rounds),
        (("add", "right", "rounds", "main"), "_start", rounds),
    ]


@pytest.mark.host
def test_each_form_of_a_stack_has_systemtaps_text(bpfprof, calls):
    target = bpfprof.hold(calls, 1)
    address = int(Path(f"/proc/{target.pid}/maps").read_text().split("-")[0], 16)
    address += address_of("right", calls)
    script = f"""probe process({target.pid}).function("right") {{
        println(ubacktrace()); print_ubacktrace()
        print(sprint_ubacktrace()); print_ubacktrace_brief()
    }}"""
    addresses, *lines = watch_to_the_end(bpfprof, target, script)
    depth = len(addresses.split())
    assert len(lines) == 3 * depth
    assert [line.split()[0] for line in lines[:depth]] == addresses.split()
    assert re.fullmatch(rf" {address:#x} : right\+0x0/0x\w+ \[{calls}\]", lines[0])
    assert lines[depth::depth] == ["right+0x0 [calls]", " right+0x0"]
    call_sites = output_of(need("objdump"), "-d", calls)
    after_call = int(re.search(r"<right>\n\s*(\w+):", call_sites)[1], 16)
    assert lines[2 * depth + 1] == f" rounds+{after_call - address_of('rounds', calls):#x}"


@pytest.mark.host
def test_a_stack_in_a_system_call_passes_through_libc_in_every_thread_and_child(bpfprof):
    script = 'probe process.syscall("lseek") { print(sprint_ubacktrace(), "\\n") }'
    text = "\n".join(run_script(bpfprof, script, "-c", f"{workload('calls')} 10 both"))
    callers = collections.Counter(names_in(stack)[1:3] for stack in text.strip().split("\n\n"))
    assert callers == {("rounds", "main"): 20, ("rounds", "start_thread"): 10}
    assert "cut" not in text


@pytest.mark.host
def test_a_sampled_event_can_be_confined_to_the_target(bpfprof):
    script = """
        global hot
        probe perf.sw.cpu_clock.hz(1000).process {
            if (pid() != target()) error("untraced"); hot[usymname(uaddr())]++
        }
        probe end { foreach (name in hot- limit 1) println(name) }
    """
    assert run_script(bpfprof, script, "-c", f"{workload('chain')} 100") == ["leaf"]


@pytest.mark.host
def test_a_file_name_does_not_pick_among_functions_of_one_name_in_silence(bpfprof, directory):
    for name, caller in [("one", "main"), ("two", "other")]:
        (directory / f"{name}.c").write_text(
            f"static void init(void) {{}} int {caller}() {{ init(); }}"
        )
    output_of(need("gcc"), "-o", directory / "twins", directory / "one.c", directory / "two.c")
    script = f'probe process("{directory}/twins").function("init@one.c") {{ exit() }}'
    assert "cannot be told apart" in refusal(bpfprof, script)


@pytest.mark.host
def test_a_found_tasks_memory_is_never_mistaken_for_bpfprofs_own(bpfprof):
    # Without randomization, the same addresses are valid in both.
    target = bpfprof.hold("setarch", "-R", workload("chain"))
    script = 'probe process.begin { printf("[%s]\\n", cmdline_str()); exit() }'
    assert run_script(bpfprof, script, "-x", target.pid, under=["setarch", "-R"]) == ["[]"]


@pytest.mark.host
def test_the_output_never_replaces_the_script(bpfprof, directory):
    (directory / "same.stp").write_text("probe oneshot { println(1) }")
    assert "over the script" in bpfprof.run("same.stp", "-o", "same.stp", status=2).stderr
