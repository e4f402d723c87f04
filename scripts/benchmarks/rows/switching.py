"""What recording costs programs that switch often."""
import contextlib
import csv
import os
import re
import socket
from collections.abc import Callable, Iterator

from ..capture import Capture
from ..common import BENCH_PROGRAMS, PERF_RECORD, WORKLOADS
from ..processes import Running, held, recording, run, running
from ..table import Bench, Line, Reading, Target, at_most, unless
from ..usage import cpu_seconds, proc_numbers, proc_text

REDIS_BENCHMARK_DEFAULT_REQUESTS = 100000


def under_empty_programs(work: Callable[[], Reading]) -> Reading:
    with held([BENCH_PROGRAMS / "floor", "999", "sched_switch", "sched_waking"]):
        return work()


class Account:
    """What the kernel has counted for some single threads since this was made."""

    def __init__(self, pids: list[int]) -> None:
        self.pids = pids
        self.before = self.totals()

    def totals(self) -> list[float]:
        statuses = [proc_numbers(pid, "status") for pid in self.pids]
        return [
            sum(map(cpu_seconds, self.pids)),
            sum(status["voluntary_ctxt_switches"] for status in statuses),
            sum(status["nonvoluntary_ctxt_switches"] for status in statuses),
        ]

    def close(self) -> None:
        self.cpu_seconds, self.sleeps, preemptions = (
            now - before for now, before in zip(self.totals(), self.before)
        )
        self.switches = self.sleeps + preemptions

    def faults_of(self, capture: Capture) -> list[str]:
        """Each thread's last sleep has no wake-up yet."""
        switches, wakes = capture.info["switches"], capture.info["wakes"]
        return (
            capture.faults(self.cpu_seconds)
            + unless(switches >= self.switches, f"{switches:,} switches of {self.switches:,}")
            + unless(wakes >= self.sleeps - len(self.pids), f"{wakes:,} wakes of {self.sleeps:,}")
        )


class Rally:
    """Its figure is the elapsed time of one pass, in microseconds."""

    def __init__(self, program: Running, round_trips: int) -> None:
        self.program = program
        self.round_trips = round_trips
        self.pids = [program.pid, int(program.read_line())]

    def play(self) -> Reading:
        self.program.ask(self.round_trips // 5)
        (elapsed_ns,) = self.program.ask(self.round_trips)
        return Reading([elapsed_ns / 1000 / (2 * self.round_trips)])

    def under_bpfprof(self, bpfprof: str) -> Reading:
        with recording(bpfprof, self.pids):
            account = Account(self.pids)
            reading = self.play()
            account.close()
        capture = Capture(bpfprof)
        waits = [set(frames) for frames, _ in capture.stacks("--view", "wait", "--wakers")]
        has_wakers = any({"serve", "answer", "read", "write"} <= frames for frames in waits)
        reading.faults = account.faults_of(capture) + unless(has_wakers, "no waker's stack")
        return reading

    def under_bpfprof_elsewhere(self, bpfprof: str) -> Reading:
        with held([WORKLOADS / "hung", "1"]) as target, recording(bpfprof, [target.pid]):
            reading = self.play()
        capture = Capture(bpfprof)
        is_apart = capture.info["processes"] == 1
        reading.faults = capture.faults(0) + unless(is_apart, "recorded a bystander")
        return reading

    def under_bpftrace(self) -> Reading:
        ours = f"/pid == {self.pids[0]} || pid == {self.pids[1]}/"
        script = (
            f"tracepoint:sched:sched_switch {ours} {{ @sleeps[kstack, ustack] = count() }}"
            f"tracepoint:sched:sched_waking {ours} {{ @wakers[kstack, ustack] = count() }}"
            'interval:ms:20 /!@ready/ { @ready = 1; printf("ready\\n") }'
        )
        with running(["bpftrace", "-q", "-B", "line", "-e", script]) as peer:
            peer.read_line()
            reading = self.play()
            reading.faults = unless("@wakers[" in peer.interrupt(), "no wakers")
        return reading

    def under_offcputime(self) -> Reading:
        """It takes one process, so each gets its own."""
        with contextlib.ExitStack() as stack:
            peers = [stack.enter_context(running(["offcputime", "-p", str(p)])) for p in self.pids]
            for peer in peers:
                peer.wait_until(lambda: "nanosleep" in proc_text(peer.pid, "wchan"))
            reading = self.play()
            outputs = [peer.interrupt() for peer in peers]
        reading.faults = unless(all("rally" in output for output in outputs), "no stacks")
        return reading

    def under_perf(self, call_graph: str) -> Reading:
        command = [*PERF_RECORD, call_graph, "-N", "-e", "sched:sched_switch,sched:sched_waking"]
        # It starts its command once it is recording, and ends with it.
        command += ["-p", ",".join(map(str, self.pids)), "--", "sh", "-c", "echo; cat"]
        with running(command) as peer:
            peer.read_line()
            account = Account(self.pids)
            reading = self.play()
            account.close()
            peer.finish()
            written = re.search(r"\((\d+) samples\)", peer.error_text())
        os.unlink("perf.data")
        kept = int(written[1] if written else 0) / (account.switches + account.sleeps)
        reading.faults = unless(kept > 0.99, f"kept {kept:.0%} of the events")
        return reading


def ping_pong(bench: Bench) -> Iterator[Line]:
    with running([BENCH_PROGRAMS / "rally"]) as program:
        rally = Rally(program, bench.amount(40000))
        turns = bench.take_turns(
            7,
            rally.under_bpfprof,
            {"untraced": rally.play},
            {
                "bpftrace": rally.under_bpftrace,
                "offcputime": rally.under_offcputime,
                "perf, frame pointers": lambda: rally.under_perf("fp"),
                "perf, DWARF": lambda: rally.under_perf("dwarf"),
            },
        )
    return turns.lines("Pipe ping-pong on one CPU, a pass", " µs", "untraced", at_most(1.5))


def bystander(bench: Bench) -> Iterator[Line]:
    with running([BENCH_PROGRAMS / "rally"]) as program:
        rally = Rally(program, bench.amount(20000))
        turns = bench.take_turns(
            25,
            rally.under_bpfprof_elsewhere,
            {"untraced": rally.play},
            {"empty programs": lambda: under_empty_programs(rally.play)},
        )
    return turns.lines("The ping-pong, with another target", " µs", "untraced", at_most(1.05))


def accepts_connections(port: int) -> bool:
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def redis(bench: Bench) -> Iterator[Line]:
    """Server and client each keep to a CPU, or their meetings would be most of the noise."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    cpus = sorted(os.sched_getaffinity(0))
    server_command = ["taskset", "-c", str(cpus[0]), "redis-server", "--bind", "127.0.0.1"]
    client_command = ["taskset", "-c", str(cpus[-1]), "redis-benchmark", "-h", "127.0.0.1"]
    client_command += ["-p", str(port), "--csv", "-t", "set,get", "-n"]

    def thousands_a_second() -> Reading:
        requests = bench.amount(REDIS_BENCHMARK_DEFAULT_REQUESTS)
        tests = csv.DictReader(run([*client_command, str(requests)]).splitlines())
        return Reading([2 / sum(1000 / float(test["rps"]) for test in tests)])

    def ours(bpfprof: str) -> Reading:
        with recording(bpfprof, [server.pid]):
            account = Account([server.pid])
            reading = thousands_a_second()
            account.close()
        reading.faults = account.faults_of(Capture(bpfprof))
        return reading

    with running([*server_command, "--port", str(port), "--save", ""]) as server:
        server.wait_until(lambda: accepts_connections(port))
        turns = bench.take_turns(
            13,
            ours,
            {"untraced": thousands_a_second},
            {"empty programs": lambda: under_empty_programs(thousands_a_second)},
        )
    return turns.lines("redis-server's requests", "k/s", "untraced", Target(0.95, "≥ 0.95×", True))
