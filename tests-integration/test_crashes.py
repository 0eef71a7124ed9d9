"""Real processes on SQLite, killed and raced by `tools/torture` at a fraction of its full size."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TORTURE = Path(__file__).parent.parent / "tools" / "torture"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FORGETS_STARTED_MARKS = """
from runably_sdk import CallStarted, SqliteStorage

append = SqliteStorage.append

def forgetful(self, lease, entries, **changes):
    return append(self, lease, [e for e in entries if type(e) is not CallStarted], **changes)

SqliteStorage.append = forgetful
"""
FORGETS_CLAIMS = """
from runably_sdk import SqliteStorage

async def forgetful(self, writes):
    pass

SqliteStorage.append_all = forgetful
"""
FORGETS_RULES = """
from runably_sdk import SqliteStorage

put = SqliteStorage.put_record

async def forgetful(self, namespace, *rest, **options):
    return 1 if namespace == "permission-grants" else await put(self, namespace, *rest, **options)

SqliteStorage.put_record = forgetful
"""
FORGETS_RUN_IDS = """
from runably_sdk import RunablySDK

run_workflow = RunablySDK.run_workflow

def forgetful(self, *arguments, run_id):
    return run_workflow(self, *arguments)

RunablySDK.run_workflow = forgetful
"""


@pytest.fixture
def torture(tmp_path):
    """Runs the command, after some code that breaks the product if that is given."""

    def run(*arguments, sabotage=None):
        broken = f"{sabotage}\nimport runpy\nrunpy.run_path({str(TORTURE)!r}, run_name='__main__')"
        return subprocess.run(
            [sys.executable, *(["-c", broken] if sabotage else [TORTURE]), *arguments],
            env={**os.environ, "TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )

    return run


def test_no_kill_breaks_a_conversation_or_repeats_an_effect(torture, tmp_path):
    done = torture("kill", "--kills", "50")

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("50 kills")
    rows = re.findall(r"(?m)^(\D+?) +(\d+) +(\d+)$", done.stdout)
    kills = {phase: int(at) + int(after) for phase, at, after in rows}
    assert sum(kills.values()) == 50
    assert len(kills) == 12
    assert all(kills.values()), kills
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("scenario", ["tree", "workflow"])
def test_no_kill_strands_a_parent_orphans_a_child_or_repeats_a_step(torture, scenario):
    done = torture("kill", "--scenario", scenario, "--kills", "12")

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("12 kills")


def test_no_kill_leaves_a_reconciled_payment_unknown_doubled_or_lost(torture):
    done = torture("kill", "--scenario", "payments", "--kills", "24")

    assert (done.returncode, done.stderr) == (0, "")
    assert not re.search(r"(?m)^an effect with no result +0$", done.stdout)


def test_no_kill_of_a_script_repeats_an_effect_or_a_request(torture):
    done = torture("kill", "--scenario", "script", "--kills", "12")

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("12 kills")


def test_no_kill_loses_a_handoff_a_result_or_a_timer_or_leaks_past_a_guardrail(torture):
    done = torture("kill", "--scenario", "desk", "--kills", "12")

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("12 kills")


def test_each_sleeper_wakes_once_while_workers_are_killed(torture):
    done = torture("sleep", "--conversations", "100")

    assert (done.returncode, done.stderr) == (0, "")
    assert re.match("100 sleepers each woke once and had one effect, over [1-9]", done.stdout)


def test_a_workflow_that_pays_for_a_step_again_is_caught(torture):
    done = torture("kill", "--scenario", "workflow", "--kills", "1", sabotage=FORGETS_RUN_IDS)

    assert done.returncode == 1
    assert "was paid for again" in done.stderr


def test_one_of_eight_processes_wins_each_race_to_answer(torture):
    done = torture("race", "--rounds", "10")

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("10 races of 8 processes")
    assert "70 losers got WaitNotOpenError" in done.stdout


@pytest.mark.parametrize(
    ("command", "sabotage", "complaint"),
    [
        ("kill", FORGETS_STARTED_MARKS, "missing from the record|happened 2 times"),
        ("kill", FORGETS_CLAIMS, "is not stored exactly once"),
        ("race", FORGETS_RULES, "The winner did"),
    ],
    ids=["marks", "claims", "rules"],
)
def test_a_forgetful_store_is_caught_and_kept(torture, tmp_path, command, sabotage, complaint):
    done = torture(command, sabotage=sabotage)

    assert done.returncode == 1
    assert re.search(complaint, done.stderr), done.stderr
    assert any(tmp_path.glob("*/*.db"))


def test_a_count_of_zero_is_refused_since_it_would_prove_nothing(torture):
    done = torture("kill", "--kills", "0")

    assert done.returncode == 2
    assert "must be at least 1" in done.stderr
