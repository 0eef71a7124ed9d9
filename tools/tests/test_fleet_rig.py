"""The fleet survives real faults, and can be measured."""

import subprocess
import sys
from pathlib import Path

import pytest
from fleet.local_temporal import find_temporal
from local_postgres import find_programs

RIG = Path(__file__).parent.parent / "fleet"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def fleet(require):
    require(sys.platform == "linux", "needs Linux")
    require(find_temporal() and find_programs(), "needs the servers of Temporal and PostgreSQL")

    def run(*arguments):
        command = [sys.executable, RIG, *arguments, "--timeout=800"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_fifty_conversations_outlast_kills_a_freeze_and_a_restart(fleet):
    report = fleet("chaos", "--conversations=50", "--kills=2")
    assert report.count("SIGKILL") == 2
    for finding in "PostgreSQL crashed", "wrote nothing", "50 conversations finished", "none twice":
        assert finding in report


def test_the_measurement_has_a_row_for_each_size(fleet):
    rows = [line.split(" | ") for line in fleet("measure", "--turns=20").splitlines()[2:6]]
    assert [row[:2] for row in rows] == [["| 1", "2"], ["| 1", "20"], ["| 2", "2"], ["| 2", "20"]]
    assert all(float(row[3]) >= 1 for row in rows), "Every turn commits something."
