"""The commands that the README and the pages in docs show run as written, and links lead somewhere.

manual_scene.py has what the commands take for granted, and manual_not_run.py lists the rest."""
import re
import shlex

import pytest

from harness import BUILD, IN_GUEST, ROOT, output_of
from manual import GUIDE, PAGES, anchors_of, commands_of, commands_of_text, links_of
from manual_not_run import NOT_RUN
from manual_scene import reader_shell, set_scene

KILLED_BY_CTRL_C = 130


def is_listed(command):
    return any(re.fullmatch(pattern, command.text) for pattern in NOT_RUN)


def describes_bpfprof(command):
    return command.is_synopsis and re.match(r"(sudo )?bpfprof ", command.text)


def commands_to_run(page):
    return [c for c in commands_of(page) if not is_listed(c) and not describes_bpfprof(c)]


def all_commands():
    return [command for page in PAGES for command in commands_of(page)]


def waits_for_ctrl_c(command):
    is_endless = re.search(r"bpfprof (top|replay) |bpfprof .*-[pn] ", command.text)
    return bool(is_endless) and not re.search(r" -[dT] ", command.text)


def check_outcome(command, status, text):
    """A page shows a failure by its message, which must then be the one given."""
    if re.match(r"bpfprof: (?!warning)", command.shown) and status:
        assert text.strip() == command.shown.strip(), command.text
    else:
        expected = KILLED_BY_CTRL_C if "bpfprof replay" in command.text else 0
        assert status == expected, f"{command.text}\n{text}"


@pytest.mark.host
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != GUIDE and commands_to_run(page)],
    ids=lambda p: p.name,
)
def test_the_commands_of_a_page_run_as_written(bpfprof, page):
    commands = [command for command in commands_to_run(page) if not command.traces_others]
    with reader_shell(bpfprof) as shell:
        set_scene(shell, commands)
        for command in commands:
            check_outcome(command, *shell.run(command.text, interrupt=waits_for_ctrl_c(command)))


@pytest.mark.guest
def test_the_commands_that_trace_the_whole_machine_run_in_a_guest(bpfprof, directory):
    assert IN_GUEST
    (directory / "docs").symlink_to(ROOT / "docs")
    for command in [c for page in PAGES for c in commands_to_run(page) if c.traces_others]:
        for name in re.findall(r"(?<= )[\w-]+\.stp", command.text):
            (directory / name).write_text(command.script)
        result = bpfprof.wait(bpfprof.spawn("sh", "-c", command.text.replace("sudo ", "")))
        check_outcome(command, result.returncode, result.stdout + result.stderr)


@pytest.mark.host
@pytest.mark.unprivileged
def test_a_synopsis_has_only_options_that_exist():
    for command in filter(describes_bpfprof, all_commands()):
        words = [word.strip("[]") for word in shlex.split(command.text.removeprefix("sudo "))]
        name = words[1] if re.fullmatch("[a-z]+", words[1]) else None
        known = "".join(
            output_of(BUILD / "bpfprof", each, "--help")
            for each in ([name] if name else ["record", "run"])
        )
        for option in [word for word in words if re.fullmatch(r"--?[a-zA-Z][\w-]*", word)]:
            assert option == "--help" or re.search(rf" {option}\b", known), command.text


@pytest.mark.host
@pytest.mark.unprivileged
def test_what_is_not_run_is_still_shown_and_still_exists():
    texts = [command.text for command in all_commands() if is_listed(command)]
    makefiles = [ROOT / "Makefile", *ROOT.glob("[!b]*/**/*.mk")]
    rules = "".join(path.read_text() for path in makefiles)
    for pattern in NOT_RUN:
        assert any(re.fullmatch(pattern, text) for text in texts), f"no page shows {pattern}"
    for text in texts:
        for script in re.findall(r"(?:scripts|\.ci)/[\w-]+", text):
            assert (ROOT / script).exists(), text
        for target in re.findall(r"\bmake ([a-z][\w-]*)(?: |$)", text):
            assert re.search(rf"^([\w -]* )?{target}( [\w -]*)?:", rules, re.MULTILINE), text


@pytest.mark.host
@pytest.mark.unprivileged
def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    for page in PAGES:
        for path, anchor in links_of(page):
            assert path.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(path), f"{page.name}: {path.name}#{anchor}"
    assert set(PAGES[1:]) <= {path for path, _ in links_of(PAGES[0])}


@pytest.mark.host
@pytest.mark.unprivileged
def test_commands_are_found_in_each_form_and_told_apart():
    found = commands_of_text(
        "Run `bpfprof -a -d 1`, `bpfprof -p PID` or `--top 3`.\n"
        "```sh\nX=1 frobnicate \\\n  --now  # why\n```\n"
        "```\nprobe syscall.read { }\n```\n"
        "```\n$ bpfprof reads.stp -c ls\nout\n$ bpfprof -e 'probe process.end { }' -c ls\n```\n"
    )
    assert [(c.text, c.shown, c.is_synopsis, c.traces_others) for c in found] == [
        ("bpfprof -a -d 1", "", False, True),
        ("bpfprof -p PID", "", True, False),
        ("X=1 frobnicate --now", "", False, False),
        ("bpfprof reads.stp -c ls", "out\n", False, True),
        ("bpfprof -e 'probe process.end { }' -c ls", "", False, False),
    ]
