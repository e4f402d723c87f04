"""How Python comes to be recorded, and how its frames reach the other outputs."""
import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import need, output_of, weight, workload
from pythons import DEBIAN, SCENES, ask, line_of, names

pytestmark = pytest.mark.host


def scene(*arguments):
    return [DEBIAN, "-S", SCENES, *arguments]


@pytest.fixture(scope="module")
def shop(shared):
    return shared.record("--", *scene("shop", 0.3))


def test_the_slow_line_comes_first_live_and_when_read(shop):
    first = rf"\nCPU +\d+% +burn ← prix_à_payer ← \S+ +python_scenes.py:{line_of('# burns')}\n"
    assert re.search(first, shop.recording.stderr)
    top, *_ = shop.report("--show", "functions")["functions"]
    assert (top["function"], top["language"]) == ("burn", "python")


def test_a_diff_matches_functions_across_recordings(shop, bpfprof):
    longer = bpfprof.record("--no-lines", "--", *scene("shop", 0.6))
    assert re.search(r"grew +burn\n", bpfprof.run("diff", shop.path, longer.path, status=0).stdout)


def test_a_flight_dump_keeps_the_interpreters_frames(bpfprof):
    capture = bpfprof.record("--flight", "10s", "--no-lines", "--", *scene("shop", 0.1))
    assert all("Py_RunMain" not in stack.frames for stack in capture.stacks_in("burn"))
    assert all("Py_RunMain" in stack.frames for stack in capture.stacks_in("burn", "--native"))


def count_programs(pid):
    count = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            count += "prog_jited" in path.read_text()
    return count


def test_only_python_loads_the_walker(bpfprof):
    counts = []
    for command in ([workload("hung"), "0"], scene("blocked", 1)):
        target = bpfprof.hold(*command)
        recorder = bpfprof.start_recording("-p", target.pid, "--no-lines")
        counts.append(count_programs(recorder.pid))
        target.kill()
        bpfprof.wait(recorder, status=0)
    assert counts[1] == counts[0] + len(["on_tick", "on_switch", "on_waking"])


def test_a_python_that_a_shell_starts_under_another_name(bpfprof, directory):
    shutil.copy(DEBIAN, directory / "app")
    capture = bpfprof.record("--no-lines", "-c", f"true; ./app -S {SCENES} shop 0.5; true")
    assert weight(capture.stacks_in("burn")) > 100


def test_an_interpreter_that_a_program_loads(bpfprof, directory):
    (directory / "host.c").write_text(
        """#include <dlfcn.h>
        int main(int count, char **words) {
            void *python = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
            return 1 + ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(count, words);
        }"""
    )
    library = ask(DEBIAN, "sysconfig.get_config_var('INSTSONAME')")
    output_of(need("gcc"), f'-DLIBRARY="{library}"', "-o", directory / "host", directory / "host.c")
    capture = bpfprof.record("--no-lines", "--", "./host", "-S", SCENES, "shop", 0.5, status=1)
    for stack in capture.stacks_in("burn"):
        assert stack.has("main", "<module>", "shop")


def test_an_unknown_version_gets_one_warning_and_native_stacks(bpfprof, directory):
    program = Path(os.path.realpath(DEBIAN))
    symbols = output_of(need("objdump"), "-T", program)
    (address,) = re.findall(r"^(\w+) .* Py_Version$", symbols, re.M)
    listing = output_of("objdump", "-F", "-D", f"--start-address=0x{address}", "-j", ".rodata",
                        f"--stop-address={int(address, 16) + 1}", program)  # fmt: skip
    contents = bytearray(program.read_bytes())
    contents[int(re.search(r"File Offset: (\w+)", listing)[1], 16) + 2] = 99
    (directory / "future").write_bytes(contents)
    (directory / "future").chmod(0o755)
    once = f"./future -S {SCENES} shop 0.1"
    capture = bpfprof.record("--no-lines", "-c", f"{once}; {once}")
    assert capture.recording.stderr.count("without Python's own frames: bpfprof knows") == 1
    assert not any(names(event) for event in capture.events("sample"))
    assert capture.stacks_in("_PyEval_EvalFrameDefault")


def test_without_bpf_stacks_are_native_and_it_says_so(nobody):
    capture = nobody.record("--", DEBIAN, "-Sc", "for _ in range(3000000): pass")
    assert "without Python's own frames: they need BPF" in capture.recording.stderr
    assert capture.stacks_in("_PyEval_EvalFrameDefault")
