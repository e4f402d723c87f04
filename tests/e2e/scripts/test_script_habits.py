"""What scripts and wrappers that were written for SystemTap count on."""

import os
import re
import sys

import pytest

from scripting import both_back_ends, run_hammer, run_script

pytestmark = [pytest.mark.host, pytest.mark.scripts]


def test_the_options_of_published_wrappers_are_taken(bpfprof):
    options = (
        "--ldd --all-modules -d /bin/ls -d kernel -DMAXBACKTRACE=200 -DSTP_NO_OVERLOAD".split()
    )
    script = "probe oneshot { for (i = 0; i < 50000; i++) n++; println(n, argv_1, argv_2) }"
    assert run_script(bpfprof, script, *options, "--suppress-time-limits", "x") == ["50000x"]
    assert "-T 5s" in bpfprof.run("-e", script, "-d", "5s", status=2).stderr


def test_a_directory_adds_to_the_library(bpfprof, directory):
    (directory / "own").mkdir()
    (directory / "own/a.stp").write_text(
        "global one = 1, two = 2\r\n  probe own.start = oneshot { n = 3 }\r\n"
    )
    (directory / "own/b.stp").write_text("function twice(n) { return n ? 2 + twice(n - 1) : 0 }")
    (directory / "own/c.stpm").write_text("@define four %( 4 %)")
    (directory / "own/unused.stp").write_text("function other() %{ embedded C %}")
    script = "probe own.start { println(two, twice(n), @four) }"
    assert run_script(bpfprof, script, "-I", "own") == ["264"]
    assert "give a directory" in bpfprof.run("-e", script, "-I", "absent", status=2).stderr


@pytest.mark.parametrize("first_line", ["{} -w", "{} -w -T 10", "{} ", "/usr/bin/env -S {}"])
def test_a_script_saved_with_crlf_runs_by_itself(bpfprof, directory, first_line):
    script = directory / "saved"
    script.write_bytes(
        f"#!{first_line.format(bpfprof.program)}\r\nprobe oneshot {{ println(@1) }}\r\n".encode()
    )
    os.chmod(script, 0o755)
    assert bpfprof.wait(bpfprof.spawn(script, "a"), status=0).stdout == "a\n"


@both_back_ends
def test_the_librarys_answers(bpfprof, point):
    body = """println(user_int(0), user_char(8), user_uint64(8))
              try { println(user_int_error(0)) } catch { println("raised") }
              println(return_str(1, -2), " ", return_str(2, 255))
              for (i = 0; i < 4; i++) print(thread_indent_depth(i < 2 ? 1 : -1))
              println(" ", task_start_time(tid()) == task_current()->start_boottime)"""
    printed = run_hammer(bpfprof, f"probe {point} {{ {body} }}").stdout
    assert printed.splitlines() == ["000", "raised", "-2 (ENOENT) 0xff", "0110 1"]


@both_back_ends
@pytest.mark.parametrize("limit", [16, 21])
def test_each_string_that_is_cut_is_counted(bpfprof, point, limit):
    fits = "x" * (limit - 1)
    body = f"""s = "{fits}"; none = ""; one = "y"
               println(s . none, sprintf("%s", s), text_str(s))
               println(s . one, sprintf("%s%d", s, 1), "{fits}y"); s .= one; println(s)"""
    result = run_hammer(bpfprof, f"probe {point} {{ {body} }}", f"-DMAXSTRINGLEN={limit}")
    assert result.stdout.split() == [3 * fits, 3 * fits, fits]
    assert f"4 strings were cut to {limit - 1} bytes" in result.stderr


def test_a_string_in_memory_that_is_cut_is_counted(bpfprof):
    script = """probe process.syscall("chdir").return {
        println(strlen(user_string($arg1)), " ", strlen(user_string_n($arg1, 511))) }"""
    code = "import ctypes; [ctypes.CDLL(None).chdir(b'x' * n) for n in (511, 512)]"
    result = bpfprof.run("-e", script, "-c", f'{sys.executable} -S -c "{code}"', status=0)
    assert result.stdout == 2 * "511 511\n" and "1 string was cut" in result.stderr


@pytest.mark.parametrize("clearing", ["a = 0", "delete a"])
def test_a_number_that_events_build_on_and_a_timer_clears_is_exact(bpfprof, clearing):
    script = f"""global a, total
        probe call {{ x = a; a = x + 1 }}
        probe timer.us(200) {{ total += a; {clearing} }}
        probe end {{ println(total + a) }}"""
    result = run_hammer(bpfprof, script, calls=400_000)
    assert (result.stdout, result.stderr) == ("400000\n", "")


def test_an_update_never_lands_on_the_element_that_replaced_a_deleted_one(bpfprof):
    """One thread samples into a[0]. The other deletes that, and gives a[1] a single 0."""
    script = """global a, wrong
        probe call { if ($arg2 == 0) a[0] <<< $arg1 }
        probe call { if ($arg2 == 1) { delete a[1]; delete a[0]; a[1] <<< 0 } }
        probe call { if ($arg2 == 1) wrong += @count(a[1]) != 1 || @sum(a[1]) }
        probe end { println(wrong) }"""
    result = run_hammer(bpfprof, script, threads=2, calls=400_000)
    # The host may stop a virtual CPU that holds the lock, and that is reported.
    assert result.stdout == "0\n" or re.search("could not get the lock", result.stderr)


def test_a_glob_for_lib64_finds_debians_c_library_and_its_debug_file(bpfprof):
    (line,) = bpfprof.run(
        "-L", 'process("/lib*/libc.so.*").function("malloc")', status=0
    ).stdout.splitlines()
    assert " $bytes:size_t" in line
