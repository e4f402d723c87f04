"""What events, timers and the output share: nothing is lost, or else the loss is counted."""
import ctypes
import mmap
import os
import re
import signal
from pathlib import Path

import pytest

from harness import IN_GUEST, workload
from scripting import CALL, CALLS, numbers_in, run_hammer, start_script

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

SYS_PIDFD_GETFD = 438


def assert_timer_and_events_overlapped(rounds):
    """A guest may have one CPU, on which the events can be over before the timer gets a turn."""
    assert IN_GUEST or sum(1 for numbers in rounds if numbers[0]) > 1


def counted(pattern, text):
    """The sum of the numbers that the warnings have at the pattern's N."""
    found = re.findall(pattern.replace("N", r"([\d,]+)", 1), text)
    return sum(int(number.replace(",", "")) for number in found)


@pytest.mark.host
def test_no_update_from_two_cpus_is_lost(bpfprof):
    script = """
        global count, total, keyed, samples, spelled
        probe call { count++; total += $arg1; keyed[$arg1 % 4]++; samples <<< $arg1
                     spelled = spelled + 2 }
        probe end {
            printdln(" ", count, total, spelled)
            printdln(" ", @count(samples), @sum(samples), @min(samples), @max(samples))
            foreach (key+ in keyed) printdln(" ", key, keyed[key])
        }"""
    total = 2 * sum(range(CALLS))
    assert numbers_in(run_hammer(bpfprof, script, threads=2, calls=CALLS).stdout) == [
        [2 * CALLS, total, 4 * CALLS],
        [2 * CALLS, total, 0, CALLS - 1],
        *([key, CALLS // 2] for key in range(4)),
    ]


def test_no_update_is_lost_while_a_timer_prints_and_clears(bpfprof):
    """Events only add to the first four, and also read the last three."""
    script = """
        global count, keyed, samples, spread, seen, seen_keyed, seen_samples
        probe call {
            count++; keyed[$arg1 % 4, execname()]++; samples <<< 3; spread[$arg2] <<< $arg1
            seen_samples <<< 1
            if (seen++ < 0 || seen_keyed[$arg1 % 4]++ < 0 || @count(seen_samples) < 0) exit()
        }
        probe timer.ms(1), end {
            foreach (value = [key, name] in keyed) keyed_sum += value
            foreach (thread in spread) spread_sum += @count(spread[thread])
            foreach (key in seen_keyed) seen_sum += seen_keyed[key]
            printdln(" ", count, keyed_sum, @sum(samples) / 3, spread_sum, seen, seen_sum,
                     @count(seen_samples))
            count = seen = 0
            delete keyed; delete samples; delete spread; delete seen_keyed; delete seen_samples
        }"""
    rounds = numbers_in(run_hammer(bpfprof, script, threads=2, calls=CALLS).stdout)
    assert_timer_and_events_overlapped(rounds)
    assert [sum(column) for column in zip(*rounds)] == [2 * CALLS] * 7
    assert all(len(set(numbers[:4])) == 1 for numbers in rounds), "a round saw half of an event"


@pytest.mark.host
def test_a_timer_may_subtract_what_it_has_seen(bpfprof):
    script = """
        global waiting, taken
        probe call { if (waiting[$arg1 % 2]++ < 0) exit() }
        probe timer.ms(1), end {
            for (i = 0; i < 2; i++) { seen = waiting[i]; waiting[i] -= seen; taken += seen }
        }
        probe end { println(taken) }"""
    assert run_hammer(bpfprof, script, threads=2, calls=CALLS // 4).stdout == f"{CALLS // 2}\n"


@pytest.mark.host
def test_a_handler_that_reads_and_sets_a_global_has_it_to_itself(bpfprof):
    script = "global n probe call { old = n; n = old + 1 } probe end { println(n) }"
    result = run_hammer(bpfprof, script, threads=2, calls=CALLS // 10)
    # A holder can be preempted, or its virtual CPU stopped; that is never passed over in silence.
    assert result.stdout == f"{CALLS // 5}\n" or "without it" in result.stderr


@pytest.mark.host
@pytest.mark.parametrize("writer", ["call", "timer.us(100)"])
def test_a_string_is_never_seen_half_written(bpfprof, writer):
    """Two CPUs and a timer read it. The warnings count the times that a holder was stopped."""
    script = f"""
        @define a %( "{"a" * 400}" %)
        @define b %( "{"b" * 400}" %)
        global text = "", torn
        probe {writer} {{ text = randint(2) ? @a : @b }}
        probe call, timer.us(100) {{ seen = text; torn += seen != @a && seen != @b && seen != "" }}
        probe end {{ println(torn) }}"""
    result = run_hammer(bpfprof, script, threads=2, calls=CALLS // 20)
    assert int(result.stdout) <= counted("N (?:times?, a timer|events? could not)", result.stderr)


@pytest.mark.host
def test_output_keeps_each_handler_whole_and_in_order(bpfprof):
    script = 'probe call { printf("%d ", $arg2); printf("%d ", $arg1); println($arg2) }'
    lines = numbers_in(run_hammer(bpfprof, script, threads=2, calls=20_000).stdout)
    for thread in range(2):
        own = [line for line in lines if line[0] == thread]
        assert own == [[thread, index, thread] for index in range(20_000)]


@pytest.mark.host
def test_dropped_output_is_counted(bpfprof):
    target = bpfprof.hold(workload("hammer"), 1, 50_000)
    script = CALL + "probe call { println($arg1) }"
    tracer = start_script(bpfprof, script, "-x", target.pid, "-D", "MAXOUTPUTKB=64")
    # Nothing reads its output meanwhile.
    bpfprof.wait(target, status=0, input="x")
    tracer.send_signal(signal.SIGINT)
    result = bpfprof.wait(tracer, status=0)
    dropped = counted("output of N events was dropped", result.stderr)
    assert dropped > 0 and dropped + len(result.stdout.splitlines()) == 50_000


def test_no_update_is_lost_while_a_timer_deletes_single_elements(bpfprof):
    """Events read all three, so they cannot be sent to a second copy."""
    script = """
        global keyed, samples, scalar
        probe call {
            samples[$arg1 % 3] <<< 2; scalar <<< 1
            if (keyed[$arg1 % 3]++ < 0 || @count(samples[0]) < 0 || @count(scalar) < 0) exit()
        }
        probe timer.us(200), end {
            for (key = 0; key < 3; key++) {
                count += keyed[key]; delete keyed[key]
                sum += @sum(samples[key]); delete samples[key]
                if (@count(scalar)) { total += @sum(scalar); delete scalar }
            }
            printdln(" ", count, sum / 2, total)
        }"""
    result = run_hammer(bpfprof, script, threads=2, calls=CALLS // 4)
    rounds = numbers_in(result.stdout)
    assert_timer_and_events_overlapped(rounds)
    assert "event changed" not in result.stderr
    # A virtual CPU can be stopped while it has the gate closed.
    excused = counted("N times?, a timer and an event", result.stderr)
    for column in zip(*rounds):
        assert abs(sum(column) - CALLS // 2) <= excused < 100


def test_a_timer_deletes_or_replaces_only_the_value_that_it_read(bpfprof):
    """The event comes after the timer has read all four, and before it changes them."""
    script = """
        global latest, untouched, text, doubled, asked
        probe begin { latest[0] = untouched[0] = doubled = 1; text[0] = "old" }
        probe call {
            latest[0] = 2; text[0] = "new"; doubled *= 2
            if ($arg1) untouched[0] = 2
            println("event")
        }
        probe timer.ms(1) {
            if (asked++) next
            println(latest[0], untouched[0], text[0], doubled)
            for (i = 0; i < 100; i++) printf("%8000s", "")
            println("")
            delete latest[0]; delete untouched[0]; text[0] = "timer"; doubled = 0
        }
        probe end { printdln(" ", latest[0], 0 in untouched, text[0], doubled) }"""
    target = bpfprof.hold(workload("hammer"), 1, 1)
    tracer = start_script(bpfprof, CALL + script, "-x", target.pid)
    # The timer is now stuck in its printing, until that is read.
    assert tracer.stdout.buffer.raw.readline() == b"11old1\n"
    bpfprof.wait(target, status=0, input="x")
    while tracer.stdout.buffer.raw.read(1 << 16)[-6:] != b"event\n":
        pass
    tracer.send_signal(signal.SIGINT)
    result = bpfprof.wait(tracer, status=0)
    assert result.stdout == "2 0 new 2\n"
    assert re.findall(r"1 time, an event changed (\w+)", result.stderr) == ["doubled"]


@pytest.mark.host
def test_an_event_that_takes_a_count_and_deletes_it_loses_nothing(bpfprof):
    script = """global a, total
        probe call { a[0]++; if ($arg1 % 5 == 0) { total += a[0]; delete a[0] } }
        probe end { println(total + a[0]) }"""
    result = run_hammer(bpfprof, script, threads=2, calls=CALLS // 20)
    assert result.stdout == f"{CALLS // 10}\n" or "without it" in result.stderr


def frames_of(tracer):
    """The tracer's frames, as shared memory, and the size of each."""
    for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir():
        fields = dict(re.findall(r"^(\w+):\s*(\w+)", path.read_text(), re.M))
        if fields.get("map_type") == "2" and fields["max_entries"] != "1":
            size = int(fields["value_size"])
            if size % 4096 == 0:
                pidfd = os.pidfd_open(tracer.pid)
                fd = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, int(path.name), 0)
                frames = mmap.mmap(fd, size * int(fields["max_entries"]))
                os.close(fd)
                os.close(pidfd)
                return frames, size
    raise AssertionError("it has no frames")


@pytest.mark.host
@pytest.mark.parametrize("most, status, output", [(7, 0, "end 0\n"), (6, 1, "error 0\n")])
def test_skipped_events_are_counted_and_too_many_are_fatal(bpfprof, most, status, output):
    """All frames are marked as taken, as if that many handlers had been interrupted."""
    script = """global n probe process.syscall("getppid") { n++ }
                probe end, error { println(pn(), " ", n) }"""
    target = bpfprof.hold(workload("hammer"), 1, 7)
    tracer = start_script(bpfprof, script, "-x", target.pid, f"-DMAXSKIPPED={most}")
    frames, size = frames_of(tracer)
    count = len(frames) // size
    frames[::size] = b"\1" * count
    bpfprof.wait(target, status=0, input="x")
    frames[::size] = b"\0" * count
    tracer.send_signal(signal.SIGINT)
    result = bpfprof.wait(tracer, status=status)
    assert result.stdout == output and counted("N events were skipped", result.stderr) == 7
    assert ("ERROR: MAXSKIPPED exceeded" in result.stderr) == bool(status)


def depths_at_return(bpfprof, depth, *options):
    script = 'probe process.function("descend").return { println(@entry(long_arg(1))) }'
    command = f"{bpfprof.copy('recursion')} {depth} 16 1"
    result = bpfprof.run("-e", script, "-c", command, *options, status=0)
    return [int(line) for line in result.stdout.split()], result.stderr


@pytest.mark.host
def test_calls_that_entry_forgets_are_skipped_and_counted(bpfprof):
    depths, warnings = depths_at_return(bpfprof, 30, "-DMAXACTIVE=10")
    assert depths == list(range(1, 11))
    assert counted("forget at least N calls", warnings) == 20 and "MAXACTIVE from 10" in warnings


@pytest.mark.host
def test_calls_that_never_return_use_no_capacity(bpfprof):
    script = "global n probe process.syscall.return { n += @entry(1) } probe end { println(n > 0) }"
    command = "for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done"
    result = bpfprof.run("-e", script, "-c", command, "-DMAXACTIVE=5", status=0)
    assert (result.stdout, result.stderr) == ("1\n", "")


@pytest.mark.host
def test_what_the_librarys_own_arrays_forget_is_counted(bpfprof):
    script = "probe process.begin { @this1 = 1 }"
    command = "for i in 1 2 3 4 5; do /bin/true; done"
    result = bpfprof.run("-e", script, "-c", command, "-DMAXMAPENTRIES=2", status=0)
    assert counted("forgot its oldest N\n", result.stderr) == 1 + 5 - 2


@pytest.mark.host
def test_old_stacks_are_dropped_unless_they_recur_or_the_arrays_could_hold_them(bpfprof):
    # Each address is a stack of one frame. There are more than are kept, also if some are lost.
    script = """
        global once, recurring, other, array
        probe call {
            if ($arg1 == 0) { once = sprint_ubacktrace(); array[0] = 1 }
            recurring = usymname(uaddr()); other = usymname($arg1)
        }
        probe end { println(recurring); print(once) }
    """
    lines = run_hammer(bpfprof, script, calls=250_000).stdout.splitlines()
    assert lines[:2] == ["syscall", "[lost: too many stacks]"]
    roomy = run_hammer(bpfprof, script, "-D", "MAXMAPENTRIES=150000", calls=250_000)
    assert re.match(r"syscall\nsyscall\+.*\nhammer\+", roomy.stdout)
