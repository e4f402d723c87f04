"""Reads the exports back as weighted stacks, and what `report --json` says that they must hold."""
import collections
import gzip
import json
import re
from xml.etree import ElementTree

import perfetto_trace
from perfetto_trace import uints
from protobuf import decode

SVG = "{http://www.w3.org/2000/svg}"
# Frames that stand for no function, and that report does not list.
LABELS = {"[cut]", "[no stack]", "(root)", "(idle)"}

VALUE_TYPE = uints(name=1, unit=2)
PPROF_SAMPLE = {
    1: ("locations", "packed"),
    2: ("weights", "packed"),
    3: ("labels", [uints(key=1, text=2, number=3)]),
}
PPROF_MAPPING = uints(id=1, limit=3, file=5, build_id=6, names=7, files=8, lines=9, inlines=10)
PPROF_LOCATION = {**uints(id=1, mapping=2, address=3), 4: ("lines", [uints(function=1, line=2)])}
PPROF = {
    **uints(time=9, duration=10, period=12, comment=13, default_type=14),
    1: ("types", [VALUE_TYPE]),
    2: ("samples", [PPROF_SAMPLE]),
    3: ("mappings", [PPROF_MAPPING]),
    4: ("locations", [PPROF_LOCATION]),
    5: ("functions", [uints(id=1, name=2, file=4)]),
    6: ("strings", ["text"]),
    11: ("period_type", VALUE_TYPE),
}


def spelled_out(name):
    """A name from JSON output, as the exports show it."""
    return re.sub("[\x00-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", name)


def export(capture, name, *options):
    arguments = ["export", "-f", name, *options, capture.path]
    return capture.bpfprof.run(*arguments, status=0, text=False, errors=None).stdout


class Profile:
    """The whole weight and each function's own and total, from pairs of frames and weight."""

    def __init__(self, stacks=()):
        self.weight = 0
        self.self, self.total = collections.Counter(), collections.Counter()
        # Functions of one name in two modules may share a stack, so their totals do not add up.
        self.namesakes = set()
        for frames, weight in stacks:
            frames = [frame for frame in frames if frame not in LABELS]
            self.weight += weight
            self.self.update({frame: weight for frame in frames[-1:]})
            self.total.update({frame: weight for frame in frames})

    @classmethod
    def reported(cls, capture, *options, spell=spelled_out):
        """In nanoseconds."""
        facts, profile = capture.report(*options), cls()
        scale = period_of(capture) if facts["unit"] == "samples" else 1
        profile.weight = facts["total"] * scale
        for row in facts["functions"]:
            if spell(row["function"]) in profile.total:
                profile.namesakes.add(spell(row["function"]))
            profile.self[spell(row["function"])] += row["self"] * scale
            profile.total[spell(row["function"])] += row["total"] * scale
        assert profile.weight and profile.total
        return profile

    def assert_matches(self, expected, within=0):
        assert abs(self.weight - expected.weight) <= within, (self.weight, expected.weight)
        for ours, theirs, exempt in (
            (self.self, expected.self, set()),
            (self.total, expected.total, expected.namesakes),
        ):
            pairs = {name: (ours[name], theirs[name]) for name in {*ours, *theirs} - exempt}
            wrong = {name: pair for name, pair in pairs.items() if abs(pair[0] - pair[1]) > within}
            assert not wrong, wrong


def period_of(capture):
    return capture.info["period_ns"]


def folded_stacks(data, unit_ns):
    for line in data.decode().splitlines():
        text, weight = line.rsplit(" ", 1)
        yield [frame.removesuffix("_[k]") for frame in text.split(";")[1:]], int(weight) * unit_ns


def svg_frames(data):
    """Each frame's name, depth, start and weight, in the file's order."""
    for group in ElementTree.fromstring(data).iterfind(f"{SVG}g/{SVG}g"):
        depth, start, weight = map(int, group.get("data-span").split())
        yield group.find(f"{SVG}title").text.split("\n")[0], depth, start, weight


def svg_stacks(data, unit_ns):
    """Each frame adds its weight to its own stack, and takes it from its caller's."""
    path, spans = [], []
    for name, depth, start, weight in svg_frames(data):
        path[depth:], spans[depth:] = [name], [(start, start + weight)]
        yield path[2:], weight * unit_ns
        if depth:
            assert spans[-2][0] <= start and start + weight <= spans[-2][1]
            yield path[2:-1], -weight * unit_ns


def pprof_profile(data):
    profile = decode(gzip.decompress(data), PPROF)
    assert profile.strings[0] == ""
    for table in "mappings", "locations", "functions":
        by_id = {entry.id: entry for entry in profile[table]}
        assert len(by_id) == len(profile[table]) and 0 not in by_id
        profile[table] = by_id
    return profile


def pprof_stacks(data):
    profile = pprof_profile(data)
    column = [kind.name for kind in profile.types].index(profile.default_type)
    for sample in profile.samples:
        lines = [line for index in sample.locations for line in profile.locations[index].lines]
        names = [profile.strings[profile.functions[line.function].name] for line in lines]
        yield names[::-1], sample.weights[column]


def perfetto_stacks(data, period_ns):
    trace = perfetto_trace.Trace(data)
    for sample in trace.samples:
        yield [frame.function for frame in sample.frames], period_ns
    for wait in trace.slices:
        if wait.frames:
            yield [frame.function for frame in wait.frames], wait.end - wait.start


def firefox_rows(table):
    columns = {name: column for name, column in table.items() if type(column) is list}
    assert {len(column) for column in columns.values()} == {table["length"]}
    return [dict(zip(columns, cells)) for cells in zip(*columns.values())]


def firefox_frames(profile, stack):
    shared, names = profile["shared"], []
    while stack is not None:
        function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
        names.insert(0, shared["stringArray"][shared["funcTable"]["name"][function]])
        stack = shared["stackTable"]["prefix"][stack]
    return names


def firefox_stacks(data):
    profile = json.loads(data)
    for thread in profile["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for sample in firefox_rows(thread["samples"]):
            ms = sample.get("weight", profile["meta"]["interval"])
            yield firefox_frames(profile, sample["stack"]), round(ms * 1e6)


def speedscope_profiles(data):
    """By name, the stacks of each profile in its own unit."""
    file, profiles = json.loads(data), {}
    names = [frame["name"] for frame in file["shared"]["frames"]]
    for profile in file["profiles"]:
        stacks = profiles.setdefault(profile["name"], [])
        if profile["type"] == "sampled":
            stacks += zip(profile["samples"], profile["weights"], strict=True)
            continue
        frames, since = [], profile["startValue"]
        for event in profile["events"]:
            assert since <= event["at"] <= profile["endValue"]
            stacks += [(frames[:], event["at"] - since)] if frames else []
            since = event["at"]
            if event["type"] == "O":
                frames.append(event["frame"])
            else:
                assert frames.pop() == event["frame"]
        assert not frames
    return {
        name: [([names[frame] for frame in frames], weight) for frames, weight in stacks]
        for name, stacks in profiles.items()
    }


def speedscope_stacks(data, ending):
    profiles = speedscope_profiles(data)
    return [stack for name in profiles if name.endswith(ending) for stack in profiles[name]]


def chrome_stacks(data):
    """A sample of a V8 profile lasts until the next."""
    paths, last = {}, {}
    for event in json.loads(data)["traceEvents"]:
        if event["name"] == "Profile":
            paths[event["id"]] = {None: []}
        if event["name"] != "ProfileChunk":
            continue
        known, chunk = paths[event["id"]], event["args"]["data"]
        for node in chunk["cpuProfile"]["nodes"]:
            assert node["id"] not in known
            known[node["id"]] = known[node.get("parent")] + [node["callFrame"]["functionName"]]
        for node, delta in zip(chunk["cpuProfile"]["samples"], chunk["timeDeltas"], strict=True):
            if (frames := last.get(event["id"])) and frames[-1] != "(idle)":
                yield frames, delta * 1000
            last[event["id"]] = known[node]
    assert all(frames[-1] == "(idle)" for frames in last.values())
