"""A breakpoint at the wrong address corrupts a program, so the decoder is held to objdump."""
import bisect
import re

import pytest

from harness import BUILD, need, output_of

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

BRANCH = re.compile(
    r"^ +(\w+):\t(?:(?:repz|bnd|notrack|data16|addr32|rex\.W) )*"
    r"(ret\w*|call|blr?|j\w+|loop\w*|b|b\.\w+|br|[ct]bn?z)\b(?:.*?\b([0-9a-f]+) <)?",
    re.M,
)


def branches_by_objdump(text):
    for address, name, target in BRANCH.findall(text):
        kind = "call" if name in ("call", "bl", "blr") else "return" if name[0] == "r" else "jump"
        yield int(address, 16), kind, int(target, 16) if target else 0


def check(path, objdump, list_branches):
    """Returns the numbers of functions, and of those that were decoded."""
    text = output_of(objdump, "-d", "-j", ".text", "--no-show-raw-insn", path)
    text = re.sub(r"\*.*", "*", text)
    expected = sorted(branches_by_objdump(text))
    addresses = [address for address, _, _ in expected]
    listing = list_branches("".join(f"{address:x}\n" for address in addresses))
    functions = [line.split() for line in set(listing.splitlines())]
    decoded = [words for words in functions if "undecoded" not in words]
    for start, end, *words in decoded:
        start, end = int(start, 16), int(end, 16)
        found = {(int(a, 16), kind, int(t, 16)) for a, kind, t in (w.split(":") for w in words)}
        wanted = set(
            expected[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, end)]
        )
        # Running on counts as a jump.
        assert all(branch[1:] == ("jump", end) for branch in found - wanted), hex(start)
        assert wanted <= found, hex(start)
    return len(functions), len(decoded)


@pytest.mark.parametrize("library", ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"])
def test_every_branch_of_a_library_is_where_objdump_has_it(library):
    path = output_of(need("gcc"), f"-print-file-name={library}").strip()
    tool = BUILD / "tests" / "list-branches"
    functions, decoded = check(path, need("objdump"), lambda a: output_of(tool, path, input=a))
    assert decoded == functions > 100
