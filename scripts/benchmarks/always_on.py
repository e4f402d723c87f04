"""The figures of docs/always-on.md."""
import contextlib
import ctypes
import functools
import json
import os
import platform
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from .common import BPFPROF, WORKLOADS, print_table
from .table import Bench, Reading
from .usage import bpf_objects, proc_numbers

SYS_BPF = 280 if platform.machine() == "aarch64" else 321
BPF_MAP_GET_NEXT_KEY = 4
BPF_MAP_GET_FD_BY_ID = 14
BPF_MAP_TYPE_HASH = 1
CHURN_MODES: dict[str, list[str]] = {
    "flight": ["--flight", "30s", "--trigger", "lock:100ms", "--keep", "5"],
    "rotate": ["--rotate", "10s", "--keep", "6"],
    "tracy": ["--tracy", "--tracy-memory", "1", "--flight", "30s"],
    "top": [],
}


def bpf(command: int, attributes: bytes) -> int:
    return int(ctypes.CDLL(None).syscall(SYS_BPF, command, attributes, len(attributes)))


def count_keys(map_id: int) -> int:
    fd = bpf(BPF_MAP_GET_FD_BY_ID, struct.pack("<III", map_id, 0, 0))
    key = ctypes.create_string_buffer(512)
    address = ctypes.addressof(key)
    count = 0
    while not bpf(BPF_MAP_GET_NEXT_KEY, struct.pack("<IIQQ", fd, 0, count and address, address)):
        count += 1
    os.close(fd)
    return count


def usage(pid: int) -> tuple[float, int, int, float]:
    """Resident MiB, descriptors, entries in hash maps, and the maps' MiB as the kernel has it."""
    maps = [each for each in bpf_objects(pid) if "map_type" in each]
    return (
        proc_numbers(pid, "status")["VmRSS"] / 1024,
        len(os.listdir(f"/proc/{pid}/fd")),
        sum(count_keys(each["map_id"]) for each in maps if each["map_type"] == BPF_MAP_TYPE_HASH),
        sum(each["memlock"] for each in maps) / 2**20,
    )


def drain(fd: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(fd, 1 << 20):
            pass
    os.close(fd)


def start(mode: str, options: list[str], command: list[str]) -> "subprocess.Popen[bytes]":
    """With a terminal of its own, whose output is thrown away."""
    screen, terminal = os.openpty()
    recorder = subprocess.Popen(
        [BPFPROF, "top" if mode == "top" else "record", "-o", mode, *options] + ["--", *command],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    threading.Thread(target=drain, args=[screen], daemon=True).start()
    return recorder


def measure_churn(bench: Bench) -> None:
    """Takes 20 minutes. Each figure is the peak of its quarter."""
    quarter_s = bench.amount(300)
    churn = [sys.executable, str(Path(__file__).with_name("churn.py")), str(WORKLOADS)]
    recorders = {mode: start(mode, options, churn) for mode, options in CHURN_MODES.items()}
    rows = []
    for quarter in range(4):
        readings: dict[str, list[tuple[float, int, int, float]]] = {mode: [] for mode in recorders}
        end = time.monotonic() + quarter_s
        while time.monotonic() < end:
            time.sleep(2.9)
            for mode, recorder in recorders.items():
                readings[mode].append(usage(recorder.pid))
        for mode in recorders:
            memory, descriptors, entries, maps = map(max, zip(*readings[mode]))
            minutes = f"{quarter * quarter_s / 60:g}–{(quarter + 1) * quarter_s / 60:g}"
            rows.append(
                [mode, minutes, f"{memory:.1f}", f"{descriptors}", f"{entries}", f"{maps:.1f}"]
            )
    for recorder in recorders.values():
        recorder.terminate()
        recorder.wait()
    print_table(
        ["Mode", "Minutes", "Resident MiB", "Descriptors", "Map entries", "Maps' MiB"],
        sorted(rows, key=lambda row: row[0]),
    )


def events_of(path: Path) -> list[dict[str, Any]]:
    return [
        json.loads(line) for line in subprocess.check_output([BPFPROF, "dump", path]).splitlines()
    ]


def measure_stall(_: Bench) -> None:
    """One stall of 200 ms, 45 s into a run of 60."""
    command = [BPFPROF, "-q", "--flight", "30s", "--trigger", "wait:100ms:worker"]
    subprocess.run([*command, "--", WORKLOADS / "stall", "45000", "14800"], check=True)
    rows = []
    for path in sorted(Path().glob("bpfprof.data.*")):
        events = events_of(path)
        left = {}
        waits: list[tuple[int, dict[str, Any]]] = []
        for event in events:
            if event["type"] == "switch_out":
                left[event["tid"]] = event["time_ns"]
            elif event["type"] == "wake" and event["thread"] == "worker" and event["tid"] in left:
                waits.append((event["time_ns"] - left[event["tid"]], event))
        length, wake = max(waits, key=lambda wait: wait[0])
        frames = [frame["function"] for frame in wake["stack"] if not frame["kernel"]]
        rows.append(
            [
                path.name,
                f"{(events[-1]['time_ns'] - events[0]['time_ns']) / 1e9:.1f} s",
                f"{path.stat().st_size / 1000:.0f} KB",
                f"{length / 1e6:.1f} ms",
                f"{(wake['waker'] or {}).get('thread')}: {' ← '.join(frames[:4])}",
            ]
        )
    print_table(["Dump", "Holds", "Size", "The worker's longest wait", "Woken by"], rows)


def own_cpu_time(mode: str, options: list[str]) -> Reading:
    """bpfprof's own CPU seconds for 100,000 switches. Tracy's stream is read and thrown away."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = ["sh", "-c", f"sleep 0.3; {WORKLOADS / 'ping_pong'} 50000; times > times"]
    recorder = start(mode, options + ["--port", str(port)] * (mode == "tracy"), command)
    if mode == "tracy":
        while (viewer := socket.socket()).connect_ex(("127.0.0.1", port)):
            viewer.close()
            time.sleep(0.01)
        viewer.sendall(b"TracyPrf" + struct.pack("<I", 82))
        drain(viewer.detach())
    total = os.wait4(recorder.pid, 0)[2]
    command_s = sum(map(float, re.findall(r"m([\d.]+)s", Path("times").read_text())))
    return Reading([total.ru_utime + total.ru_stime - command_s])


def measure_modes(bench: Bench) -> None:
    modes: dict[str, list[str]] = {
        "plain": [],
        "flight": ["--flight", "30s", "--trigger", "lock:100ms"],
        "rotate": ["--rotate", "1s", "--keep", "2"],
        "tracy": ["--tracy", "--tracy-wait", "200ms"],
        "top": [],
    }
    turns = bench.run_rounds(
        3, {mode: functools.partial(own_cpu_time, mode, modes[mode]) for mode in modes}
    )
    print_table(
        ["Mode", "bpfprof's CPU time", "Ratio to a plain recording"],
        (
            [mode, f"{turns.median(mode):.2f} s", f"{turns.ratio(mode, 'plain'):.2f}"]
            for mode in modes
        ),
    )


SECTIONS = {"modes": measure_modes, "stall": measure_stall, "churn": measure_churn}
