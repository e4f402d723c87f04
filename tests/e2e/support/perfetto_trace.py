"""Reads a Perfetto trace by the trace processor's rules, but fails where that one only counts."""
import collections
import csv
import itertools
import shutil

import pytest

from harness import output_of
from protobuf import decode


def uints(**numbers):
    return {number: (name, "uint") for name, number in numbers.items()}


TEXT = {1: ("id", "uint"), 2: ("text", "text")}
INTERNED = {
    1: ("categories", [TEXT]),
    2: ("names", [TEXT]),
    5: ("functions", [TEXT]),
    6: ("frames", [uints(id=1, function=2, mapping=3, offset=4, source=5, line=6)]),
    7: ("callstacks", [{**uints(id=1), 2: ("frames", ["uint"])}]),
    16: ("build_ids", [{**uints(id=1), 2: ("bytes", "bytes")}]),
    17: ("paths", [TEXT]),
    18: ("sources", [TEXT]),
    19: ("mappings", [{**uints(id=1, build_id=2), 7: ("paths", ["uint"])}]),
}
TRACK = {
    **uints(uuid=1, parent=5),
    2: ("name", "text"),
    3: ("process", {**uints(pid=1), 6: ("name", "text"), 8: ("labels", ["text"])}),
    4: ("thread", {**uints(pid=1, tid=2), 5: ("name", "text")}),
    8: ("counter", {}),
}
TRACK_EVENT = {
    **uints(category_id=3, type=9, name_id=10, track=11, callstack=56),
    4: ("arguments", [{4: ("number", "int"), 6: ("text", "text"), 10: ("name", "text")}]),
    22: ("category", "text"),
    23: ("name", "text"),
    44: ("value", "double"),
    47: ("flows", ["fixed"]),
    48: ("ending_flows", ["fixed"]),
    57: ("weight", "double"),
}
COMPACT = {
    1: ("deltas", "packed"),
    2: ("states", "packed"),
    3: ("tids", "packed"),
    4: ("priorities", "packed"),
    5: ("names", ["text"]),
    6: ("name_indexes", "packed"),
}
WAKE = {**uints(time=1, waker=2, flags=5), 20: ("waking", uints(tid=2, cpu=5))}
TREE = {
    1: ("processes", [{**uints(pid=1, parent=2), 3: ("words", ["text"])}]),
    2: ("threads", [{**uints(tid=1, pid=3), 2: ("name", "text")}]),
}
UTSNAME = {1: ("system", "text"), 3: ("release", "text"), 4: ("machine", "text")}
PACKET = {
    **uints(time=8, sequence=10, flags=13),
    1: ("bundle", {**uints(cpu=1), 2: ("wakes", [WAKE]), 4: ("compact", COMPACT)}),
    2: ("tree", TREE),
    11: ("event", TRACK_EVENT),
    12: ("interned", INTERNED),
    45: ("system", {1: ("utsname", UTSNAME), **uints(cpus=8)}),
    59: ("defaults", {12: ("samples", {1: ("timebase", uints(period=1, counter=4))})}),
    60: ("track", TRACK),
    66: ("sample", uints(cpu=1, pid=2, tid=3, callstack=4, mode=5)),
    117: ("task_state", {2: ("name", "text"), **uints(tid=3, state=4)}),
}
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
SWITCH_STATES = {0: "R", 1: "S", 2: "D", 4: "T", 0x20: "Z", 0x100: "R+"}
TASK_STATES = {2: "R", 4: "S", 5: "D", 6: "T", 7: "Z"}

Frame = collections.namedtuple("Frame", "function module build_id file line")
Sample = collections.namedtuple("Sample", "time cpu pid tid frames")
# An instant has no end. `tid` is None on a process's track. `frames` are root first.
Slice = collections.namedtuple("Slice", "start end tid name category depth arguments frames")
Count = collections.namedtuple("Count", "time pid name value")
# `cpu` is set while it runs, and `waker` after a wake-up: 0 for an interrupt.
State = collections.namedtuple("State", "start end tid state cpu waker")


class Trace:
    def __init__(self, data):
        self.process_names, self.thread_names = {}, {}
        # From the process tree, by pid and by tid.
        self.processes, self.threads = {}, {}
        self.samples, self.slices, self.counts, self.states = [], [], [], []
        # By id: the times and tids of its events.
        self.flows = collections.defaultdict(list)
        self.system = None
        self._tracks, self._sequences, self._on_cpu = {}, {}, {}
        self._events, self._changes = [], []
        for packet in decode(data, {1: ("packets", [PACKET])}).packets:
            self._add(packet)
        self._pair_events()
        self._follow_states()

    def _add(self, packet):
        if packet.flags == 1:
            self._sequences[packet.sequence] = collections.defaultdict(dict)
        if packet.interned or packet.event or packet.sample:
            assert packet.interned or packet.flags == 2
            tables = self._sequences[packet.sequence]
        for table, entries in (packet.interned or {}).items():
            for entry in entries:
                assert entry.id and tables[table].setdefault(entry.id, entry) is entry
        if packet.track:
            self._add_track(packet.track)
        if packet.event:
            self._add_event(packet.time, packet.event, tables)
        if sample := packet.sample:
            assert self.threads[sample.tid].pid == sample.pid
            frames = self._frames(sample.callstack, tables)
            self.samples.append(Sample(packet.time, sample.cpu, sample.pid, sample.tid, frames))
        if packet.tree:
            self.processes.update({entry.pid: entry for entry in packet.tree.processes})
            self.threads.update({entry.tid: entry for entry in packet.tree.threads})
        if packet.bundle:
            self._add_bundle(packet.bundle)
        if task := packet.task_state:
            self._changes.append((packet.time, task.tid, TASK_STATES[task.state], None, None))
        self.system = packet.system or self.system

    def _add_track(self, track):
        assert not track.parent or track.parent in self._tracks
        self._tracks[track.uuid] = track
        if track.process:
            self.process_names[track.process.pid] = track.process.name
        if track.thread:
            assert track.thread.pid in self.process_names
            self.thread_names[track.thread.tid] = track.thread.name

    def _frames(self, callstack, tables):
        frames = []
        for number in tables["callstacks"][callstack].frames:
            frame = tables["frames"][number]
            module = build_id = None
            if frame.mapping:
                mapping = tables["mappings"][frame.mapping]
                module = "".join("/" + tables["paths"][part].text for part in mapping.paths)
                build_id = tables["build_ids"][mapping.build_id].bytes.hex()
            file = frame.source and tables["sources"][frame.source].text
            function = tables["functions"][frame.function].text
            frames.append(Frame(function, module, build_id, file, frame.line))
        return frames

    def _add_event(self, time, event, tables):
        track = self._tracks[event.track]
        assert (event.type == COUNTER) == (track.counter is not None)
        if event.type == COUNTER:
            pid = self._tracks[track.parent].process.pid
            self.counts.append(Count(time, pid, track.name, event.value))
            return
        thread = self._tracks[track.parent or track.uuid].thread
        opened = Slice(
            start=time,
            end=None,
            tid=thread and thread.tid,
            name=tables["names"][event.name_id].text if event.name_id else event.name,
            category=event.category
            or event.category_id
            and tables["categories"][event.category_id].text,
            depth=0,
            arguments={a.name: a.number if a.text is None else a.text for a in event.arguments},
            frames=event.callstack and self._frames(event.callstack, tables),
        )
        self._events.append((event, opened))

    def _pair_events(self):
        open_slices = collections.defaultdict(list)
        for event, opened in sorted(self._events, key=lambda pair: pair[1].start):
            stack = open_slices[event.track]
            if event.type == BEGIN:
                stack.append(opened._replace(depth=len(stack)))
            elif event.type == END:
                assert stack, "an end has no beginning"
                self.slices.append(stack.pop()._replace(end=opened.start))
            else:
                assert event.type == INSTANT
                self.slices.append(opened._replace(depth=len(stack)))
            for flow in event.flows + event.ending_flows:
                self.flows[flow].append((opened.start, opened.tid))
        assert not any(open_slices.values()), "a slice has no end"
        self.slices.sort(key=lambda piece: (piece.start, piece.depth))

    def _add_bundle(self, bundle):
        assert self.system, "states are misread without the kernel's release"
        for wake in bundle.wakes:
            assert wake.waker in self.threads or (wake.waker, wake.flags) == (0, 8)
            self._changes.append((wake.time, wake.waking.tid, "R", None, wake.waker))
        if not (compact := bundle.compact):
            return
        assert len(compact.priorities) == len(compact.tids)
        times = itertools.accumulate(compact.deltas)
        columns = zip(times, compact.states, compact.tids, compact.name_indexes, strict=True)
        for time, state, tid, index in columns:
            assert compact.names[index] == (self.threads[tid].name if tid else "swapper")
            assert bundle.cpu in self._on_cpu or not tid, "a CPU's first switch is dropped"
            since, previous = self._on_cpu.get(bundle.cpu, (0, 0))
            assert time >= since
            if previous:
                self._changes.append((time, previous, SWITCH_STATES[state], None, None))
            if tid:
                self._changes.append((time, tid, "Running", bundle.cpu, None))
            self._on_cpu[bundle.cpu] = time, tid

    def _follow_states(self):
        """A thread's last state has no end, and is left out."""
        current = {}
        for time, tid, state, cpu, waker in sorted(self._changes, key=lambda change: change[0]):
            assert tid in self.threads
            if last := current.get(tid):
                assert waker is None or last.state in "SDT", "a thread that is awake is woken"
                assert (last.state, state) != ("Running", "Running")
                self.states.append(last._replace(end=time))
            current[tid] = State(time, None, tid, state, cpu, waker)


def query(path, sql):
    """Rows of strings from Perfetto's own trace processor. Mark the test `optional`."""
    program = shutil.which("trace_processor_shell")
    if not program:
        pytest.skip("NOT TESTED: trace_processor_shell is not on PATH; no distribution has it")
    lines = output_of(program, "-q", "/dev/stdin", path, input=sql).splitlines()
    return list(csv.reader(line for line in lines if line))[1:]
