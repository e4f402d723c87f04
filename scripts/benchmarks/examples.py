"""How much of SystemTap's own examples the script compiler takes."""
import subprocess

from .common import ROOT
from .table import Bench


def examples(_: Bench) -> None:
    choices: list[list[str]] = [["--parse"], []]
    for options in choices:
        output = subprocess.check_output([ROOT / "scripts" / "stap-examples", *options], text=True)
        print(output.splitlines()[-1], flush=True)


SECTIONS = {"examples": examples}
