"""What a recording holds, and what it costs."""
import os
import random
import subprocess
import time
from pathlib import Path

from .common import BPFPROF, ROOT, WORKLOADS, comparison, percent, print_table, record, status_mib

PYTHON_WORK = """import json
for _ in range(100):
    sorted(map(str, json.loads(json.dumps([{str(k): k} for k in range(20000)]))))"""
PERL_WORK = 'my %h; for my $i (1..4000000) { $h{$i % 50000} .= "x" if "abc$i" =~ /c(\\d+)/ }'
PROGRAMS = {
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", f'.read "{ROOT}/scripts/demo.sql"'],
    "xz": ["/usr/bin/xz", "-T2", "-kf", "input"],
    "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
    "perl": ["/usr/bin/perl", "-e", PERL_WORK],
    "gcc": ["/usr/bin/gcc", "-O2", "-c", "many.c"],
    "g++": ["/usr/bin/g++", "-O2", "-c", "regex.cc"],
    "make -j2": ["/usr/bin/make", "-sB", "-j2", "-C", "build"],
}


def write_inputs() -> None:
    Path("input").write_text(random.Random(1).randbytes(2 << 20).hex())
    loop = "int f{0}(int *p, int k) {{ int s = 0; while (k--) s += p[k] ^ s * {0}; return s; }}\n"
    Path("many.c").write_text("".join(loop.format(number) for number in range(1000)))
    Path("regex.cc").write_text(
        '#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex("a+")); }'
    )
    Path("build").mkdir()
    Path("build/Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    for number in range(200):
        Path(f"build/unit{number}.c").write_text(loop.format(number))


def program_row(name: str) -> list[str]:
    info = record("--", *PROGRAMS[name])
    fast = record("-F", "10000", "--", *PROGRAMS[name])
    rusage_switches = info["rusage_voluntary_switches"] + info["rusage_involuntary_switches"]
    return [
        name,
        f"{info['samples']:,}",
        percent(info["stacks"]["samples"]["whole"], info["samples"]),
        f"{info['file']['bytes'] / info['samples']:.1f}",
        f"{info['cpu_ns'] / (info['rusage_user_ns'] + info['rusage_system_ns']):.3f}",
        f"{info['switches']:,} / {rusage_switches:,}",
        f"{info['peak_mib']:.0f} / {fast['peak_mib']:.0f}",
        f"{sum(fast['lost'].values())}",
    ]


def programs() -> None:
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


def folded() -> list[tuple[list[str], int]]:
    lines = subprocess.check_output([BPFPROF, "export", "-f", "folded"], text=True).splitlines()
    return [
        (stack.split(";"), int(count)) for stack, count in (line.rsplit(" ", 1) for line in lines)
    ]


def known_answers() -> None:
    samples = record("--", str(WORKLOADS / "split"), "3000")["samples"]
    stacks = folded()
    shares = [
        percent(sum(count for frames, count in stacks if name in frames), samples)
        for name in ("sixty", "thirty", "ten")
    ]
    record("--", str(WORKLOADS / "recursion"), "400", "1024", "2000")
    deep = [(frames, count) for frames, count in folded() if "bottom" in frames]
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
                f"every frame in {complete:,} of {sum(count for _, count in deep):,} samples",
            ],
        ],
    )


def memory() -> None:
    write_inputs()
    churn = f"{WORKLOADS}/wander 100000000 & while :; do /usr/bin/make -sB -C build; done"
    recorder = subprocess.Popen(
        [BPFPROF, "-q", "--keep-root", "-d", "181", "-c", churn], stderr=subprocess.DEVNULL
    )
    peaks = []
    for _ in range(6):
        deadline = time.monotonic() + 30
        readings = []
        while time.monotonic() < deadline:
            readings.append(status_mib(recorder.pid, "VmRSS"))
            time.sleep(0.1)
        peaks.append(f"{max(readings):.0f}")
    recorder.wait()
    print_table(
        ["Seconds", *(f"{start}–{start + 30}" for start in range(0, 180, 30))],
        [["Most MiB resident", *peaks]],
    )


def costs() -> None:
    perf = ["perf", "record", "--no-bpf-event", "--call-graph", "dwarf"]
    ping_pong = [str(WORKLOADS / "ping_pong"), "200000"]
    with subprocess.Popen(
        [WORKLOADS / "hung", "1000"],
        env={"HOLD": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as hung:
        os.read(hung.stdout.fileno() if hung.stdout else -1, 1)
        attach = comparison(
            "Attach to 1,000 threads and stop at once",
            [BPFPROF, "-p", str(hung.pid), "-d", "1ms"],
            "perf",
            [*perf, "-p", str(hung.pid), "--", "true"],
        )
    print_table(
        ["Start to exit", "bpfprof", "Peer", "Ratio"],
        [
            attach,
            comparison("Record `true`", [BPFPROF, "--", "true"], "perf", [*perf, "--", "true"]),
            comparison(
                "Pipe ping-pong on one CPU", [BPFPROF, "--", *ping_pong], "untraced", ping_pong
            ),
        ],
    )


SECTIONS = {
    "programs": programs,
    "known-answers": known_answers,
    "memory-over-time": memory,
    "costs": costs,
}
