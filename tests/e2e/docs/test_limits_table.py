"""docs/limits.md against the constants in the source."""
import re

import pytest

from harness import ROOT

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}

# A row's first two cells, then for each number in its limit a file under user/ and its constant.
SOURCES = """
recording | user frames | ../bpf/abi/unwind.h UNWIND_MAX_FRAMES
recording | kernel frames | ../bpf/abi/records.h KERNEL_MAX_FRAMES
recording | frames in a stack | ../bpf/abi/side_stack.h SIDE_MAX_FRAMES
recording | new in one stack | ../bpf/runtimes/python.bpf.c MAX_DEFINITIONS_PER_WALK
recording | name and file | ../bpf/runtimes/python.h PYTHON_NAME_BYTES PYTHON_FILE_BYTES
recording | line table | ../bpf/runtimes/python.h PYTHON_TABLE_BYTES
recording | Python threads | ../bpf/runtimes/python_walk.h PYTHON_MAX_STATES
recording | Python processes | ../bpf/abi/side_stack.h SIDE_MAX_PROCESSES
recording | stack copied | ../bpf/abi/records.h STACK_COPY_MAX_BYTES
recording | inlined levels | capture/source.h SOURCE_MAX_LEVELS
recording | threads and processes |
recording | threads chosen | ../bpf/abi/control.h MAX_CHOSEN_THREADS
recording | globs | probe/name_matcher.c MAX_STATES
recording | command line | ../bpf/abi/records.h COMMAND_MAX_BYTES
recording | function's name | binary/demangle.h DEMANGLED_MAX_BYTES
recording | to demangle | binary/demangler_limits.h MANGLED_MAX_BYTES DEMANGLE_MAX_CPU_MS
recording | JIT names | binary/jit_map.c MAX_MAP_BYTES
recording | line of a JIT map | binary/jit_map.c MAX_LINE_BYTES
recording | function in a JIT map | binary/jit_map.c MAX_FUNCTION_BYTES
recording | await a JIT name | code/jit_code.c MAX_UNNAMED_ADDRESSES
recording | of one kind | record/resources.c MOST_RESOURCES_OF_A_KIND MOST_CONNECTIONS_OF_A_SERVER
recording | resource's path | ../bpf/abi/resources.h DESCRIPTION_TEXT_BYTES MAX_PATH_STEPS
recording | use libbpfprof | ingest/library_events.c MAX_SOURCES
ELF | sections | /usr/include/elf.h SHN_LORESERVE-1
ELF | segments | binary/elf_file.h ELF_MAX_SEGMENTS
ELF | symbol tables | binary/elf_file.h ELF_MAX_TABLES_BYTES
ELF | function symbols | binary/symbols.c MAX_SYMBOLS MAX_TOTAL_NAME_BYTES
ELF | .eh_frame | binary/elf_file.h ELF_MAX_SECTION_BYTES
ELF | unwind rows | unwind/cfi.c CFI_MAX_ROWS CFI_MAX_NEW_RULES
ELF | one function | unwind/cfi.c CFI_MAX_FUNCTION_BYTES
ELF | derive rows | unwind/derive.c MAX_WINDOW_BYTES MAX_TOTAL_BYTES
ELF | MiniDebugInfo | binary/mini_debug.c MAX_UNPACKED_BYTES
ELF | PLT | binary/plt.c MAX_PLT_BYTES binary/elf_file.h ELF_MAX_SECTION_BYTES
DWARF | memory | debuginfo/debug_reader_main.c MAX_MEMORY_BYTES
DWARF | CPU time | debuginfo/debug_reader.h DEBUG_READER_CPU_SECONDS DEBUG_READER_MAX_OFFSETS
capture | stored or unpacked | capture/block.h BLOCK_MAX_BYTES
capture | unpacked size | capture/block.h BLOCK_MAX_EXPANSION
capture | frames in a stack | capture/decoder.h CAPTURE_MAX_DEPTH
capture | zones | capture/decoder.h CAPTURE_MAX_ZONE_DEPTH
capture | amounts | capture/decoder.c MAX_TOTAL_AMOUNT
capture | a name | capture/catalog.h CAPTURE_MAX_TEXT_BYTES
capture | CPUs | capture/decoder.c MAX_CPUS
capture | recordings together |
capture | inlined calls in | capture/decoder.h CAPTURE_MAX_INLINED_DEPTH
capture | frames and stacks | capture/reader.c EXPANDED_ITEMS EXPANDED_ITEMS_FOR_A_BYTE
report | resources | analysis/sites.c MOST_RESOURCES
report | call tree | analysis/call_tree.h CALL_TREE_MAX_DEPTH
libbpfprof | threads | lib/tracer.h MAX_THREADS
libbpfprof | zones | base/library_protocol.h RING_MAX_LEVEL
libbpfprof | a name | base/library_protocol.h RING_TEXT_MAX_LENGTH
Tracy | CPUs | tracy/stream.c MAX_THREADS tracy/stream.h STREAM_MAX_CPUS tracy/stream.c MAX_NAMES
Tracy | zones | tracy/stream.c MAX_ZONE_LOCATIONS
Tracy | functions | tracy/addresses.c MAX_FUNCTIONS MAX_ENTRIES
Tracy | a name | tracy/wire.c MAX_TEXT_CHARACTERS
Tracy | queries | tracy/queries.c MAX_WAITING
script | its text | lang/compile.h MAX_SCRIPT_BYTES
script | tokens and text | lang/compiler.h MAX_TOKENS MAX_TEXT_MIB<<20
script | nesting of statements | lang/compiler.h MAX_NESTING
script | operations, over all | lang/compiler.h MAX_NODES
script | functions; globals; macros | lang/compiler.h MAX_DEFINITIONS
script | parameters, and locals | lang/compiler.h MAX_PARAMETERS MAX_LOCALS
script | keys and elements | lang/ir.h IR_MAX_KEYS lang/parser.c MAX_CAPACITY
script | braces | lang/parse_points.c MAX_COMPONENTS MAX_ALTERNATIVES
script | components of all | lang/parse_points.c MAX_WRITTEN_POINTS
script | aliases inside one | lang/aliases.c MAX_ALIAS_DEPTH
script | patterns that aliases | lang/aliases.c MAX_SEARCHES MAX_MATCHES
script | a width or | lang/lower_print.c MAX_FIELD_WIDTH
script | parts of a | lang/regex_check.c MAX_REGEX_PARTS MAX_ALL_REGEX_PARTS
script | anchors | lang/regex_check.c MAX_REGEX_ANCHORS MAX_REGEX_EMPTY_LOOPS MAX_REGEX_NESTING
script | states of a | script/codegen/automaton.c MAX_STATES
script | locals of an | script/codegen/program.c MAX_FRAME_BYTES
script | breakpoints | script/uprobes/uprobes.c MAX_INHERITED_BREAKPOINTS
script | whose returns | script/uprobes/file_code.c MAX_FUNCTION_BYTES
script | tail calls | ../bpf/abi/script_uprobes.h MAX_TAIL_CALL_CHAIN MAX_OPEN_TAIL_CALLS
script | user stacks kept | ../bpf/abi/script_control.h MAX_SCRIPT_STACKS<<1
script | loop rounds, strings |
"""


def evaluate(expression, source):
    def definition(name):
        found = re.search(rf"(?:#define {name[0]}\s|\b{name[0]} =)([^,;/\n]+)", source)
        return f"({evaluate(found[1], source)})"

    plain = re.sub(r"(?<=\d)U?L*\b", "", expression)
    return eval(re.sub(r"\b[A-Z]\w+", definition, plain).strip(), {})


def constants(words):
    for word in words.split():
        if "/" in word:
            source = (ROOT / "user" / word).read_text()
        else:
            yield evaluate(word, source)


def numbers(cell):
    for digits, unit in re.findall(r"(\d+(?:,\d{3})*)(?: ([KMG]iB))?", cell):
        yield int(digits.replace(",", "")) * UNITS[unit]


def test_each_limit_in_the_table_is_that_of_the_code():
    page = (ROOT / "docs" / "limits.md").read_text()
    rows = [row.split("|") for row in re.findall(r"^\|(.*)\|$", page, re.M)[2:]]
    sources = [line.split("|") for line in SOURCES.strip().splitlines()]
    for (of, what, limit, _), (owner, topic, words) in zip(rows, sources, strict=True):
        assert owner.strip() in of and topic.strip() in what
        assert list(numbers(limit)) == list(constants(words)), what
