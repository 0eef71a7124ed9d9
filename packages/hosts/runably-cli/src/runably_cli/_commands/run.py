"""`runably run`: send a prompt, in a new conversation or in one that exists."""

import os
from argparse import Namespace

from msgspec.structs import replace

from runably_cli._converse import Invocation, converse
from runably_cli._settings import settings_path
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import (
    PROVIDERS,
    ConfigurationError,
    ModelRef,
    NotFoundError,
    PermissionMode,
    RunResult,
    default_model,
    new_conversation_id,
)


async def main(arguments: Namespace, streams: Streams) -> Status:
    conversation = arguments.conversation or new_conversation_id()
    return await converse(conversation, arguments, streams, _send)


async def _send(this: Invocation) -> RunResult[str]:
    given, settings = this.arguments, this.settings
    folder, agent, mode = given.folder, given.agent, given.mode and PermissionMode(given.mode)
    try:
        remembered = (await this.sdk.get_conversation(this.conversation)).model
    except NotFoundError:
        # Defaults are for a new conversation alone. One that exists keeps what it has.
        remembered = None
        folder, agent, mode = folder or os.curdir, agent or settings.agent, mode or settings.mode
    model = _model(given, [known for known in (remembered, settings.model_ref) if known])
    this.view.note(f"{model} · {this.conversation}")
    return await this.sdk.agent(
        model, workspace=folder, agent=agent, mode=mode, conversation=this.conversation
    ).prompt(given.prompt)


def _model(given: Namespace, known: list[ModelRef]) -> ModelRef:
    """`known` has the preferred first. A base URL stays with its provider, whose key goes there."""
    if given.model:
        model = ModelRef.parse(given.model)
    elif not (model := known[0] if known else default_model(os.environ)):
        raise ConfigurationError(_how_to_get_a_model())
    usual = next((each.base_url for each in known if each.provider == model.provider), None)
    return replace(model, base_url=given.base_url or usual)


def _how_to_get_a_model() -> str:
    keys = "\n".join(
        f"      {row.key_variables[0]}" for row in PROVIDERS.values() if row.default_model
    )
    return f"""\
No model is set up. Do one of these:
  - Set a provider's key:
{keys}
  - Use a local model: -m ollama/qwen3
  - Use any server: -m openai-compatible/MODEL --base-url URL
  - Make one the default: model = "PROVIDER/MODEL" in {settings_path()}
Or see Runably work with no model at all: runably demo"""
