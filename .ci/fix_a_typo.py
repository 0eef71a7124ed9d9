"""The main job through an installed SDK: read a file, ask, edit it, with the state in SQLite."""

from pathlib import Path
from tempfile import TemporaryDirectory

from runably_sdk import Agent, Answer, ExitReason, MockLlmClient, SqliteStorage, Turn, default_tools

model = MockLlmClient.from_turns(
    Turn().tool_call("read", {"path": "README.md"}),
    Turn().tool_call("edit", {"path": "README.md", "old_string": "Helo", "new_string": "Hello"}),
    Turn().text("Fixed."),
)

with TemporaryDirectory() as workspace:
    readme = Path(workspace, "README.md")
    readme.write_text("Helo\n")
    storage = SqliteStorage(Path(workspace, "agent.db"))
    agent = Agent(model, tools=default_tools(), workspace=workspace, storage=storage)

    run = agent.prompt_sync("Fix the typo in the README.")
    assert (run.exit, readme.read_text()) == (ExitReason.WAITING_FOR_INPUT, "Helo\n"), run

    run = agent.resume_sync([Answer.allow(wait.id) for wait in run.waits])
    assert (run.text, readme.read_text()) == ("Fixed.", "Hello\n"), run

print("The SDK asked, and then fixed the typo.")
