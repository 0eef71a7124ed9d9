"""The keys of the session, and what a line can hold beside words."""

import subprocess

from cli_screen import CTRL_C, CTRL_J, DOWN, ENTER, ESC, SHIFT_TAB, TAB, Screen, said, session
from cli_server import call, edit
from cli_support import cli as cli

GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


def paste(text):
    return f"\x1b[200~{text}\x1b[201~"


def git(cli, *words):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *who, *words], cwd=cli.project, env=cli.env, check=True)


def test_escape_interrupts_and_shift_tab_changes_the_mode(cli):
    cli.server.reply("Half", cli.server.gate()).reply(edit()).reply(edit()).reply("Done.")
    screen = Screen(cli, *cli.model, "Fix the typo")
    screen.expect("Half")
    screen.type(SHIFT_TAB)
    screen.expect("default now, then accept-edits mode")
    screen.type(f"{ESC}q/mo")  # Alt-Q is not Esc.
    screen.expect(" /model  ")
    screen.type(ESC)
    screen.until(lambda: " /model  " not in screen.text)
    assert "Interrupted." not in screen.text
    screen.type(ESC)
    screen.expect("Interrupted.")
    screen.idle()
    screen.type(CTRL_C + SHIFT_TAB)
    screen.expect("  read-only mode")
    screen.type(SHIFT_TAB)
    screen.say(f"One{CTRL_J}two", then="Press a key")
    screen.type(ESC)
    screen.expect("Left open.")
    screen.say(f"{SHIFT_TAB}Again", then="Done.")
    screen.idle()
    assert screen.leave(CTRL_C + CTRL_C) == 0
    assert (cli.readme.read_text(), said(cli)[-2:]) == ("Hello\n", ["One\ntwo", "Again"])


def test_a_long_paste_is_folded_and_sent_whole(cli):
    log = "".join(f"line {number} @README.md\n" for number in range(300))
    cli.server.reply("Seen.")
    screen = session(cli)
    screen.type("Why? " + paste(log.replace("\n", "\r")) + paste("x" * 900) + paste("it's short"))
    screen.expect("» Why? [Paste 1: 300 lines][Paste 2: 900 characters]it's short\n")
    screen.say("", then="Seen.")
    assert said(cli) == [f"Why? {log}{'x' * 900}it's short"]
    assert ("line 10 " in screen.text, "more characters" in screen.text) == (False, True)


def test_files_are_completed_and_attached(cli):
    cli.write("src/my notes.txt", "Zebras.")
    cli.write("node_modules/notes.js", "")
    cli.write("big.txt", "x" * 200_001)
    (shot := cli.folder / "screen shot.GIF").write_bytes(GIF)
    cli.server.reply("One.").reply("Two.", gate := cli.server.gate(), " Whole.")
    screen = session(cli)
    screen.type("See @NOT")
    screen.expect(" src/my notes.txt")
    assert "notes.js" not in screen.text
    screen.type(ENTER)
    screen.expect('» See @"src/my notes.txt"\n')
    screen.type(paste(str(shot).replace(" ", "\\ ")) + "and @READ")
    screen.expect(" README.md")
    screen.say(TAB, then="One.")
    sent = str(said(cli))
    assert all(each in sent for each in ("Zebras.", "Helo", "data:image/gif;base64,R0lG"))
    assert "  + src/my notes.txt, 7 bytes\n  + image/gif, " in screen.text

    screen.idle()
    screen.say("Go.", then="Two.")
    screen.say("And @big.txt.", then="cannot be attached")
    gate.set()
    screen.expect("Whole.")
    screen.expect("\n» And @big.txt.\n")


def test_the_users_own_command_runs_unasked_and_goes_with_the_next_message(cli):
    cli.env["OPENAI_API_KEY"] = "made-up"
    cli.server.reply("One.").reply("Two.")
    screen = session(cli, "--mode", "read-only")
    screen.say("!seq 7; echo key=$OPENAI_API_KEY. >made; cat made; exit 3", then="✗ Exit code 3.")
    assert "  │ 1\n" in screen.text
    assert "  │ key=.\n" in screen.text
    screen.say("!echo $((6 * 7)); sleep 600", then="  │ 42")
    screen.type(ESC)
    screen.expect("Interrupted.")
    assert cli.server.requests == []
    for answer in ("One.", "Two."):
        screen.idle()
        screen.say("Why?", then=answer)
    assert (str(said(cli)).count("Exit code 3."), said(cli)[1]) == (1, "Why?")


def test_diff_and_completion_in_a_repository(cli):
    cli.write("a b.txt", "".join(f"{number}\n" for number in range(1, 21)))
    cli.write(".gitignore", "*.log\n")
    screen = session(cli)
    screen.say("/diff", then="Git says: ")
    git(cli, "init", "-q")
    git(cli, "add", ".")
    git(cli, "commit", "-qm", "First")
    screen.say("/diff", then="Nothing has changed")
    cli.write("a b.txt", "".join(f"{number}\n" for number in range(2, 20)) + "end")
    cli.readme.chmod(0o755)
    for name in ("new.txt", "new.log"):
        cli.write(name, "")
    screen.say("/diff", then="new.txt  new")
    assert "README.md\n  │ new mode 100755\na b.txt\n  │ - 1 1\n  │   1 2\n" in screen.text
    assert "  │   ⋮\n  │  16 17\n  │  17 18\n  │  18 19\n  │ -20 20\n  │ +19 end\n" in screen.text
    screen.type("@new")
    screen.expect("» @new\n new.txt")
    assert "new.log" not in screen.text
    cli.readme.write_text("x\n" * 2000)
    screen.say(f"{CTRL_C}/diff", then="more lines, which")


def test_an_earlier_conversation_is_picked_by_its_title(cli):
    for name in ("Zebras", "Lions and zebras", "Owls"):
        cli.server.reply(f"{name}, yes.")
    screen = Screen(cli, *cli.model, "--resume")
    screen.expect("no other conversation")
    screen.say("Zebras", then="Zebras, yes.")
    screen.say("/clear\rLions and zebras", then="zebras, yes.")
    screen.say("/clear\r/resume", then="» /resume\n Lions and zebras  conv_")
    screen.say(DOWN + DOWN)
    screen.expect("Zebras, yes.", times=2)
    screen.say("Owls", then="Owls, yes.")
    assert said(cli) == ["Zebras", "Owls"]
    screen.say("/resume tigers", then="No conversations of this folder match")
    screen.say("/resume lions and")
    screen.expect("zebras, yes.", times=2)
    assert screen.leave("quit\r") == 0
    assert cli("--resume").status == 2


def test_init_effort_cost_mcp_and_the_context(cli):
    cli.settings("context_limit = 11_000")
    cli.server.reply("One.").reply("Two.")
    screen = session(cli)
    screen.say("/effort", then="left to the agent")
    screen.say("/effort hard", then="There is no effort 'hard'")
    screen.type("/effort hi")
    screen.expect("» /effort hi\n high")
    screen.say(TAB, then="openai-compatible/tiny · high")
    screen.say("/init", then="1% context")
    screen.say("/effort LOW\rMore.", then="Two.")
    assert "Write an AGENTS.md" in said(cli)[0]
    assert [each["reasoning_effort"] for each in cli.server.requests] == ["high", "low"]
    screen.say("/cost", then="110 tokens of 11,000")
    assert "This conversation  200 tokens in (40% cached), 20 out" in screen.text
    screen.say("/mcp", then="There are no MCP servers.")
    screen.say("/model", then="The catalog lists no model")
    screen.type("/")
    screen.expect("» /\n /model ")
    screen.type(ESC)
    screen.until(lambda: "» /\n  default mode" in screen.text)
    screen.type(TAB)
    screen.expect("» /model\n")


def test_forty_columns(cli):
    words = "each of these words is to stay whole on a narrow screen"
    cli.server.reply(words, edit(new=words)).reply(call("read", path=words)).reply("Done.")
    screen = session(cli, words, columns=40)
    screen.press("y")
    screen.expect("Done.")
    screen.idle()
    assert "» each of these words is to stay whole\n  on a narrow screen\n" in screen.text
    assert "  │ +1 each of these words is to stay\n  │    whole on a narrow screen\n" in screen.text
    assert screen.footer == "  default mode · code · …  0.1k context"
    screen.say("?", then="  /init\n    have the agent write the project's\n    AGENTS.md\n")


def test_the_todo_list_and_the_jobs_are_shown(cli):
    steps = {"Look": "completed", "Serve": "in_progress", "Check": "pending"}
    items = [{"text": text, "status": status} for text, status in steps.items()]
    commands = ("sleep 600", "until [ -e go ]; do sleep 0.05; done; exit 3")
    cli.server.reply(
        call("todo", items=items),
        call("search", pattern="Helo", output="files"),
        *(call("bash", command=each, background=True) for each in commands),
    )
    cli.server.reply("Serving.").reply(call("bash", command="sleep 601", background=True))
    cli.server.reply("Again.")
    screen = session(cli, "Go.", "--mode", "bypass")
    screen.expect("Serving.")
    assert "✓ todo\n  ☑ Look\n  ▸ Serve\n  ☐ Check\n✓ search Helo  1 file\n" in screen.text
    screen.expect("  2 jobs: sleep 600 · until")
    cli.write("go", "")
    screen.expect("A background job ended with code 3: until")
    screen.expect("  1 job: sleep 600\n")
    screen.say("/stop", then="A background job was stopped: sleep 600")
    screen.say("/stop", then="No job is running.")
    screen.say("Once more.", then="Again.")
    assert (screen.leave(), screen.text.endswith("was stopped: sleep 601")) == (0, True)
