"""What libbpfprof shows to the programs that are built with it."""
import re

import pytest

from harness import BUILD, ROOT, need, output_of

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

HEADER = BUILD / "include" / "bpfprof.h"
HOOKS = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
STRICT_CXX = ["-xc++", "-std=c++11", "-Wold-style-cast", "-Wzero-as-null-pointer-constant"]
USES_EVERYTHING = """
#include <bpfprof.h>
static struct bpfprof_options options;
static struct bpfprof_result result;
static bpfprof_token token;
int main(void)
{
    BPFPROF_SCOPED_ATTACHMENT();
    BPFPROF_ZONE("a", "b");
    BPFPROF_TAGGED_ZONE(one, "a", "b"); BPFPROF_TAGGED_ZONE(two, "a", "b");
    bpfprof_instant("a", "b");
    bpfprof_counter("a", "b", 1);
    bpfprof_flow_begin("a", "b", 1);
    bpfprof_flow_end("a", "b", 1);
    bpfprof_frame_mark("b");
    bpfprof_name_thread("b");
    return !bpfprof_start("a", "t", 0) || !bpfprof_start_exclusive("a", "t", 0, &token) ||
        !bpfprof_start_with(&options, &token) || bpfprof_active() || bpfprof_recording() ||
        bpfprof_session_generation() || bpfprof_ownership_status(token) != BPFPROF_INACTIVE ||
        !bpfprof_clear() || !bpfprof_stop(&result) || !bpfprof_stop_owned(token, &result) ||
        bpfprof_attach() || bpfprof_attachment_count() || bpfprof_detach() ||
        bpfprof_zone_end(bpfprof_zone_begin("a", "b"));
}
"""


def declared_names():
    exported = HEADER.read_text().partition("visibility push")[2].partition("visibility pop")[0]
    return set(re.findall(r"^\w.* (bpfprof_\w+)[(;]", exported, re.M))


def defined_names(*arguments):
    listing = output_of(need("nm"), "--defined-only", "--extern-only", *arguments)
    return set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M))


def test_only_the_headers_names_and_the_hooks_are_exported():
    assert defined_names("--dynamic", BUILD / "libbpfprof.so") == declared_names() | HOOKS
    assert defined_names(BUILD / "libbpfprof.a") == declared_names() | HOOKS


def test_the_library_needs_only_libc_and_cannot_end_its_host():
    dynamic = output_of(need("readelf"), "--dynamic", BUILD / "libbpfprof.so")
    assert {"libc.so.6"} == set(re.findall(r"Shared library: \[(lib.*)\]", dynamic))
    assert "soname: [libbpfprof.so.1]" in dynamic and "NODELETE" not in dynamic
    listing = output_of(need("nm"), "--dynamic", "--undefined-only", BUILD / "libbpfprof.so")
    imports = re.findall(r" U (\w+)(@?)", listing)
    assert all(has_version for _, has_version in imports)
    banned = {"abort", "exit", "_exit", "sigaction", "signal", "pthread_key_create"}
    assert not {name for name, _ in imports} & banned


@pytest.mark.parametrize("switch", ["-DENABLED", "-DBPFPROF_DISABLE"])
def test_the_header_defines_only_its_public_macros(switch):
    def macros(source):
        listing = output_of(need("gcc"), switch, "-dM", "-E", "-", input=source)
        return {re.split(r"[ (]", line)[1] for line in listing.splitlines()}

    standard = "\n".join(re.findall(r"#include <.*>", HEADER.read_text()))
    assert macros(f'#include "{HEADER}"') - macros(standard) == {
        "BPFPROF_ZONE",
        "BPFPROF_TAGGED_ZONE",
        "BPFPROF_SCOPED_ATTACHMENT",
    }


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("language", [["-xc", "-std=c99"], STRICT_CXX], ids=["c", "c++"])
def test_every_call_builds_cleanly_and_compiled_out_does_nothing(directory, compiler, language):
    assert all(name in USES_EVERYTHING for name in declared_names() - {"bpfprof_listeners"})
    command = [need(compiler), *language, *STRICT, "-fno-exceptions", f"-I{HEADER.parent}", "-"]
    output_of(*command, "-fsyntax-only", input=USES_EVERYTHING)
    disabled = ["-DBPFPROF_DISABLE", "-finstrument-functions", "-o", directory / "program"]
    output_of(*command, *disabled, input=USES_EVERYTHING)
    output_of(directory / "program", cwd=directory)
    assert [path.name for path in directory.iterdir()] == ["program"]
    assert "bpfprof" not in output_of(need("nm"), directory / "program")


@pytest.mark.parametrize("build", [BUILD, BUILD / "variants" / "clang-asan"], ids=["plain", "asan"])
def test_pkg_config_gives_paths_and_no_sanitizer_flag(build):
    if not (build / "bpfprof.pc").exists():
        pytest.skip("NOT TESTED: run make library-variants")
    flags = output_of(need("pkg-config"), "--static", "--cflags", "--libs", build / "bpfprof.pc")
    assert flags.split() == [f"-I{build}/include", f"-L{build}", "-lbpfprof"]


@pytest.mark.parametrize("variant", ["gcc-asan", "gcc-tsan", "clang-asan", "clang-tsan"])
def test_the_library_itself_is_sanitized_in_those_builds(variant):
    archive = BUILD / "variants" / variant / "libbpfprof.a"
    if not archive.exists():
        pytest.skip("NOT TESTED: run make library-variants")
    assert f" U __{variant[-4:]}_init" in output_of(need("nm"), archive)


def test_an_installed_library_builds_the_example(directory):
    output_of("make", "-C", ROOT, "install-library", f"PREFIX={directory}")
    flags = output_of(
        need("pkg-config"), "--cflags", "--libs", directory / "lib" / "pkgconfig" / "bpfprof.pc"
    )
    source = ROOT / "docs" / "examples" / "fib.c"
    output_of(need("gcc"), source, *flags.split(), "-o", directory / "fib")
    said = output_of("./fib", cwd=directory, env={"LD_LIBRARY_PATH": directory / "lib"})
    assert "2 events" in said
