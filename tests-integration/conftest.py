"""Checks that apply to every integration test, without being asked for."""

import asyncio

import pytest
from harness import Rig

from runably_sdk import MockLlmClient


@pytest.fixture(autouse=True)
def valid_histories(monkeypatch):
    """No scripted model was sent a history that a provider could refuse, or left streaming."""
    models = []
    construct = MockLlmClient.__init__

    def track(self, **options):
        construct(self, **options)
        models.append(self)

    monkeypatch.setattr(MockLlmClient, "__init__", track)
    yield
    for model in models:
        model.verify_protocol_invariants()
        assert model.open_streams == 0


@pytest.fixture
def driver():
    """A file that gives this the params "local" and "staged" has its tests run on both."""
    return "local"


@pytest.fixture
async def rig(driver):
    """Makes `Rig`s. Afterwards their events must have been well formed, and no task may be left."""
    rigs = []

    def make(*turns, **options):
        rigs.append(Rig(*turns, driver=driver, **options))
        return rigs[-1]

    yield make
    for made in rigs:
        await made.sdk.close()
        made.check_events()
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == {asyncio.current_task()}
