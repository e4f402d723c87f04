"""Each job of docs/guide.md, on a scene whose answer is known from how it is built.

Figures differ from run to run. The tables' titles and the answer must be in the page and in the
output alike. With pytest -s the output is printed, for bringing the page up to date."""
import re
import shutil

import pytest

from harness import ROOT, compile_workload, need
from manual import GUIDE, commands_of_text
from manual_scene import reader_shell

pytestmark = pytest.mark.host

SECTIONS = dict(part.split("\n", 1) for part in GUIDE.read_text().split("\n## ")[1:])
# What a run may have or lack by chance: a busy machine's waits, and states that a table leaves out.
OPTIONAL_TITLES = {"WAITS", "RUNNABLE", "WAITING"}

MAKEFILE = """
libbase.a: arena.o bytes.o file.o hash_map.o interner.o text.o
\tar rc $@ $^
%.o: base/%.c tables.h
\tgcc -O2 -D_GNU_SOURCE -I. -c $<
tables.h: tables.pl
\tperl tables.pl > $@
"""
ROWS = """with recursive n(x) as (select 1 union all select x + 1 from n where x < 300000)
insert into t select x, hex(randomblob(8)) from n;"""


def build_that_waits_for_a_generator(shell):
    shutil.copytree(ROOT / "user" / "base", shell.directory / "base")
    shell.write("Makefile", MAKEFILE)
    shell.write(
        "tables.pl", "do { $crc = $crc * 33 % 65521 + $_ for 1 .. 1e5 } until (times)[0] > 0.8;"
    )
    return [r"\n *[\d.]+% .* perl tables\.pl\n", r"\d +perl +perl tables\.pl\n"]


def redis_with_a_client_that_lists_keys(shell):
    need("redis-server")
    shell.prepare("redis-server --save '' --enable-debug-command yes >/dev/null &")
    shell.prepare("until redis-cli debug populate 500000 2>/dev/null; do sleep 0.05; done")
    shell.prepare("redis-cli -r -1 -i 0.005 get key:1 >/dev/null &")
    shell.prepare("redis-cli -r -1 -i 0.7 keys 'session:*' >/dev/null &")
    return [r"STALL (?s:.*) redis-server +running +(\S+ ← )?keysCommand ← call"]


def load_with_and_without_an_index(shell):
    need("sqlite3")
    shell.write("load.sql", f"create table t(a, b); {ROWS}")
    shell.write("load-with-index.sql", f"create table t(a, b); create index i on t(b); {ROWS}")
    return ["^$", "^$", r"CPU time grew(?s:.*)CALLEES\n.* grew +sqlite3BtreeInsert\n"]


def deadlock_and_a_forgotten_lock(shell):
    compile_workload("deadlock", shell.directory / "bin" / "bank", "-g", "-pthread")
    shell.prepare(
        "bank & until [ $(grep -l ') S' /proc/$!/task/*/stat | wc -l) = 3 ]; do sleep 0.01; done"
    )
    shell.prepare("mount -t tmpfs none /run/lock")
    shell.prepare("(exec 9>/run/lock/deploy.lock; flock 9; touch held; exec sleep 1h) &")
    shell.prepare("until [ -e held ]; do sleep 0.01; done; flock /run/lock/deploy.lock true &")
    shell.prepare("until grep -q '(flock) S' /proc/$!/stat; do sleep 0.01; done")
    return [
        r"teller \(tid \d+\) for a mutex, held by auditor \(tid \d+\): a deadlock\n"
        r"auditor \(tid \d+\) for a mutex, held by teller \(tid \d+\): a deadlock",
        r"flock \(tid \d+\) for a lock on /run/lock/deploy\.lock, held by sleep \(pid \d+\)",
    ]


def python_with_a_slow_line_and_a_starved_thread(shell):
    shell.write("orders.py", re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1])
    shell.prepare("ln -s /usr/bin/python3 bin/python3")
    return [r"CPU +\d+% +unique ← <module> +orders\.py:8\n", r"FOR IT.*(\n.* python3){2}"]


def node_that_starts_its_pool(shell):
    need("node")
    shell.write("hash.js", "require('crypto').pbkdf2('a', 'b', 200000, 32, 'sha1', () => {});")
    return ["", r"(\n.* m?s +\d+ +\d+ +[\w-]+ +\S.*){4}"]


# Each sets its scene, and returns for each command a pattern for the answer.
JOBS = {
    "Why is this build slow?": build_that_waits_for_a_generator,
    "Why does this server stall?": redis_with_a_client_that_lists_keys,
    "Did this change make it slower?": load_with_and_without_an_index,
    "What is this hung process waiting for?": deadlock_and_a_forgotten_lock,
    "Why is this Python program slow?": python_with_a_slow_line_and_a_starved_thread,
    "Which threads does it start?": node_that_starts_its_pool,
}


def titles_in(text):
    return set(re.findall(r"(?<![\w_])[A-Z]{4,}(?![\w_])", text)) - OPTIONAL_TITLES


def commands_of_section(title):
    commands = commands_of_text(SECTIONS[title])
    return [
        command for command in commands if not command.is_synopsis and not command.traces_others
    ]


@pytest.mark.parametrize("title", JOBS)
def test_the_answer_shown_is_the_answer_given(bpfprof, title):
    with reader_shell(bpfprof) as shell:
        for command, answer in zip(commands_of_section(title), JOBS[title](shell), strict=True):
            status, given = shell.run(f"TERM=dumb; {command.text}")
            print(f"$ {command.text}\n{given}")
            assert status == 0 and re.search(answer, given)
            assert re.search(answer, command.shown)
            assert titles_in(command.shown) <= titles_in(given)


def test_the_demo_gives_what_the_readme_shows(bpfprof):
    need("sqlite3")
    given = bpfprof.wait(bpfprof.spawn(ROOT / "scripts" / "demo"), status=0).stderr
    shown = re.search(r"```\n(sqlite3 < .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert titles_in(shown) <= titles_in(given)
    for text in (shown, given):
        assert re.search(r"pipe +read ← gzip.*\n +(\S+ )?woken by sqlite3 ", text)


def test_no_other_section_has_a_command_to_run():
    assert not [title for title in SECTIONS.keys() - JOBS.keys() if commands_of_section(title)]
