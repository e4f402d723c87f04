"""Which files are the program, a library or the runtime, in each output that tells them apart."""
import pytest

from capture_file import capture_of_samples
from export_readers import export, pprof_profile

pytestmark = pytest.mark.unprivileged

PROGRAMS = ["/opt/app.sources/serve", "/bin/fast.solver", "/bin/a.so.test", "/bin/libc-test"]
LIBRARIES = ["/lib/libz.so", "/lib/libz.so.1.2", "/lib/libc-client.so.2007e"]
RUNTIMES = ["/lib/libc.so.6", "/lib/libc-2.31.so", "/lib/ld-musl-x86_64.so.1"]


def capture_through(bpfprof, *paths):
    functions = [(path, f"f{depth}") for depth, path in enumerate(paths)]
    contents = capture_of_samples("t", functions, [range(len(paths))] * 20)
    (bpfprof.directory / "bpfprof.data").write_bytes(contents)
    return bpfprof.capture()


@pytest.mark.parametrize("program", PROGRAMS)
def test_pprof_has_the_program_first(bpfprof, program):
    profile = pprof_profile(export(capture_through(bpfprof, *LIBRARIES, program), "pprof"))
    assert profile.strings[next(iter(profile.mappings.values())).file] == program


@pytest.mark.parametrize("path", PROGRAMS + LIBRARIES + RUNTIMES)
def test_a_place_leaves_out_only_the_runtimes_inner_frames(bpfprof, path):
    capture = capture_through(bpfprof, "/bin/main", path, path)
    text = capture.read("report", "--view", "wall", "--show", "summary")
    assert "f1 ← f0" in text and ("f2 ← f1" in text) != (path in RUNTIMES)
