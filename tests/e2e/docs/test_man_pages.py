"""The man pages, as man shows them."""
import re
import subprocess

import pytest

from harness import BUILD, ROOT, need

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

PAGES = sorted(path.stem for path in (ROOT / "docs" / "man").glob("*.scd"))


def shown(page):
    result = subprocess.run(
        [need("man"), "--warnings", "--local-file", BUILD / "man" / page],
        env={"MANWIDTH": "2000", "LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert not result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_no_markup_left_and_refers_only_to_pages_that_exist(page):
    text = shown(page)
    assert not re.search(r"\]\(\S+\)|\|---|```|^ *; (from|all of|commands)", text, re.M)
    named = {f"{name}.{number}" for name, number in re.findall(r"(\w*bpfprof[\w-]*)\((\d)\)", text)}
    assert page in named and named <= set(PAGES)


def test_every_command_and_option_is_in_its_place(bpfprof):
    def choices(*words):
        lines = bpfprof.run("--complete", *words, status=0).stdout.splitlines()[1:]
        return dict(line.split("\t") for line in lines)

    parts = re.split(r"^   bpfprof (\w+) .*", shown("bpfprof.1"), flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert list(sections) == list(choices("")) and {"record", "run"} < set(sections)
    for command, section in sections.items():
        text = section + "".join(
            sections[other] for other in re.findall(r"as for (\w+)\.", section)
        )
        for option, meaning in choices(command, "-").items():
            entry = rf" {option}(?![\w-]).*\n +{re.escape(meaning)}\n"
            assert option == "--help" or re.search(entry, text), (command, option)


@pytest.mark.parametrize(
    "page, source",
    [("bpfprof-functions.7", "script-library.md"), ("bpfprof-script.7", "script-language.md")],
)
def test_code_reaches_a_page_letter_for_letter(page, source):
    markdown = (ROOT / "docs" / source).read_text()
    prose = re.sub(r"```.*?```", "", markdown, flags=re.S).replace("\\|", "|")
    spans = {" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)}
    text = shown(page)
    assert len(spans) > 100 and not {span for span in spans if span not in text}


def test_the_librarys_page_declares_every_function():
    names = re.findall(r"\t(bpfprof_\w+);", (ROOT / "user" / "lib" / "bpfprof.map").read_text())
    text = shown("libbpfprof.3")
    assert names and all(re.search(rf"^ +\w.* {name}(\(.*[,;]|;)$", text, re.M) for name in names)
