"""What a recording holds, and what it costs."""
import random
from pathlib import Path

from .capture import Capture, record
from .common import BENCH_PROGRAMS, BPFPROF, COMPILE_REGEX, SQLITE, WORKLOADS, percent, print_table
from .table import Bench
from .usage import peak_memory_mib

PYTHON_WORK = """import json
for _ in range(100):
    sorted(map(str, json.loads(json.dumps([{str(k): k} for k in range(20000)]))))"""
PERL_WORK = 'my %h; for my $i (1..4000000) { $h{$i % 50000} .= "x" if "abc$i" =~ /c(\\d+)/ }'
PROGRAMS = {
    "sqlite3": SQLITE,
    "xz": ["/usr/bin/xz", "-T2", "-kf", "input"],
    "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
    "perl": ["/usr/bin/perl", "-e", PERL_WORK],
    "gcc": ["/usr/bin/gcc", "-O2", "-c", "many.c"],
    "g++": ["/usr/bin/g++", *COMPILE_REGEX],
    "make -j2": ["/usr/bin/make", "-sB", "-j2", "-C", "build"],
}


def write_inputs() -> None:
    Path("input").write_text(random.Random(1).randbytes(2 << 20).hex())
    loop = "int f{0}(int *p, int k) {{ int s = 0; while (k--) s += p[k] ^ s * {0}; return s; }}\n"
    Path("many.c").write_text("".join(loop.format(number) for number in range(1000)))
    Path("build").mkdir()
    Path("build/Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    for number in range(200):
        Path(f"build/unit{number}.c").write_text(loop.format(number))


def program_row(name: str) -> list[str]:
    fast_mib = peak_memory_mib([BPFPROF, "-F", "10000", "--", *PROGRAMS[name]])
    lost = sum(Capture(BPFPROF).info["lost"].values())
    mib = peak_memory_mib([BPFPROF, "--", *PROGRAMS[name]])
    capture = Capture(BPFPROF)
    info = capture.info
    rusage_switches = info["rusage_voluntary_switches"] + info["rusage_involuntary_switches"]
    return [
        name,
        f"{info['samples']:,}",
        percent(info["stacks"]["samples"]["whole"], info["samples"]),
        f"{info['file']['bytes'] / info['samples']:.1f}",
        f"{info['cpu_ns'] / 1e9 / capture.command_cpu_seconds:.3f}",
        f"{info['switches']:,} / {rusage_switches:,}",
        f"{mib:.0f} / {fast_mib:.0f}",
        f"{lost:,}",
    ]


def programs(_: Bench) -> None:
    write_inputs()
    print_table(
        [
            "Program",
            "Samples",
            "Whole",
            "Bytes a sample",
            "CPU time ÷ rusage",
            "Switches / rusage",
            "Peak MiB, at 999 Hz / 10 kHz",
            "Lost at 10 kHz",
        ],
        map(program_row, PROGRAMS),
    )


def contention_row(bench: Bench) -> list[str]:
    count = bench.amount(2000)
    command = [str(BENCH_PROGRAMS / "sprawl"), "contention", str(count)]
    runs = [record("--", *command).info for _ in range(5)]
    shares = sorted(run["stacks"]["samples"]["whole"] / run["samples"] for run in runs)
    lost = sum(sum(run["lost"].values()) for run in runs)
    return [
        f"{count:,} processes runnable at once, five runs",
        f"{shares[0]:.1%} to {shares[-1]:.1%} of samples whole; {lost:,} events lost",
    ]


def known_answers(bench: Bench) -> None:
    split = record("--", str(WORKLOADS / "split"), "3000")
    samples, stacks = split.info["samples"], split.stacks()
    shares = [
        percent(sum(count for frames, count in stacks if name in frames), samples)
        for name in ("sixty", "thirty", "ten")
    ]
    recursion = record("--", str(WORKLOADS / "recursion"), "400", "1024", "2000")
    deep = [(frames, count) for frames, count in recursion.stacks() if "bottom" in frames]
    complete = sum(
        count
        for frames, count in deep
        if frames.count("descend_1k") == 400 and "[cut]" not in frames
    )
    print_table(
        ["Workload", "Result"],
        [
            ["a 60/30/10 split", " / ".join(shares)],
            [
                "400 frames of 1 KiB, from a cold start",
                f"every frame in {complete:,} of {sum(count for frames, count in deep):,} samples",
            ],
            contention_row(bench),
        ],
    )


SECTIONS = {"programs": programs, "known-answers": known_answers}
