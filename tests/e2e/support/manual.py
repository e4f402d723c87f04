"""Reads the manual: the commands that its pages show, and the links between them."""
import collections
import re

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its jobs need scenes of their own; see test_guide.py.
GUIDE = ROOT / "docs" / "guide.md"

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")
# Outside a block of the language sh, this is what tells a command from other text.
COMMAND = re.compile(r"([A-Z_]+=\S* )*((sudo|make|bpfprof|build/bpfprof) |scripts/|\.ci/run)")
PLACEHOLDER = re.compile(r"\[[A-Za-z-]|(?<![\w$=/.-])[A-Z]{2,}\b(?!=)|\.\.\.")
# A command's name, or a name and one option without its value, as in "under `bpfprof -c`".
MENTION = re.compile(
    r"(sudo )?bpfprof (-\w|top|annotate|diff|export|replay|run|symbolize)( --?[\w-]+)?"
)


class Command(collections.namedtuple("Command", "text shown script")):
    """`shown` is the output that the page gives, and `script` the last block before it."""

    @property
    def is_synopsis(self):
        unquoted = re.sub(r"'[^']*[^A-Z'][^']*'", "", self.text)
        return bool(PLACEHOLDER.search(unquoted) or MENTION.fullmatch(self.text))

    @property
    def traces_others(self):
        """Whether it would see more than the processes that the test starts."""
        if not re.search(r"\bbpfprof ", self.text) or re.search(r" (-[lL]|--check)\b", self.text):
            return False
        source = self.script if ".stp" in self.text else self.text
        points = re.findall(r"\bprobe +([a-z_]+(?:\.profile)?)", source)
        has_target = re.search(r" -[cxpn] ", self.text)
        harmless = {"begin", "end", "oneshot", "timer", *(["process"] if has_target else [])}
        return bool(re.search(r" (-a|--all|--cgroup)( |$)", self.text) or set(points) - harmless)


def without_comment(line):
    return re.sub(r"(^|\s+)#( .*)?$", "", line).strip()


def commands_of_block(language, body):
    """Yields each command with the output shown for it."""
    body = re.sub(r"\\\n *", "", body)
    if re.search(r"^\$ ", body, re.MULTILINE):
        for part in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
            text, _, shown = part.partition("\n")
            yield without_comment(text), shown
        return
    for text in map(without_comment, body.splitlines()):
        if text and (language in ("sh", "bash", "shell") or not language and COMMAND.match(text)):
            yield text, ""


def commands_of_text(text):
    commands, script = [], ""
    parts = FENCE.split(text) + ["", ""]
    for prose, language, body in zip(parts[::3], parts[1::3], parts[2::3]):
        spans = [" ".join(span.split()).replace("\\|", "|") for span in SPAN.findall(prose)]
        commands += [Command(span, "", script) for span in spans if COMMAND.match(span)]
        in_block = [Command(*found, script) for found in commands_of_block(language, body)]
        commands += in_block
        script = script if in_block else body
    return commands


def commands_of(page):
    return commands_of_text(page.read_text())


def links_of(page):
    """Those to other files or to headings, as a path and an anchor."""
    prose = SPAN.sub("", FENCE.sub("", page.read_text()))
    for target in re.findall(r"\]\(([^)\s]+)\)", prose):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
