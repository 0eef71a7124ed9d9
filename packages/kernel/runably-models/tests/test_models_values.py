import pickle

import pytest

from runably_models import (
    AlreadyExistsError,
    BusyError,
    CallSettled,
    LeaseLostError,
    Message,
    MessageAdded,
    ModelRef,
    NotFoundError,
    PartAdded,
    Role,
    StaleRecordError,
    SystemClock,
    ToolPart,
    ToolSuccess,
    Transcript,
    WaitNotOpenError,
    derived_id,
    sleep,
)


@pytest.mark.parametrize(
    "error",
    [
        AlreadyExistsError("it"),
        BusyError("it"),
        LeaseLostError("it"),
        NotFoundError("session", "it"),
        StaleRecordError("it"),
        WaitNotOpenError("it"),
    ],
)
def test_an_error_names_its_subject_and_crosses_processes(error):
    assert "'it'" in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_derived_ids_do_not_confuse_their_sources():
    assert derived_id("x", "a", "bc") == derived_id("x", "a", "bc") != derived_id("x", "ab", "c")


def test_a_models_own_name_keeps_its_slashes_and_case():
    assert ModelRef.parse(" Together/Org/Model ") == ModelRef("together", "Org/Model")


def test_a_message_that_was_handed_out_never_changes():
    call = ToolPart("p", "c", "do", {})
    transcript = Transcript([MessageAdded(Message("m", Role.ASSISTANT)), PartAdded(call)])
    [before] = transcript.messages
    transcript.apply(CallSettled("p", ToolSuccess("ok")))
    assert before.calls[0].result is None
    assert transcript.messages[0].calls[0].result == ToolSuccess("ok")


async def test_the_system_clock_wakes_a_sleeper():
    clock = SystemClock()
    before = clock.now()
    await sleep(clock, 0.01)
    assert clock.now() > before
