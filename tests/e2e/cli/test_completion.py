"""Presses Tab in a real bash and a real zsh, and reads the command line that results."""
import os
import pty
import re
import select
import shutil

import pytest

from harness import BUILD, PATIENCE_S, ROOT, need, workload

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
# Ctrl-T prints the line and clears it.
SETUP = {
    "bash": f"""
        source {BASH_COMPLETION}
        source {ROOT}/user/cli/completion.bash
        show() {{ printf '<<%s>>\\n' "$READLINE_LINE"; READLINE_LINE=; }}
        bind -x '"\\C-t": show'
    """,
    "zsh": """
        fpath=(functions $fpath)
        autoload -U compinit && compinit -u -D
        show() { printf '<<%s>>\\n' "$BUFFER"; BUFFER=; }
        zle -N show && bindkey -e && bindkey '^T' show
    """,
}
OPTIONS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"]}


class Shell:
    def __init__(self, bpfprof, name):
        if not os.path.exists(BASH_COMPLETION):
            pytest.skip("NOT TESTED: bash-completion is not installed; run scripts/deps test")
        home = bpfprof.directory
        (home / "functions").mkdir()
        shutil.copy(ROOT / "user" / "cli" / "completion.zsh", home / "functions" / "_bpfprof")
        (home / "setup").write_text(SETUP[name])
        self.terminal, inside = pty.openpty()
        environment = {"HOME": str(home), "TERM": "dumb", "PATH": f"{BUILD}:/usr/bin:/bin"}
        streams = {"stdin": inside, "stdout": inside, "stderr": inside}
        bpfprof.spawn("setsid", "--ctty", need(name), *OPTIONS[name], env=environment, **streams)
        os.close(inside)
        self.type("source ./setup; PS1='set''tled '\n", "settled ")

    def type(self, keys, awaited):
        os.write(self.terminal, keys.encode())
        shown = ""
        while not (match := re.search(awaited, shown)):
            assert select.select([self.terminal], [], [], PATIENCE_S)[0], shown
            shown += os.read(self.terminal, 65536).decode(errors="replace")
        return match

    def complete(self, line):
        return self.type(f"{line}\t\x14\n", r"(?s)<<(.*)>>.*settled ")[1].strip()


@pytest.fixture(params=["bash", "zsh"])
def shell(request, bpfprof):
    running = Shell(bpfprof, request.param)
    yield running
    os.close(running.terminal)


def test_commands_options_and_values(shell, directory):
    for name in ("night run.data", "count.stp", "counted.txt"):
        (directory / name).touch()
    expected = {
        "symb": "symbolize",
        "help symb": "help symbolize",
        "cou": "count.stp",
        "--cpu": "--cpu-only",
        "-F 99 --no-chi": "-F 99 --no-children",
        "report --min": "report --min-percent",
        "report --cpu": "report --cpu",
        "report --view cr": "report --view critical",
        "report --view=cr": "report --view=critical",
        "report --show threads,modu": "report --show threads,modules",
        "report --json nig": "report --json night\\ run.data",
        "report --top nig": "report --top nig",
        "export -f spee": "export -f speedscope",
        "export -fspee": "export -fspeedscope",
        "export --output=nig": "export --output=night\\ run.data",
        "-qo nig": "-qo night\\ run.data",
        "count.stp --pars": "count.stp --parse-only",
        "-e 'probe begin {}' -D MAXM": "-e 'probe begin {}' -D MAXMAPENTRIES=",
        "--cgroup /sys/fs/cgr": "--cgroup /sys/fs/cgroup/",
        "-c sha256s": "-c sha256sum",
        "-q -- sha256s": "-q -- sha256sum",
        "-- cat nig": "-- cat night\\ run.data",
    }
    completed = {line: shell.complete(f"bpfprof {line}") for line in expected}
    assert completed == {line: f"bpfprof {result}" for line, result in expected.items()}


def test_a_process_name_is_quoted_and_never_run(shell, bpfprof, directory):
    name = "zq$(touch ran)"
    bpfprof.hold(shutil.copy(workload("chain"), directory / name))
    line = shell.complete("bpfprof -n zq").replace("bpfprof -n", "printf '<%s>'")
    assert shell.type(f"{line}\n", r"<(zq.*)>")[1] == name
    assert not (directory / "ran").exists()


def test_process_ids_come_with_their_names(bpfprof):
    pid = bpfprof.hold(workload("chain")).pid
    answer = bpfprof.run("--complete", "-p", f"1,{pid}", status=0).stdout.splitlines()
    assert answer[0] == "nothing\t1," and f"{pid}\tchain" in answer
