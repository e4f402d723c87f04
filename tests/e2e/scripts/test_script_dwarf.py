"""The variables of user code, against gdb at the same breakpoints and against the source."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, need, output_of, workload
from scripting import refusal, run_script

pytestmark = pytest.mark.scripts

SOURCE = ROOT / "tests" / "workloads" / "variables.c"
CXX_SOURCE = Path(__file__).with_name("variables.cpp")


def build(directory, compiler, source, *flags):
    output_of(need(compiler), "-g", *flags, "-o", directory / "program", source)
    return directory / "program"


# Each probe's values, as the source has them.
KNOWN = {
    'function("scalars")': (
        "$c, $s, $i, $u, $l, $flag, $seventh, $eighth, $ninth",
        ["-3 -300 -70000 3000000000 -5000000000 1 7 -8 9"],
    ),
    'function("scalars").return': ('$return, $i, $calls, @var("calls")', ["3000000000 -70000 1 1"]),
    'function("follow")': (
        "$n->id, $n->next->id, $n->low, $n->high, $n->grid[1][2], $n->byte, user_string($n->name), "
        '@cast($raw, "node")->next->id, @cast($raw, "struct node")->kind, $table[2], '
        "$n->next->next$",
        ["1 2 -2 1000 6 120 first 2 -1 30 0x0"],
    ),
    'function("by_value")': ("$p->a, $p->b, $after, $w->words[2], $last", ["-11 12 13 16 17"]),
    'function("folded")': ("ppfunc(), $amount", ["folded 5", "folded 6"]),
    'statement("sum@variables.c+11")': (
        "$index, $total, $kept[1]",
        ["0 0 42", "1 10 42", "2 30 42"],
    ),
}


def check_known(bpfprof, program, known):
    script = "".join(
        f'probe process.{point} {{ printdln(" ", {number}, {values}) }}\n'
        for number, (point, (values, _)) in enumerate(known.items())
    )
    expected = [f"{n} {line}" for n, (_, lines) in enumerate(known.values()) for line in lines]
    assert run_script(bpfprof, script, "-c", str(program)) == expected


@pytest.mark.architecture
def test_variables_have_the_sources_values(bpfprof):
    check_known(bpfprof, workload("variables"), KNOWN)


@pytest.mark.host
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O0"),
        ("gcc", "-O2 -gdwarf-4 -no-pie -gz"),
        ("clang", "-O0 -gdwarf-4"),
        ("clang", "-O2 -gdwarf-5"),
    ],
)
def test_each_compiler_gives_them(bpfprof, directory, compiler, flags):
    check_known(bpfprof, build(directory, compiler, SOURCE, *flags.split()), KNOWN)


@pytest.mark.host
@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_members_bases_and_hidden_arguments_of_cxx(bpfprof, directory, compiler, level):
    known = {
        'function("shop::Cart::add")': (
            "$this->items, $this->id, $this->tag, $item->price, $view->size, "
            'user_string($view->text), @var("shop::opened"), @cast($this, "shop::Cart")->items',
            ["2 7 8 250 3 tea 5 2"],
        ),
        'function("shop::wrap")': ("$held->count, $extra", ["4 9"]),
    }
    check_known(bpfprof, build(directory, compiler, CXX_SOURCE, level), known)


GDB_SCRIPT = """
import json
class Stop(gdb.Breakpoint):
    def stop(self):
        frame = gdb.selected_frame()
        block, values = frame.block(), {}
        while True:
            for symbol in block:
                if not (symbol.is_argument or symbol.is_variable) or symbol.name in values:
                    continue
                value = symbol.value(frame)
                if value.type.strip_typedefs().code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_BOOL):
                    values[symbol.name] = None if value.is_optimized_out else int(value) % 2**64
            if block.function:
                break
            block = block.superblock
        print("STOP", json.dumps([frame.pc(), frame.name(), values]))
for address in ADDRESSES:
    Stop(f"*{address}")
gdb.execute("run")
"""


@pytest.mark.host
@pytest.mark.parametrize(
    "source, compiler", [(SOURCE, "gcc"), (SOURCE, "clang"), (CXX_SOURCE, "g++")]
)
def test_integers_on_every_line_agree_with_gdb(bpfprof, directory, source, compiler):
    program = build(directory, compiler, source, "-O2", "-no-pie", "-fno-pie")
    script = f"""probe process.statement("*@{source.name}:*") {{
        if (ppfunc() != "main") printdln(" ", addr(), ppfunc(), $$vars) }}"""
    ours = {}
    for line in run_script(bpfprof, script, "-c", str(program)):
        address, function, *values = line.split()
        ours.setdefault((int(address), function), []).append(dict(v.split("=") for v in values))
    (directory / "stops.py").write_text(f"ADDRESSES = {sorted({a for a, _ in ours})}" + GDB_SCRIPT)
    printed = output_of(need("gdb"), "-batch", "-nx", "-x", directory / "stops.py", program)
    compared = 0
    for address, function, values in map(json.loads, re.findall(r"^STOP (.*)", printed, re.M)):
        for name, value in values.items():
            seen = {hit.get(name) for hit in ours.get((address, function.split("(")[0]), [])} - {
                "?",
                None,
            }
            # At the entry, clang's DWARF misleads gdb about the arguments on the stack.
            if seen and value is not None and (compiler, name[-2:]) != ("clang", "th"):
                assert value in {int(text, 16) for text in seen}, (hex(address), function, name)
                compared += 1
    assert compared >= (50 if source == SOURCE else 2), compared


@pytest.mark.host
def test_summaries_listings_and_a_separate_debug_file(bpfprof, directory):
    shutil.copy(workload("variables"), directory / "program")
    for words in (
        "--only-keep-debug program program.debug",
        "-g --add-gnu-debuglink=program.debug program",
    ):
        subprocess.run([need("objcopy"), *words.split()], cwd=directory, check=True)
    script = """probe process.function("by_value@variables.c") { println($$parms$) }
                probe process.function("scalars").return { println($$return, " ", $$parms$) }"""
    assert run_script(bpfprof, script, "-c", "./program") == [
        "return=0xb2d05e00 c=-3 s=-300 i=-70000 u=3000000000 l=-5000000000 flag=1 "
        "seventh=7 eighth=-8 ninth=9",
        "p={.a=-11, .b=12} ratio=? after=13 w={.words=[...]} last=17",
    ]
    listed = bpfprof.run("-L", 'process("./program").function("follow")', status=0).stdout
    assert listed.endswith('.function("follow") $n:struct node* $raw:void*\n')


CLONES = """
volatile long sink;
static __attribute__((noinline)) void scaled(long mode, long x) { while (mode--) sink += x; }
static __attribute__((noinline)) void wasted(long unused, long x) { sink += x; }
int main(int argc, char **argv) { scaled(7, argc + 40); wasted(sink, argc); }
"""


@pytest.mark.host
def test_a_clones_arguments_are_right_or_refused(bpfprof, directory):
    (directory / "clones.c").write_text(CLONES)
    program = str(build(directory, "gcc", directory / "clones.c", "-O2"))
    assert "scaled.constprop" in output_of("nm", program)

    def probe(function, values):
        return f'probe process.function("{function}") {{ printdln(" ", {values}) }}'

    assert run_script(bpfprof, probe("scaled", "$mode, $x"), "-c", program) == ["7 41"]
    assert "compiler's clone" in refusal(bpfprof, probe("scaled", "1, int_arg(2)"), "-c", program)
    lost = probe("wasted", "$unused, $x")
    assert re.search(
        r":1:50: cannot read \$unused .* optimized out", refusal(bpfprof, lost, "-c", program)
    )
    assert run_script(bpfprof, lost, "--skip-badvars", "-c", program) == ["0 1"]


@pytest.mark.host
@pytest.mark.parametrize(
    "probe, words",
    [
        ('function("by_value") { println($ratio) }', "floating-point|only 64-bit integers"),
        ('function("follow") { println($n->idd) }', "no member idd\n.*did you mean id"),
        ('function("follow") { println(@cast($raw, "nod")->id) }', 'has no type "nod"'),
        ('function("follow@other.c") { exit() }', "has no function"),
        ('statement("sum@variables.c:1") { exit() }', "has no code for"),
        ('statement("sum@variables.c:x") { exit() }', ":LINE"),
    ],
)
def test_what_is_not_there_is_said(bpfprof, probe, words):
    message = refusal(bpfprof, f'probe process("{workload("variables")}").{probe}')
    assert re.search(words, message, re.S)


@pytest.mark.host
def test_a_kernel_type_can_describe_user_memory(bpfprof):
    script = """probe process.function("follow") {
        printdln(" ", @cast(&$n->id, "atomic_t")->counter,
                 @cast(task_current(), "task_struct")->tgid != 0) }"""
    assert run_script(bpfprof, script, "-c", str(workload("variables"))) == ["1 1"]


@pytest.mark.host
def test_broken_dwarf_costs_only_the_variables(bpfprof, directory):
    whole = Path(workload("variables")).read_bytes()
    sections = output_of(need("readelf"), "-SW", workload("variables"))
    start, size = (
        int(n, 16) for n in re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", sections).groups()
    )
    script = 'probe process("./program").function("follow") { println($$vars$$) }'
    for at in range(start + 12, start + size, size // 12):
        (directory / "program").write_bytes(whole[:at] + b"\xff\x01\x80\x00" + whole[at + 4 :])
        os.chmod(directory / "program", 0o755)
        bpfprof.run("-e", script, "--check", status=0)
