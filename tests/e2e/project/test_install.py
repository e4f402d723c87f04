"""Installs bpfprof as its users do, and uses it away from the checkout."""
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, IS_ARM, NOBODY, ROOT, need, output_of

pytestmark = pytest.mark.host

# Not the flags and job slots of the make that runs the tests.
MAKE = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", f"-j{os.cpu_count()}"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BUILD_PATIENCE_S = 900

SCRATCH_SYSTEM = f"""
    mkdir layers && mount -t tmpfs none layers
    for top in usr etc var; do
        mkdir layers/$top layers/$top.work
        mount -t overlay none /$top \
            -o lowerdir=/$top,upperdir=$PWD/layers/$top,workdir=$PWD/layers/$top.work
    done
    rm -f /var/lib/man-db/auto-update
    mount -t tmpfs none /run
    dpkg --purge bpfprof >&2
    for place in bin include lib share; do
        find /usr/local/$place -maxdepth 3 -name '*bpfprof*' -prune -exec rm -r {{}} +
    done
    mount -t tmpfs none {ROOT}
    echo ready && exec cat
"""


class Machine:
    """This machine without the checkout or any bpfprof. Every change to it is thrown away."""

    def __init__(self, bpfprof):
        self.bpfprof = bpfprof
        holder = bpfprof.hold("unshare", "--mount", "sh", "-ec", SCRATCH_SYSTEM)
        enter = ["nsenter", "--mount", f"--target={holder.pid}"]
        self.prefix = [*enter, "env", "-i", "-C", bpfprof.directory, f"PATH={SYSTEM_PATH}"]

    def run(self, *command):
        process = self.bpfprof.spawn(*self.prefix, *command)
        stdout, stderr = process.communicate(timeout=BUILD_PATIENCE_S)
        assert process.returncode == 0, stdout + stderr
        return stdout

    def shell(self, line):
        return self.run("bash", "-ec", line)

    def files_added(self):
        return self.run("find", "layers/usr", "-type", "f,l").split()


@pytest.fixture
def machine(bpfprof):
    return Machine(bpfprof)


def assert_it_works(machine, prefix):
    examples = f"{prefix}/share/bpfprof/examples"
    assert machine.shell("command -v bpfprof") == f"{prefix}/bin/bpfprof\n"

    machine.run("bpfprof", "--", machine.bpfprof.copy("recursion"), 50, 1024, 300)
    assert ";main;" in machine.run("bpfprof", "export", "-f", "folded", "--focus", "^bottom$")

    assert "/etc/passwd" in machine.run(f"{examples}/opened-files.stp", "-c", "wc /etc/passwd")

    for flags in ("", "-static"):
        machine.shell(
            f"cc {flags} -finstrument-functions {examples}/fib.c -o fib "
            "$(pkg-config --cflags --libs bpfprof)"
        )
        # fib(10) makes 177 calls, inside one zone.
        assert f" {2 * (177 + 1)} events" in machine.run("./fib", 10)

    for page in ("bpfprof", "bpfprof-script", "bpfprof_start"):
        assert machine.run("man", "--where", page).startswith(prefix)
    assert "_bpfprof" in machine.shell(
        "source /usr/share/bash-completion/bash_completion;"
        "_completion_loader bpfprof || true; complete -p bpfprof"
    )
    zsh = "autoload -U compinit; compinit -D -u; echo $_comps[bpfprof]"
    assert machine.run(need("zsh"), "-fc", zsh) == "_bpfprof\n"
    need("systemd-analyze")
    machine.shell("printf '[Service]\\nExecStart=/bin/true\\n' >/etc/systemd/system/any.service")
    machine.run("systemd-analyze", "verify", "bpfprof@any.service")


def test_a_clone_builds_with_clang_without_root_or_btf_and_installs(machine, directory):
    if not (ROOT / ".git").exists():
        pytest.skip("NOT TESTED: this is not a git checkout")
    (directory / "gitconfig").write_text("[safe]\ndirectory = *\n")
    trusting = {**os.environ, "GIT_CONFIG_GLOBAL": str(directory / "gitconfig")}
    output_of(
        need("git"), "clone", "-q", "--depth=1", ROOT.as_uri(), directory / "clone", env=trusting
    )
    machine.run("chown", "-R", NOBODY, "clone")

    machine.run("mount", "-t", "tmpfs", "none", "/sys/kernel/btf")
    machine.run(*AS_NOBODY, *MAKE, "-C", "clone", "CC=clang", "CFLAGS=-O0")
    machine.run("umount", "/sys/kernel/btf")
    machine.run(*MAKE, "-C", "clone", "install")
    assert not machine.run("find", "clone", "-user", "root")

    machine.run("mount", "-t", "tmpfs", "none", "clone")
    assert_it_works(machine, "/usr/local")
    machine.run("umount", "clone")

    machine.run(*MAKE, "-C", "clone", "uninstall")
    assert not machine.files_added() and "bpfprof" not in machine.run("ldconfig", "-p")


@pytest.mark.unprivileged
def test_destdir_gets_everything_and_uninstall_leaves_nothing(directory):
    stage = directory / "a stage"
    make = [*MAKE, "-C", ROOT, f"DESTDIR={stage}", "PREFIX=/opt/tools", "LIBDIR=/opt/tools/lib64"]
    for _ in range(2):
        output_of(*make, "install", umask=0o077)
    prefix = stage / "opt" / "tools"
    for path in prefix.rglob("*"):
        assert path.resolve(strict=True).stat().st_mode & 0o777 in (0o644, 0o755), path
    assert (prefix / "lib64" / "libbpfprof.so").readlink() == Path("libbpfprof.so.1")
    flags = output_of(
        need("pkg-config"),
        "--cflags",
        "--libs",
        "bpfprof",
        env={"PKG_CONFIG_PATH": prefix / "lib64" / "pkgconfig"},
    )
    assert flags.split() == ["-I/opt/tools/include", "-L/opt/tools/lib64", "-lbpfprof"]
    unit = (prefix / "lib" / "systemd" / "system" / "bpfprof@.service").read_text()
    assert "\nExecStart=/opt/tools/bin/bpfprof " in unit

    output_of(*make, "uninstall")
    assert not [path for path in stage.rglob("*") if "bpfprof" in path.name or not path.is_dir()]


@pytest.mark.unprivileged
@pytest.mark.parametrize("target", ["install", "uninstall"])
@pytest.mark.parametrize("setting", ["PREFIX=~/.local", "MANDIR=man", "DESTDIR=~/stage"])
def test_a_path_that_would_land_in_the_checkout_is_refused(bpfprof, target, setting):
    make = bpfprof.spawn(*MAKE, "-C", ROOT, "--dry-run", target, setting)
    assert f"{setting} is not an absolute path" in bpfprof.wait(make, status=2).stderr


@pytest.fixture(scope="module")
def package():
    need("dpkg-shlibdeps")
    said = output_of(*MAKE, "-C", ROOT, "deb")
    return Path(re.search(r"'(\S+\.deb)'", said)[1])


@pytest.mark.unprivileged
def test_lintian_finds_no_error_in_the_package(package):
    said = output_of(need("lintian"), "--allow-root", "--no-cfg", "--fail-on", "none", package)
    assert not re.findall(r"^E: .*", said, re.M)


@pytest.mark.unprivileged
def test_the_package_depends_on_the_owner_of_each_library_that_it_needs(package):
    needed = re.findall(r"library: \[(.*)\]", output_of("readelf", "-d", BUILD / "bpfprof"))
    listing = output_of(
        "dpkg", "-S", *[f"*/{platform.machine()}-linux-gnu/{name}" for name in needed]
    )
    owners = {line.partition(":")[0] for line in listing.splitlines()}
    depends = output_of("dpkg-deb", "--field", package, "Depends").split(",")
    if not IS_ARM:
        owners.add(output_of("dpkg-query", "-Wf", "${Depends}", "libcapstone-dev").split()[0])
    assert {"libc6", "libbpf1"} < owners == {entry.split()[0] for entry in depends}
    assert "libdebuginfod1" in output_of("dpkg-deb", "--field", package, "Recommends")


def test_the_package_installs_works_and_goes(package, machine, directory):
    # Container images tell dpkg to leave out the manuals.
    machine.run("dpkg", "--path-include=*", "--install", shutil.copy(package, directory))
    assert not machine.run("dpkg", "--verify", "bpfprof")
    assert_it_works(machine, "/usr")
    machine.run("dpkg", "--purge", "bpfprof")
    assert not machine.files_added()


@pytest.mark.unprivileged
@pytest.mark.parametrize("in_ci", [False, True])
def test_a_new_warning_stops_only_the_build_of_ci(bpfprof, in_ci):
    exports = re.search(r"^export .*", (ROOT / ".ci" / "run").read_text(), re.MULTILINE)[0]
    build = bpfprof.directory / "build"
    make = [*MAKE, "-C", ROOT, f"BUILD={build}", "CPPFLAGS=-Wpadded", build / "user/base/bytes.o"]
    script = f'unset WERROR; {exports if in_ci else ":"}; "$@"'
    result = bpfprof.wait(bpfprof.spawn("sh", "-c", script, "sh", *make), status=2 * in_ci)
    assert "padded" in result.stderr
