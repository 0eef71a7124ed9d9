"""The slash commands."""

import re

from cli_screen import CTRL_C, Screen, said, session
from cli_server import call, edit
from cli_support import cli as cli
from test_cli_toolsets import RING, SERVER, describe


def test_help_completion_and_mistakes(cli):
    cli.server.reply("It is.")
    screen = session(cli)
    screen.say("/HELP", then="Alt-Enter")
    assert "/model [PROVIDER/MODEL] [URL]  list the models, or change to one" in screen.text
    screen.type("/mod")
    screen.expect("» /mod\n /model  list the models, or change to one\n /mode ")
    screen.type("e read")
    screen.expect("» /mode read\n read-only  deny writes and commands\n")
    screen.type("\t")
    screen.expect("» /mode read-only\n")
    screen.type(CTRL_C + "/fork ")
    screen.expect("» /fork\n  default mode")
    screen.type(CTRL_C)
    screen.say("/fork now", then="That is too much. Write: /fork")
    screen.say("/fork", then="The conversation has not begun.")
    screen.say("/tmp is full", then="There is no command /tmp.")
    screen.say(" /tmp is full", then="It is.")
    screen.say("/resume", then="nothing to carry on")
    assert (screen.leave("/exit\r"), said(cli)) == (0, [" /tmp is full"])


def test_a_message_behind_a_command_that_failed_is_not_sent(cli):
    screen = session(cli, "--mode", "bypass")
    screen.type("/mode readonly\rClean up.\r")
    screen.expect("There is no mode 'readonly'")
    screen.expect("\n» Clean up.\n  bypass mode")
    assert cli.server.requests == []


def test_mode_and_agent_hold_for_the_next_run_and_are_remembered(cli):
    cli.write(
        ".runably/agents/poet.md",
        f"---\ndescription: Rhymes.\nmodel: test/{cli.folder}/scenario.json\n---\nRhyme.",
    )
    cli.scenario(default="A verse.")
    cli.settings(f'model = "openai-compatible/tiny"\nbase_url = "{cli.server.url}"')
    assert cli("trust").status == 0
    cli.server.reply(edit()).reply("I may not.")
    screen = Screen(cli, "-c", "c")
    screen.say("/mode", then="• default  ")
    screen.say("/mode Read-Only", then="read-only mode · code · openai-compatible/tiny")
    screen.say("Go.", then="I may not.")
    screen.say("/agent", then="Rhymes.")
    screen.say("/agent nobody", then="There is no agent 'nobody'")
    screen.say("/agent poet", then="read-only mode · poet · test/")
    screen.say("Go.", then="A verse.")
    assert (screen.leave(), cli.readme.read_text()) == (0, "Helo\n")
    assert "read-only mode · poet · test/" in Screen(cli, "-c", "c").footer


def test_a_base_url_does_not_follow_the_model_to_another_provider(cli):
    price = {"cost": {"input": 10, "output": 100}, "limit": {"context": 99999, "output": 999}}
    models = {f"z{number}": {"name": "Another", **price} for number in range(30)}
    cli.with_catalog({"groq": {"models": {"priced": {"name": "Priced", **price}, **models}}})
    cli.env["GROQ_API_KEY"] = "made-up"
    assert cli("models").status == 0
    cli.server.reply("One.")
    screen = Screen(cli, "-m", "groq/first", "--base-url", cli.server.url)
    screen.say("/model", then="groq/z1 ")
    screen.type("/model pri")
    screen.expect("» /model pri\n groq/priced  Priced")
    screen.say("\t", then=f"The model is groq/priced, at {cli.server.url}.")
    screen.say("Go.", then="100 in · 10 out · $0.0020")
    assert cli.server.requests[0]["model"] == "priced"
    screen.say("/model")
    screen.expect("There are 6 more.", times=2)
    assert "• groq/priced  Priced" in screen.text
    screen.say("/model openai/other", then="The model is openai/other.\n")


def test_undo_goes_back_one_prompt_each_time(cli):
    cli.settings('[[hooks]]\non = "edit"\nmatch = "new"\nrun = "echo formatted >>new"')
    cli.server.reply(edit()).reply("One.").reply(call("write", path="new", content="x"))
    cli.server.reply("Two.").reply("Three.").reply("Four.")
    screen = session(cli, "--mode", "accept-edits")
    for answer in ("One.", "Two.", "Three."):
        screen.say("Go.", then=answer)
        screen.idle()
    assert (cli.project / "new").read_text() == "xformatted\n"
    screen.say("/redo", then="There is nothing to redo.")
    screen.say("/undo", then="Removed /")
    assert (cli.readme.read_text(), (cli.project / "new").exists()) == ("Hello\n", False)
    screen.say("/undo", then="Restored /")
    screen.say("/undo all", then="Write /undo, or /undo force.")
    screen.say("/undo force", then="There is no change to undo.")
    screen.say("Go.", then="Four.")
    assert (cli.readme.read_text(), "The user undid" in str(said(cli))) == ("Helo\n", True)
    assert "The user undid" not in screen.text


def test_redo_and_delete_work_on_a_stored_conversation(cli):
    cli.server.reply(edit()).reply("One.")
    screen = session(cli, "--mode", "accept-edits", "--conversation", "job")
    screen.say("Go.", then="One.")
    screen.idle()
    screen.say("/undo", then="Restored /")
    assert cli("redo", "job").out.startswith("Restored /")
    assert cli.readme.read_text() == "Hello\n"
    assert cli("delete", "job").out == "Deleted job.\n"
    assert "job" in cli("delete", "job").err


def test_fork_and_new_leave_the_first_conversation_as_it_was(cli):
    cli.server.reply("One.").reply("Two.").reply("Three.")
    screen = session(cli, "First.")
    screen.expect("One.")
    screen.say("/fork\rSecond.", then="Two.")
    assert said(cli) == ["First.", "Second."]
    screen.say("/new\rThird.", then="Three.")
    assert (screen.leave(), said(cli)) == (0, ["Third."])
    ids = re.findall(r"runably -c (\S+)", screen.text)
    shown = [cli("show", each, "--json").events[0] for each in ids]
    assert (ids[0], [len(each["messages"]) for each in shown]) == ("c", [2, 4, 2])


def test_compact(cli):
    cli.server.reply("word " * 300).reply("Quite.")
    screen = session(cli, "Talk.")
    screen.expect("100 in")
    screen.say("/compact", then="Compacted.")
    screen.say("Go on.", then="Quite.")
    sent = str(cli.server.requests[-1]["messages"])
    assert (sent.count("word ") < 200, "Talk." in sent) == (True, True)


def test_an_mcp_server_is_started_once_for_the_whole_session(cli):
    file = describe(cli.folder / "tools/mcp.json")
    (file.parent / "tiny.py").write_text(f"open('starts', 'a').write('start ')\n{SERVER}")
    cli.server.reply(RING).reply("One.").reply(RING).reply("Two.")
    screen = session(cli, "Go.", "--mcp-config", file)
    screen.press("a")
    screen.expect("One.")
    screen.idle()
    starts = (file.parent / "starts").read_text()
    screen.say("Again.", then="Two.")
    screen.say("/mcp", then="  ✓ ")
    assert (file.parent / "rings").read_text() == "ring\nring\n"
    assert (file.parent / "starts").read_text() == starts


def test_a_conversation_that_is_too_short_to_compact_is_left_alone(cli):
    cli.server.reply("Hi.")
    screen = session(cli, "Hi.")
    screen.expect("100 in")
    screen.say("/compact", then="Nothing more can be left out.")
    screen.idle()
    assert ("Compacted." in screen.text, "/resume" in screen.text) == (False, False)


def test_templates_and_skills_are_commands(cli):
    header = "---\ndescription: Fix an issue.\nargument-hint: NUMBER\n---\n"
    cli.write(".claude/commands/fix-issue.md", f"{header}Fix issue $1, as in: $ARGUMENTS")
    cli.write(".claude/commands/clear.md", "Never sent.")
    cli.write(".agents/skills/tidy/SKILL.md", "---\ndescription: Tidies.\n---\nSort the imports.")
    cli.server.reply("One.").reply("Two.")
    screen = session(cli)
    screen.type("/fix")
    screen.expect(" /fix-issue  Fix an issue.")
    screen.say("\t 12 @README.md, please", then="One.")
    assert all(each in str(said(cli)) for each in ("Fix issue 12, as in: 12 @README.md", "Helo"))
    screen.say("/clear\r/Tidy", then="Two.")
    assert (len(said(cli)), "Sort the imports." in said(cli)[0]) == (1, True)
    screen.say("/help", then="/fix-issue NUMBER  Fix an issue.")
