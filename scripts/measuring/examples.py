"""How much of SystemTap's own examples the script compiler takes."""
import subprocess

from .common import ROOT


def examples() -> None:
    for options in (["--parse"], []):
        output = subprocess.check_output([ROOT / "scripts" / "stap-examples", *options], text=True)
        print(output.splitlines()[-1], flush=True)


SECTIONS = {"examples": examples}
