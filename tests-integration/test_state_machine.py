"""Two runtimes on one store, under whatever can happen to them, in any order.

What is checked after every step is in `machine_invariants.py`. To search for longer:

    RUNABLY_MACHINE_EXAMPLES=10000 uv run pytest tests-integration/test_state_machine.py
"""

import logging
import os

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test
from machine_rules import Runtimes

from runably_sdk import CallStarted, MemoryStorage

EXAMPLES = int(os.environ.get("RUNABLY_MACHINE_EXAMPLES", "200"))

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3 * EXAMPLES)]


@pytest.fixture(autouse=True)
def quiet():
    """Thousands of failures are logged on purpose."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture(autouse=True)
def valid_histories():
    """The referee checks each request. The shared fixture would keep every example in memory."""


def search(**options):
    limits = settings(max_examples=EXAMPLES, stateful_step_count=25, **options)
    run_state_machine_as_test(Runtimes, settings=limits)


def test_no_order_of_events_breaks_an_invariant():
    search()


def test_a_store_that_drops_started_marks_is_caught(monkeypatch):
    append = MemoryStorage.append

    def forgetful(self, lease, entries, **changes):
        kept = [entry for entry in entries if not isinstance(entry, CallStarted)]
        return append(self, lease, kept, **changes)

    monkeypatch.setattr(MemoryStorage, "append", forgetful)
    with pytest.raises(AssertionError, match="An effect began before"):
        search(phases=[Phase.generate], report_multiple_bugs=False)
