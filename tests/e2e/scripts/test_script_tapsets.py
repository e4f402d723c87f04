"""The library's names and types, beside those of the SystemTap tapsets that are installed."""

import re
from pathlib import Path

import pytest

from harness import ROOT, need

pytestmark = [pytest.mark.host, pytest.mark.scripts]

TAPSETS = Path("/usr/share/systemtap/tapset")
LIBRARY = ROOT / "user" / "script" / "library"
LACKING = Path(__file__).with_name("lacking_variables.txt")


def text_of(paths):
    return re.sub(
        r"/\*.*?\*/|^\s*(#|//)[^\n]*",
        "",
        "".join(path.read_text(errors="replace") for path in paths),
        flags=re.S | re.M,
    )


def signatures(text):
    """From a function's name and its count of parameters, to the types that it declares."""
    found = {}
    for name, result, parameters in re.findall(
        r"^function (\w+)\s*(:\s*\w+)?\s*\((.*?)\)", text, re.M | re.S
    ):
        types = [part.partition(":")[2].strip() for part in parameters.split(",") if part.strip()]
        found[name, len(types)] = [result.strip(": "), *types]
    return found


def test_functions_take_and_give_the_same_types():
    need("stap")
    theirs = signatures(text_of([*TAPSETS.glob("*.stp"), *TAPSETS.glob("linux/*.stp")]))
    ours = signatures(text_of(LIBRARY.glob("*.stp")))
    shared = ours.keys() & theirs.keys()
    assert len(shared) > 200
    assert not [key for key in shared if any(b and a != b for a, b in zip(ours[key], theirs[key]))]
    their_names = {name for name, _ in theirs}
    assert not [
        key
        for key in ours.keys() - shared
        if key[0] in their_names and key[0] not in {n for n, _ in shared}
    ]


def test_system_calls_lack_only_the_variables_that_are_listed(bpfprof):
    need("stap")
    text = text_of(path for path in TAPSETS.glob("linux/sysc_*.stp"))
    pattern = r"^@define _SYSCALL_(\w+?)_REGARGS\s*%\((.*?)^%\)"
    theirs = {
        call.lower(): set(re.findall(r"^\s*([a-z]\w*) = ", body, re.M))
        for call, body in re.findall(pattern, text, re.M | re.S)
    }
    calls = sorted(set(re.findall(r"^probe syscall\.(\w+) =", text, re.M)))
    calls = [call for call in calls if not re.fullmatch(r"(compat|ni|sys32)_.*|.*16", call)]
    listing = bpfprof.run("-L", ", ".join(f"syscall.{call} ?" for call in calls), status=0).stdout
    ours = {
        line.split()[0].removeprefix("syscall."): set(re.findall(r" (\w+):", line))
        for line in listing.splitlines()
    }
    assert len(ours.keys() & theirs.keys()) > 250
    defined = set(re.findall(r"^probe syscall\.(\w+) =", text_of(LIBRARY.glob("*.stp")), re.M))
    lacking = [f"{call}: the alias" for call in calls if call not in defined]
    lacking += [
        f"{call}: {' '.join(sorted(theirs[call] - names))}"
        for call, names in sorted(ours.items())
        if theirs.get(call, set()) - names
    ]
    assert lacking == LACKING.read_text().splitlines()
