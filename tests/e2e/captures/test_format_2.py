"""Typed frames, labels and valued events, in captures written from docs/capture-format.md alone."""
import json

import pytest

from capture_file import END, EVENTS, FILE_HEADER, NAMES, SEGMENT, make_block, sized, varint
from export_readers import pprof_profile
from harness import ROOT

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

SAMPLE, NOTE, VALUE, THREAD, RESOURCE, LABELS = 0, 10, 18, 65, 66, 67
COMPILED, INTERPRETED, NATIVE, PYTHON, FUTURE = 0, 2, 0, 3, 99
FRAMES = {"main": (COMPILED, NATIVE), "checkout": (INTERPRETED, PYTHON), "next": (FUTURE, FUTURE)}
TASKS = [("a", "eu")] * 5 + [("b", "eu")] * 3 + [("b", "us")] * 2 + [None]


def row(*values):
    return b"".join(map(sized, values))


class Events:
    """One thread's, each with the stack main;checkout;next."""

    def __init__(self):
        self.types, self.details, self.numbers, self.sets = [THREAD], b"", [], []
        self.definitions, self.stacks, self.count = bytes([2, 2, 0, 0, 0]) + sized(b"app"), b"", 0

    def give(self, what, *texts):
        self.types.append(what)
        self.numbers.append(self.sets.index(texts) + 1 if texts in self.sets else 0)
        if texts not in self.sets:
            self.sets.append(texts)
            self.definitions += sized(b"".join(text.encode() + b"\0" for text in texts))

    def add(self, kind, details):
        self.types.append(kind)
        self.details += details
        if kind != NOTE:
            self.stacks += varint(35 if self.stacks else 0)
        self.count += 1

    def write(self, path):
        module = sized(b"id")
        names = row(module + b"\3" + b"\0\1" * 3, b"".join(f.encode() + b"\0" for f in FRAMES))
        events = row(
            b"\1\1\x20\1",
            b"\0\1" + module + sized(b"/bin/app"),
            b"\1\1\1",
            b"\0\1\2",
            b"\0\3",
            bytes(3),
            bytes(self.types),
            b"\1" * self.count,
            b"\1" * len(self.stacks),
            self.stacks,
            self.details,
            self.definitions,
            b"".join(map(bytes, FRAMES.values())),
            bytes(self.numbers),
        )
        blocks = [(SEGMENT, row(b"period_ns", varint(10**6))), (NAMES, names), (EVENTS, events)]
        blocks.append((END, row(b"ending", b"\3")))
        path.write_bytes(FILE_HEADER + b"".join(make_block(*block) for block in blocks))
        return path


@pytest.fixture
def labelled(directory):
    events = Events()
    for task in TASKS:
        if task:
            events.give(LABELS, "task", task[0], "region", task[1])
        events.add(SAMPLE, b"\0")
    return events.write(directory / "labelled.data")


def dump(bpfprof, path):
    return list(map(json.loads, bpfprof.run("dump", path, status=0).stdout.splitlines()))[1:-1]


def test_frames_keep_their_types_and_unknown_ones_go_by_the_module(bpfprof, labelled):
    stack = dump(bpfprof, labelled)[0]["stack"]
    assert [(frame["function"], frame["kind"], frame["language"]) for frame in stack] == [
        ("next", "compiled", "native"),
        ("checkout", "interpreted", "python"),
        ("main", "compiled", "native"),
    ]
    functions = json.loads(bpfprof.run("report", "--json", labelled, status=0).stdout)["functions"]
    assert {f["function"] for f in functions if f["language"] == "python"} == {"checkout"}


def test_format_1_has_the_languages_of_its_modules(bpfprof):
    events = dump(bpfprof, ROOT / "tests/released/format-1.data")
    frames = [frame for event in events for frame in event.get("stack", [])]
    assert {(f["kernel"], f["language"]) for f in frames} == {(False, "native"), (True, "kernel")}


@pytest.mark.parametrize(
    "terms, count",
    [([], 11), (["task=a"], 5), (["task=b", "region=eu"], 3), (["task=a", "task=b"], 10)],
)
def test_where_takes_any_value_of_each_key(bpfprof, labelled, terms, count):
    options = [f"--where={term}" for term in terms]
    result = bpfprof.run("export", "-f", "folded", *options, labelled, status=0)
    assert result.stdout == f"app;main;checkout;next {count}\n"


def test_a_label_that_is_absent_is_answered_with_those_that_there_are(bpfprof, labelled):
    error = bpfprof.run("report", "--where", "task=c", labelled, status=1).stderr
    assert error.endswith("has the label task=c\n  its labels:\n    task=a\n    task=b\n")
    assert "KEY=VALUE" in bpfprof.run("report", "--where", "task", labelled, status=2).stderr


def test_pprof_has_the_labels(bpfprof, labelled, directory):
    bpfprof.run("export", "-o", directory / "out.pb.gz", labelled, status=0)
    profile, counts = pprof_profile((directory / "out.pb.gz").read_bytes()), {}
    for sample in profile.samples:
        labels = {profile.strings[pair.key]: pair.text for pair in sample.labels}
        texts = [profile.strings[labels.get(key, 0)] for key in ("task", "region")]
        counts[tuple(texts)] = sample.weights[0]
    assert counts == {("a", "eu"): 5, ("b", "eu"): 3, ("b", "us"): 2, ("", ""): 1}


def test_a_kind_from_a_later_release_is_skipped_and_costs_nothing_else(bpfprof, directory):
    events = Events()
    events.give(RESOURCE, "gpu", "0")
    events.add(VALUE, varint(300) + varint(7))
    events.add(SAMPLE, b"\0")
    events.give(RESOURCE, "gpu", "0")
    events.add(VALUE, varint(1) + varint(2 * 41))
    path = events.write(directory / "later.data")
    sample, value = dump(bpfprof, path)
    assert "resource" not in sample and len(sample["stack"]) == 3
    assert (value["kind"], value["value"]) == ("unlisted_waits", 41)
    assert value["resource"] == {"kind": "gpu", "name": "0"}
    assert bpfprof.run("info", path, status=0).stderr == (
        "bpfprof: warning: skipped 1 event of a kind that only a newer bpfprof can read\n"
    )


def test_format_1s_findings_are_still_findings(bpfprof, directory):
    events = Events()
    events.add(SAMPLE, b"\0")
    events.add(NOTE, sized(b"still waiting: a for b"))
    path = events.write(directory / "old.data")
    assert "STILL WAITING AT THE END\na for b\n" in bpfprof.run("report", path, status=0).stdout
    info = json.loads(bpfprof.run("info", "--json", path, status=0).stdout)
    assert (info["notes"], info["findings"]) == (["still waiting: a for b"], [{"text": "a for b"}])


def test_a_malformed_label_set_is_damage(bpfprof, directory):
    events = Events()
    events.give(LABELS, "a key alone")
    events.add(SAMPLE, b"\0")
    assert "is damaged" in bpfprof.run("info", events.write(directory / "bad.data")).stderr
