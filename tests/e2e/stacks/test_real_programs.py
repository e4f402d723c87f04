"""The distribution's own binaries, which have no frame pointers and few symbols."""
import random
import re

import pytest

from harness import SOURCES, need, output_of, state_of, wait_until, workload

pytestmark = pytest.mark.host

SQL = """create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
insert into t select i, hex(randomblob(16)) from n; create index x on t(b);"""
PYTHON = (
    "import json\nfor _ in range(25): json.loads(json.dumps([{str(k): k} for k in range(20000)]))"
)
PERL = 'my %h; for my $i (1..1000000) { $h{$i % 50000} .= "x" if "abc$i" =~ /c(\\d+)/ }'


@pytest.mark.parametrize(
    "program, arguments",
    [
        ("sqlite3", [":memory:", SQL]),
        ("xz", ["-T2", "-k", "input"]),
        ("python3", ["-c", PYTHON]),
        ("perl", ["-e", PERL]),
        ("gcc", ["-O2", "-c", "input.c"]),
    ],
)
def test_stacks_are_whole(bpfprof, directory, program, arguments):
    (directory / "input").write_bytes(random.Random(1).randbytes(1 << 20).hex().encode())
    (directory / "input.c").write_text(
        "".join(
            f"int f{n}(int *p, int k) {{ int s = 0; while (k--) s += p[k] ^ s * {n}; return s; }}\n"
            for n in range(500)
        )
    )
    capture = bpfprof.record("--", need(program), *arguments)
    assert capture.info["samples"] > 100
    assert capture.whole_share >= 0.99


def test_a_parallel_build_of_short_lived_compilers(bpfprof, directory):
    for number in range(40):
        (directory / f"unit{number}.c").write_text(
            f"int f{number}(int x) {{ return x * {number}; }}\n"
        )
    (directory / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    capture = bpfprof.record("-c", f"{need('make')} -s -j2", env={"MAKEFLAGS": ""})
    assert len(capture.events("exec", thread="cc1")) == 40
    assert capture.whole_share >= 0.97


@pytest.mark.parametrize(
    "command",
    [
        [
            "python3",
            "-c",
            "import json, sys\n"
            "json.loads('[{}]', object_hook=lambda _: print('ready', flush=True) or input())",
        ],
        ["perl", "-e", '$| = 1; @x = sort { print "ready\\n"; <STDIN>; 0 } 1, 2'],
        ["hung", "0"],
    ],
    ids=lambda command: command[0],
)
def test_a_sleeping_stack_agrees_with_eu_stack(bpfprof, command):
    program = workload("hung") if (SOURCES / f"{command[0]}.c").exists() else need(command[0])
    target = bpfprof.hold(program, *command[1:])
    wait_until(lambda: state_of(target.pid) == "S")
    (asleep,) = bpfprof.record("-p", target.pid, "-d", "50ms").events("asleep")

    # With -b, each frame has a line of: [BUILD ID]@LOAD ADDRESS+OFFSET of its call instruction.
    listing = output_of(need("eu-stack"), "-b", "-p", target.pid, env={})
    expected = [
        (int(base, 16), int(offset, 16)) for base, offset in re.findall(r"\]@(\w+)\+(\w+)", listing)
    ]
    offsets = [frame["offset"] for frame in asleep["stack"] if frame["language"] == "native"]
    assert not asleep["cut"] and len(offsets) == len(expected) >= 5
    for ours, (base, offset) in zip(offsets, expected):
        assert ours in (offset, base + offset)
