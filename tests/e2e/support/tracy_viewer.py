"""A strict Tracy viewer: it asks what Tracy asks, and fails on whatever Tracy would trip over."""
import collections
import socket
import struct

import lz4.block

# By Tracy's name: the item's number in protocols 76 and 82, and its fields in 76.
ITEMS = {
    "ZoneText": (0, 0, ""),
    "Message": (2, 2, "q"),
    "MessageAppInfo": (6, 6, "q"),
    "ZoneBeginAllocSrcLoc": (7, 7, "q"),
    "CallstackSample": (12, 12, "qI"),
    "CallstackSampleContextSwitch": (13, 15, "qI"),
    "ZoneEnd": (17, 25, "q"),
    "PlotDataDouble": (47, 57, "Qqd"),
    "ContextSwitch": (48, 58, "qIIBBBBbb"),
    "ThreadWakeup": (49, 59, "qIBbb"),
    "CallstackFrameSize": (53, 63, "QB"),
    "SymbolInformation": (54, 64, "IQ"),
    "Terminate": (60, 73, ""),
    "ThreadContext": (62, 75, "I"),
    "FrameMarkMsg": (70, 83, "qQ"),
    "CallstackFrame": (83, 96, "IQI"),
    "TidToPid": (86, 99, "QQ"),
    "AckServerQueryNoop": (95, 108, ""),
    "AckSourceCodeNotAvailable": (96, 109, "I"),
    "AckSymbolCodeNotAvailable": (97, 110, ""),
    "SingleStringData": (99, 112, ""),
    "SecondStringData": (100, 113, ""),
    "StringData": (104, 119, "Q"),
    "ThreadName": (105, 120, "Q"),
    "PlotName": (106, 121, "Q"),
    "SourceLocationPayload": (107, 122, "Q"),
    "CallstackPayload": (108, 123, "Q"),
    "FrameName": (110, 125, "Q"),
    "ExternalName": (112, 127, "Q"),
    "ExternalThreadName": (113, 128, "Q"),
}
QUERIES = {
    "Terminate": 0,
    "String": 1,
    "ThreadString": 2,
    "PlotName": 4,
    "FrameName": 5,
    "ExternalName": 8,
    "CallstackFrame": 10,
    "Symbol": 11,
    "SymbolCode": 12,
    "SourceCode": 13,
    "DataTransfer": 14,
    "DataTransferPart": 15,
}
WELCOME = struct.Struct("<dqqQQQQqBB12sI64s1024s")
QUERY = struct.Struct("<BQI")
MAX_FRAME_BYTES = 256 << 10
MAX_OPEN_QUERIES = 4000

Frame = collections.namedtuple("Frame", "function file line symbol image")
Sample = collections.namedtuple("Sample", "time tid addresses")
Zone = collections.namedtuple("Zone", "name tid start end depth")


def layouts(protocol):
    """By item number: its name, its fields, and the offset of a packed time or string length."""
    if protocol == 76:
        return {row[0]: (name, struct.Struct("<" + row[2]), None) for name, row in ITEMS.items()}
    table = {}
    for name, (_, number, fields) in ITEMS.items():
        if name.startswith("CallstackSample") or name == "ZoneEnd":
            for form, (code, offset) in enumerate(
                [("q", 2**32 + 2**16), ("I", 2**16), ("H", 0)]
            ):
                table[number + form] = (name, struct.Struct("<" + fields[1:] + code), offset)
        elif name in ("SingleStringData", "SecondStringData"):
            table[number] = (name, struct.Struct(""), 256)
            table[number + 2] = (name, struct.Struct(""), 0)
        else:
            table[number] = (name, struct.Struct("<" + fields + "B" * (name == "Message")), None)
    return table


def greet(port, protocol):
    connection = socket.create_connection(("127.0.0.1", port), timeout=180)
    connection.sendall(b"TracyPrf" + struct.pack("<I", protocol))
    return connection


def padded_text(field):
    text, terminator, rest = field.partition(b"\0")
    assert terminator and not any(rest), "stray bytes"
    return text.decode()


class Viewer:
    def __init__(self, port, protocol):
        self.connection = greet(port, protocol)
        self.input = self.connection.makefile("rb")
        self.layouts = layouts(protocol)
        assert self.input.read(1) == b"\1"
        (
            scale,
            self.zero,
            ready,
            _,
            self.date,
            executable,
            self.pid,
            self.period,
            *rest,
        ) = WELCOME.unpack(self.input.read(WELCOME.size))
        flags, _, vendor, _, program, host = rest
        assert (scale, executable, flags, padded_text(vendor)) == (1, 0, 0, "")
        self.program, self.host = padded_text(program), padded_text(host)

        self.samples, self.wait_stacks, self.zones, self.messages = [], [], [], []
        self.switches, self.wakes, self.plots, self.frame_marks, self.refusals = [], [], [], [], []
        self.stacks, self.frames, self.pids, self.answers = {}, {}, {}, {}
        self.asked, self.unanswered, self.unsent = set(), set(), collections.deque()
        self.held = {}
        self.cpus, self.last_stack = {}, {}
        self.open_zones = collections.defaultdict(list)
        self.context, self.thread_clock, self.scheduler_clock = None, 0, 0
        self.last_frame_mark = ready
        self.frames_to_come = []
        self.terminated = False

    def close(self):
        self.input.close()
        self.connection.close()

    def send(self, kind, argument=0, extra=0):
        self.connection.sendall(QUERY.pack(QUERIES[kind], argument, extra))

    def read_until(self, condition):
        while not condition():
            (length,) = struct.unpack("<I", self.input.read(4))
            self.take_frame(lz4.block.decompress(self.input.read(length), MAX_FRAME_BYTES))
            while self.unsent and len(self.unanswered) - len(self.unsent) < MAX_OPEN_QUERIES:
                self.send(*self.unsent.popleft())

    def read_all(self):
        self.read_until(lambda: self.terminated and not (self.unanswered or self.frames_to_come))
        assert not self.held and not any(self.open_zones.values())
        self.send("Terminate")
        assert self.input.read() == b""
        self.close()
        return self

    def stack(self, sample):
        """Leaf first."""
        return [frame for address in sample.addresses for frame in self.frames[address]]

    def thread_name(self, tid):
        return self.answers["ThreadString", tid]

    def take_frame(self, data):
        at = 0
        while at < len(data):
            name, layout, offset = self.layouts[data[at]]
            fields = list(layout.unpack_from(data, at + 1))
            at += 1 + layout.size
            if ITEMS[name][0] >= ITEMS["SingleStringData"][0]:
                width = 1 if offset == 0 else 2
                length = int.from_bytes(data[at : at + width], "little") + (offset or 0)
                fields.append(data[at + width : at + width + length])
                at += width + length
                assert at <= len(data), "an item crosses a frame's end"
            elif offset is not None:
                fields.insert(0, fields.pop() + offset)
            getattr(self, f"on_{name}")(*fields)

    def ask(self, kind, argument):
        if (kind, argument) not in self.asked:
            self.asked.add((kind, argument))
            self.unanswered.add((kind, argument))
            self.unsent.append((kind, argument))

    def answered(self, kind, argument, answer):
        self.unanswered.remove((kind, argument))
        self.answers[kind, argument] = answer

    def hold(self, slot, value):
        assert slot not in self.held
        self.held[slot] = value

    def on_SingleStringData(self, text):
        self.hold("first", text.decode())

    def on_SecondStringData(self, text):
        self.hold("second", text.decode())

    def on_Terminate(self):
        assert not self.terminated
        self.terminated = True

    def on_TidToPid(self, tid, pid):
        assert tid and tid not in self.pids
        self.pids[tid] = pid

    # Samples and the scheduler.

    def scheduler_time(self, delta, tid):
        self.scheduler_clock += delta
        assert delta >= 0 and self.scheduler_clock >= self.zero and tid in self.pids
        assert not self.terminated
        return self.scheduler_clock

    def on_CallstackPayload(self, _, data):
        if data not in self.stacks:
            self.stacks[data] = struct.unpack(f"<{len(data) // 8}Q", data)
            assert data
            for address in self.stacks[data]:
                assert address and address >> 62 == address >> 60 & 3
                self.ask("CallstackFrame", address)
        self.hold("stack", self.stacks[data])

    def take_stack(self, delta, tid):
        time = self.scheduler_time(delta, tid)
        assert time > self.last_stack.get(tid, 0)
        self.last_stack[tid] = time
        self.ask("ThreadString", tid)
        return Sample(time, tid, self.held.pop("stack"))

    def on_CallstackSample(self, delta, tid):
        self.samples.append(self.take_stack(delta, tid))

    def on_CallstackSampleContextSwitch(self, delta, tid):
        self.wait_stacks.append(self.take_stack(delta, tid))

    def on_ContextSwitch(self, delta, old, new, cpu, reason, state, *_):
        time = self.scheduler_time(delta, old or new)
        assert self.cpus.get(cpu, 0) == old and reason == 100 and 101 <= state <= 110
        if new:
            assert new not in self.cpus.values()
            self.ask("ExternalName", new)
        self.cpus[cpu] = new
        self.switches.append((time, cpu, old, new, state))

    def on_ThreadWakeup(self, delta, tid, cpu, *_):
        self.wakes.append((self.scheduler_time(delta, tid), tid, cpu))

    # Zones, plots, messages and frame marks.

    def on_ThreadContext(self, tid):
        assert tid in self.pids
        self.context, self.thread_clock = tid, 0

    def thread_time(self, delta):
        self.thread_clock += delta
        assert self.context and delta >= 0 and self.thread_clock >= self.zero
        self.ask("ThreadString", self.context)
        return self.thread_clock

    def on_SourceLocationPayload(self, _, data):
        function, _, name = data[8:].split(b"\0")
        self.hold("location", (name or function).decode())

    def on_ZoneBeginAllocSrcLoc(self, delta):
        self.open_zones[self.context].append([self.held.pop("location"), self.thread_time(delta)])

    def on_ZoneText(self):
        self.open_zones[self.context][-1][0] += " " + self.held.pop("first")

    def on_ZoneEnd(self, delta):
        others = self.open_zones[self.context]
        name, start = others.pop()
        self.zones.append(Zone(name, self.context, start, self.thread_time(delta), len(others)))
        assert self.thread_clock >= start

    def on_PlotDataDouble(self, key, delta, value):
        self.ask("PlotName", key)
        self.plots.append((key, self.thread_time(delta), value))

    def on_Message(self, time, metadata=0x20):
        assert self.context and metadata in (0x20, 0x30)
        self.on_MessageAppInfo(time)

    def on_MessageAppInfo(self, time):
        assert time >= self.zero
        self.messages.append(self.held.pop("first"))

    def on_FrameMarkMsg(self, time, key):
        assert time >= self.last_frame_mark
        self.last_frame_mark = time
        if key:
            self.ask("FrameName", key)
        self.frame_marks.append((key, time))

    # Answers.

    def on_CallstackFrameSize(self, address, count):
        assert count and not self.frames_to_come
        self.answered("CallstackFrame", address, count)
        self.frames[address] = []
        self.frames_to_come = [(address, self.held.pop("first"))] * count

    def on_CallstackFrame(self, line, symbol, length):
        address, image = self.frames_to_come.pop()
        assert self.frames_to_come or symbol <= address < symbol + length
        function, file = self.held.pop("first"), self.held.pop("second")
        self.frames[address].append(Frame(function, file, line, symbol, image))
        self.ask("Symbol", symbol)

    def on_SymbolInformation(self, line, symbol):
        self.answered("Symbol", symbol, (self.held.pop("first"), line))

    def on_ThreadName(self, tid, name):
        self.answered("ThreadString", tid, name.decode())

    def on_ExternalThreadName(self, tid, name):
        self.hold(("thread name", tid), name)

    def on_ExternalName(self, tid, name):
        self.answered("ExternalName", tid, (name, self.held.pop(("thread name", tid))))

    def on_PlotName(self, key, name):
        self.answered("PlotName", key, name.decode())

    def on_FrameName(self, key, name):
        self.answered("FrameName", key, name.decode())

    def on_StringData(self, key, text):
        self.answered("String", key, text)

    def on_AckServerQueryNoop(self):
        self.refusals.append("noted")

    def on_AckSourceCodeNotAvailable(self, request):
        self.refusals.append(f"no source {request}")

    def on_AckSymbolCodeNotAvailable(self):
        self.refusals.append("no code")
