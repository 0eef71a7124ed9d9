"""The HTTP host outlasts real kills, and can be measured."""

import subprocess
import sys
from pathlib import Path

import pytest
from local_postgres import find_programs
from web_rig.browser import VARIABLE, find_clients

RIG = Path(__file__).parent.parent / "web_rig"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture
def rig(require):
    require(sys.platform == "linux", "needs Linux")

    def run(*arguments):
        done = subprocess.run([sys.executable, RIG, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_clients_see_what_is_stored_and_cheat_in_vain_while_workers_are_killed(rig, require):
    require(find_clients() and find_programs(), f"needs PostgreSQL and {VARIABLE}")
    report = rig("kills", "--kills=3")
    assert "3 kills" in report
    assert " 0 refunds" not in report


def test_the_measurement_counts_the_streams_that_stayed_open(rig):
    assert "\n| 20 | " in rig("streams", "--streams=20", "--pause=0.5", "--seconds=0.6")
