"""Every client, installed outside the checkout, against the real server. See README.md."""

import asyncio
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from clients_support import (
    BIN,
    LANGUAGES,
    TOKEN,
    RemoteStage,
    Stage,
    build,
    call,
    install,
    kinds,
    serving_rpc,
)

from runably_sdk import RunablySDK, SqliteStorage

# The first test of each language waits for its build.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

HOLD = [call("hold")]


@pytest.fixture(scope="session", params=LANGUAGES)
def programs(request, tmp_path_factory, require):
    return install(request.param, tmp_path_factory.mktemp(request.param), require)


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving_rpc(home) as (_, url):
        yield url, home


@pytest.fixture
def stage(request, programs, tmp_path):
    if getattr(request, "param", "stdio") == "stdio":
        return Stage(programs["scenarios"], tmp_path)
    url, home = request.getfixturevalue("running_server")
    asyncio.run(forget_conversations(home))
    return RemoteStage(programs["scenarios"], tmp_path, url, home / "script.json")


async def forget_conversations(home):
    builder = RunablySDK.builder().with_home(home).with_storage(SqliteStorage(home / "runably.db"))
    async with builder.build() as sdk:
        for session in await sdk.list_sessions():
            await sdk.delete_session(session)


on_both = pytest.mark.parametrize("stage", ["stdio", "rpc"], indirect=True)
on_rpc = pytest.mark.parametrize("stage", ["rpc"], indirect=True)


def run_with_runably_on_path(command, folder):
    return build(*command, cwd=folder, env={"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"})


def test_the_readme_example_runs(programs, tmp_path):
    assert "Take a coat." in run_with_runably_on_path(programs["example"], tmp_path)


def test_the_packages_own_tests_pass(programs, tmp_path):
    run_with_runably_on_path(programs["tests"], tmp_path)


@on_both
def test_text_streams_whatever_its_characters(stage):
    # Some line readers split at the middle three. The last is longer than any one read of a pipe.
    pieces = ["Blåbær ", "日本語 😀", "\u2028", "\u0085", "\r", '"\\', "é😀" * 100_000]
    printed = stage.play("chat", stage.server(pieces))
    assert "".join(printed["delta"]) == "".join(pieces)
    assert (printed["exit"], printed["text"]) == (["completed"], ["".join(pieces)])


@on_both
def test_a_text_stream_does_not_end_quietly_without_an_answer(stage):
    printed = stage.play("read", stage.server(["Well", call("refund", order="A-17")]))
    assert (printed["piece"], kinds(printed)) == (["Well"], ["run_incomplete"])


@on_both
def test_a_text_stream_keeps_replies_and_withdrawn_text_apart(stage):
    garbled = [
        "A co",
        {"type": "error", "error": {"kind": "bad_generation", "message": "Garbled."}},
    ]
    server = stage.server(["Wait.", call("weather", city="Bodø")], garbled, "A coat.")
    mark = "[The unfinished text above is withdrawn.]"
    assert "".join(stage.play("read", server)["piece"]) == f"Wait.  A co  {mark}  A coat."


def test_a_text_stream_does_not_end_quietly_with_a_gap(stage):
    assert kinds(stage.play("read", stage.fake("lags"))) == ["overloaded"]


@on_both
def test_a_tool_runs_in_the_client(stage):
    printed = stage.play("chat", stage.server([call("weather", city="Tromsø")], "A coat."))
    assert printed == {
        "progress": ["Looking"],
        "tool": ["weather success Snow in Tromsø"],
        "delta": ["A coat."],
        "exit": ["completed"],
        "text": ["A coat."],
    }


@on_both
def test_a_tool_that_throws_fails_its_call_alone(stage):
    printed = stage.play("chat", stage.server([call("fail")], "Sorry."))
    [ended] = printed["tool"]
    assert ended.startswith("fail error ")
    assert "The printer is on fire" in ended
    assert printed["text"] == ["Sorry."]


@on_both
def test_an_error_that_cannot_be_read_fails_its_call_alone(stage):
    printed = stage.play("chat", stage.server([call("mumble")], "Sorry."))
    assert printed["tool"][0].startswith("mumble error ")
    assert printed["text"] == ["Sorry."]


@on_both
def test_a_result_cut_inside_a_character_arrives(stage):
    printed = stage.play("chat", stage.server([call("cut")], "Done."))
    assert printed["tool"][0].startswith("cut success a")
    assert printed["text"] == ["Done."]


@on_both
def test_a_result_of_10_mb_arrives_whole(stage):
    line = "Blåbærsyltetøy er godt."
    times = 10_000_000 // len(line.encode())
    printed = stage.play("chat", stage.server([call("repeat", text=line, times=times)], "Done."))
    set_aside = Path(re.search(r"/\S+\.txt", printed["tool"][0])[0])
    is_whole = set_aside.read_text("utf-8").replace("\n", "") == line * times  # Too long to diff.
    assert is_whole
    assert printed["text"] == ["Done."]


@on_both
def test_a_result_above_the_limit_fails_its_call_alone(stage):
    huge = call("repeat", text="0123456789", times=7_000_000)
    printed = stage.play("chat", stage.server([huge], "Sorry."))
    assert printed["tool"][0].startswith("repeat error ")
    assert "ran to its end" in printed["tool"][0]
    assert printed["text"] == ["Sorry."]


def test_a_request_above_the_limit_is_not_sent(stage):
    assert kinds(stage.play("chat", stage.fake("small_limit"))) == ["too_large"]


@on_both
def test_an_approval_is_answered_after_a_restart(stage):
    server = stage.server([call("refund", order="A-17")], "Refunded it.")
    asked = stage.play("chat", server)
    assert (asked["exit"], asked["wait"]) == (["waiting_for_input"], ["refund"])
    assert kinds(asked) == ["run_incomplete"]
    assert "refunded" not in asked

    answered = stage.play("answer", server)
    assert (answered["refunded"], answered["text"]) == (["A-17"], ["Refunded it."])


@on_both
def test_the_client_decides_on_permissions(stage):
    printed = stage.play("guard", stage.server([call("refund", order="A-17")], "I may not."))
    assert printed["tool"][0].startswith("refund aborted ")
    assert "No refund today" in printed["tool"][0]
    assert "refunded" not in printed


@on_both
def test_a_question_a_compaction_and_a_workflow(stage):
    asking = {"last_user_contains": "Go", "turn_index": 0}
    rules = [
        {"when": asking, "reply": [call("ask_user", question="Why?")]},
        {"when": {}, "reply": "Done."},
    ]
    printed = stage.play("tour", stage.server(rules=rules))
    assert "Because of Why?" in printed["tool"][0]
    assert (printed["compacted"], printed["workflow"]) == (["main"], ["completed"])
    assert printed["delta"] == ["Done."] * 3


@on_both
def test_an_interrupt_ends_the_run_and_cancels_its_tool(stage):
    printed = stage.play("interrupt", stage.server(HOLD))
    assert (printed["exit"], printed["hold"]) == (["interrupted"], ["cancelled"])
    assert kinds(printed) == ["run_incomplete"]


@on_both
def test_the_languages_own_cancellation_stops_the_run(stage):
    printed = stage.play("cancel", stage.server(HOLD))
    assert (printed["cancelled"], printed["hold"]) == ([""], ["cancelled"])


def test_a_cancelled_call_gives_up_on_a_silent_server_and_ignores_its_late_response(stage):
    assert stage.play("impatient", stage.fake("late")) == {"cancelled": [""], "session": ["s"]}


@on_both
def test_leaving_the_events_early_stops_the_run(stage):
    assert stage.play("leave", stage.server(HOLD)) == {"hold": ["cancelled"], "left": [""]}


@on_both
def test_steering_reaches_the_model(stage):
    brief = {"when": {"last_user_contains": "Be brief"}, "reply": "Short."}
    printed = stage.play("steer", stage.server(HOLD, "Long.", rules=[brief]))
    assert (printed["tool"], printed["text"]) == (["hold success Released"], ["Short."])


@on_both
def test_a_slow_tool_stalls_nothing(stage):
    other = {"last_user_contains": "Meanwhile"}
    rules = [
        {"when": other | {"turn_index": 0}, "reply": [call("weather", city="Oslo")]},
        {"when": other, "reply": "First."},
    ]
    printed = stage.play("slow", stage.server(HOLD, "Second.", rules=rules))
    assert printed["text"] == ["First.", "Second."]
    assert printed["tool"] == ["weather success Snow in Oslo", "hold success Released"]


@on_both
def test_50_conversations_run_at_once(stage):
    rules = [
        {"when": {"last_user_contains": f"Customer {n}.", "turn_index": 1}, "reply": ["No", f"{n}"]}
        for n in range(50)
    ]
    printed = stage.play("many", stage.server([call("meet")], rules=rules))
    assert sorted(printed["reply"]) == sorted(f"{n} No{n}" for n in range(50))


@on_both
def test_errors_have_kinds_and_leave_the_client_usable(stage):
    printed = stage.play("errors", stage.server(HOLD, "Done."))
    assert kinds(printed) == ["busy", "not_found", "invalid_input"]
    assert "nowhere" in printed["error"][1]
    assert printed["text"] == ["Done."]


def test_a_killed_server_fails_every_call_with_its_last_words(stage):
    # More than a pipe holds is written first, and a child keeps the pipes open after the kill.
    before = "yes chatter | head -n 100000 >&2; echo Last words. >&2; sleep 900 &"
    server = stage.server(HOLD, before=before)
    printed = stage.play(
        "killed", server, at_pause=lambda: os.kill(stage.server_pid, signal.SIGKILL)
    )
    assert kinds(printed) == ["server_failed"] * 3
    assert all("Last words." in error and len(error) < 20_000 for error in printed["error"])
    assert printed["hold"] == ["cancelled"]


@pytest.mark.parametrize("behaviour", ["dies_mid_line", "dies_mid_result", "closes_output"])
def test_a_server_that_breaks_off_is_reported_as_dead(stage, behaviour):
    [error] = stage.play("chat", stage.fake(behaviour))["error"]
    assert error.startswith("server_failed ")
    assert "37" in error
    assert "Out of memory." in error


def test_a_server_that_cannot_start_says_why(stage):
    [error] = stage.play("chat", [BIN / "runably", "serve", "--no-such-option"])["error"]
    assert error.startswith("server_failed ")
    assert "--no-such-option" in error


def test_a_program_that_is_no_server_is_named_as_such(stage):
    [error] = stage.play("chat", stage.server(before="echo Welcome aboard"))["error"]
    assert error.startswith("server_failed ")
    assert "Welcome aboard" in error


def test_a_refused_notification_fails_no_call(stage):
    assert stage.play("chat", stage.fake("refuses_notification"))["text"] == ["Done."]


def test_a_missing_server_says_what_to_install(stage):
    [error] = stage.play("chat", ["no-such-runably", "serve"])["error"]
    assert error.startswith("server_missing ")
    assert "no-such-runably" in error
    assert "runably-cli" in error


@pytest.mark.parametrize("entry", ["", "."])
def test_a_program_in_the_current_folder_is_not_taken_for_one_on_path(stage, monkeypatch, entry):
    (stage.folder / "planted").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", f"{entry}{os.pathsep}{os.environ['PATH']}")
    assert kinds(stage.play("chat", ["planted"])) == ["server_missing"]
    assert kinds(stage.play("chat", ["./planted"])) == ["server_failed"]


@pytest.mark.parametrize("behaviour", ["refuses_version", "other_version"])
def test_another_protocol_version_is_refused(stage, behaviour):
    [error] = stage.play("chat", stage.fake(behaviour))["error"]
    assert error.startswith("unsupported_version ")
    assert "99" in error


def test_unknown_events_fields_and_methods_are_tolerated(stage):
    assert stage.play("chat", stage.fake("newer")) == {
        "delta": ["7 got -32601"],
        "exit": ["completed"],
        "text": ["Done."],
    }


def test_an_unknown_exit_is_no_answer(stage):
    printed = stage.play("chat", stage.fake("newer_exit"))
    assert (printed["exit"], kinds(printed)) == (["bored"], ["run_incomplete"])


def test_an_unknown_kind_of_error_keeps_its_name(stage):
    assert stage.play("chat", stage.fake("newer_error")) == {"error": ["overheated Too hot."]}


def test_closing_stops_the_server_and_its_runs(stage):
    printed = stage.play("close", stage.server(HOLD), at_pause=stage.server_is_running)
    assert (printed["pause"], printed["hold"]) == ([False], ["cancelled"])
    assert "closed" in kinds(printed)
    assert "text" not in printed


def test_closing_kills_a_server_that_will_not_stop(stage):
    printed = stage.play("stubborn", stage.fake("stubborn"), at_pause=stage.server_is_running)
    assert printed == {"pause": [False]}


def test_unread_deltas_are_merged_and_none_is_lost(stage):
    printed = stage.play("tardy", stage.fake("floods_with_deltas"))
    assert "".join(printed["piece"]) == "".join(f"{n}," for n in range(10_000))
    assert (len(printed["piece"]) <= 4096, "error" in printed) == (True, False)


def test_unread_events_past_the_cap_are_dropped_and_the_reader_is_told(stage):
    assert kinds(stage.play("tardy", stage.fake("floods"))) == ["overloaded"]


@on_rpc
def test_a_wrong_token_is_refused_and_not_shown(stage):
    [error] = stage.play("chat", [stage.url, "mistyped"])["error"]
    assert error.startswith("server_missing ")
    assert (stage.url in error, "token" in error, "mistyped" in error) == (True, True, False)


@on_rpc
def test_closing_a_connection_fails_its_calls(stage):
    printed = stage.play("close", stage.server(HOLD), at_pause=lambda: None)
    assert (printed["hold"], "closed" in kinds(printed)) == (["cancelled"], True)


def test_a_server_that_dies_behind_its_url_fails_every_call(stage):
    with serving_rpc(stage.folder) as (server, url):
        stage.server(HOLD)
        printed = stage.play("killed", [url, TOKEN], at_pause=server.kill)
    assert (kinds(printed), printed["hold"]) == (["server_failed"] * 3, ["cancelled"])
