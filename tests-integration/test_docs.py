"""Every Python block of the documentation and every example runs, alone, in an empty folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from mentions import python_blocks

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCKS = {
    f"{page.relative_to(ROOT)}:{line}": code for page in PAGES for line, code in python_blocks(page)
}
EXAMPLES = {example.name: example for example in sorted(ROOT.glob("docs/examples/*.py"))}


@pytest.fixture
def run_script(tmp_path):
    """Runs a script as a reader with no key and no saved state would."""
    folder = tmp_path / "empty"
    folder.mkdir()
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith("_API_KEY") and not name.startswith("RUNABLY_")
    }
    environment |= {"RUNABLY_HOME": str(tmp_path / "home"), "RUNABLY_OFFLINE": "1"}

    def run(script):
        return subprocess.run(
            [sys.executable, "-W", "error", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("place", BLOCKS)
def test_block(place, run_script, tmp_path):
    script = tmp_path / "block.py"
    script.write_text(BLOCKS[place], encoding="utf-8")
    done = run_script(script)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, run_script):
    done = run_script(EXAMPLES[name])
    assert done.returncode == 0, done.stderr
