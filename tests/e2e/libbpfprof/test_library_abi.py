"""What programs that are already linked rely on. A release may add to this, and change nothing."""
import re

import pytest

from harness import BUILD, need, output_of

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

# By version node. A release's new names go in a node of their own.
FUNCTIONS = {
    "bpfprof_1": {
        "bpfprof_active": "bool (void)",
        "bpfprof_attach": "int (void)",
        "bpfprof_attachment_count": "size_t (void)",
        "bpfprof_clear": "int (void)",
        "bpfprof_counter": "void (const char *, const char *, double)",
        "bpfprof_detach": "int (void)",
        "bpfprof_flow_begin": "void (const char *, const char *, uint64_t)",
        "bpfprof_flow_end": "void (const char *, const char *, uint64_t)",
        "bpfprof_frame_mark": "void (const char *)",
        "bpfprof_instant": "void (const char *, const char *)",
        "bpfprof_name_thread": "void (const char *)",
        "bpfprof_ownership_status": "enum bpfprof_ownership (uint64_t)",
        "bpfprof_session_generation": "uint64_t (void)",
        "bpfprof_start": "int (const char *, const char *, size_t)",
        "bpfprof_start_exclusive": "int (const char *, const char *, size_t, uint64_t *)",
        "bpfprof_start_with": "int (const struct bpfprof_options *, uint64_t *)",
        "bpfprof_stop": "int (struct bpfprof_result *)",
        "bpfprof_stop_owned": "int (uint64_t, struct bpfprof_result *)",
        "bpfprof_zone_begin": "uint64_t (const char *, const char *)",
        "bpfprof_zone_end": "int (uint64_t)",
    },
}
# A program holds its own copy of this variable, so its size is fixed too.
VARIABLES = {"bpfprof_listeners@@bpfprof_1": 4}
# Without a version, they take the place of glibc's.
HOOKS = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"}

# The size, and each member's offset and type. They are the same on x86-64 and arm64.
STRUCTS = {
    "bpfprof_options": (
        48,
        {
            "size": (0, "size_t"),
            "categories": (8, "const char *"),
            "path": (16, "const char *"),
            "ring_kb": (24, "size_t"),
            "min_duration_ns": (32, "uint64_t"),
            "max_depth": (40, "uint32_t"),
            "flags": (44, "uint32_t"),
        },
    ),
    "bpfprof_result": (
        4136,
        {
            "size": (0, "size_t"),
            "bytes": (8, "uint64_t"),
            "events": (16, "uint64_t"),
            "dropped": (24, "uint64_t"),
            "overflowed": (32, "uint64_t"),
            "path": (40, "char [4096]"),
        },
    ),
}
CONSTANTS = {
    "BPFPROF_PREFAULT": 1,
    "BPFPROF_INACTIVE": 0,
    "BPFPROF_ACTIVE_MINE": 1,
    "BPFPROF_ACTIVE_NOT_MINE": 2,
}
HEADER = BUILD / "include" / "bpfprof.h"


def assert_in_c(conditions):
    source = "".join(f'_Static_assert({holds}, "{holds}");\n' for holds in conditions)
    output_of(need("gcc"), "-include", HEADER, "-fsyntax-only", "-xc", "-", input=source)


def has_type(expression, expected):
    return f"__builtin_types_compatible_p(typeof({expression}), {expected})"


def test_the_exported_symbols_and_their_versions():
    listing = output_of(need("readelf"), "--wide", "--dyn-syms", BUILD / "libbpfprof.so.1")
    defined = re.findall(r"^ *\d+: \w+ +(\d+) (\w+) +\w+ +\w+ +\d+ (\S+)", listing, re.M)
    functions = {f"{name}@@{node}" for node, names in FUNCTIONS.items() for name in names}
    assert {name for _, kind, name in defined if kind == "FUNC"} == functions | HOOKS
    assert {name: int(size) for size, kind, name in defined if kind != "FUNC"} == VARIABLES


def test_each_functions_type():
    assert_in_c(has_type(*function) for node in FUNCTIONS.values() for function in node.items())


def test_the_structs_sizes_and_members():
    assert set(re.findall(r"^struct (\w+) {", HEADER.read_text(), re.M)) == set(STRUCTS)
    for name, (size, members) in STRUCTS.items():
        conditions = [f"sizeof(struct {name}) == {size}"]
        for member, (offset, member_type) in members.items():
            conditions.append(f"offsetof(struct {name}, {member}) == {offset}")
            conditions.append(has_type(f"((struct {name} *)0)->{member}", member_type))
        assert_in_c(conditions)


def test_the_constants():
    assert_in_c(f"{name} == {value}" for name, value in CONSTANTS.items())
