"""A short run of each fuzz target, the same each time. scripts/fuzz makes the long ones."""
import subprocess

import pytest

from harness import BUILD, PATIENCE_S, ROOT

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

TARGETS = sorted(path.stem for path in (ROOT / "tests" / "fuzz").glob("*.py"))


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_holds_against_changed_seeds(name, directory):
    if not (BUILD / "sanitized" / "tests" / "fuzz" / name).exists():
        pytest.skip("NOT TESTED: the fuzz targets are not built; run make sanitized")
    command = [ROOT / "scripts" / "fuzz", "--quick", "--directory", directory, name]
    subprocess.run(command, check=True, timeout=PATIENCE_S)
