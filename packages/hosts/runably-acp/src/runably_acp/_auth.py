"""The ways to sign in that an editor is offered."""

import sys
from collections.abc import Sequence

from acp import schema


def auth_methods(
    capabilities: schema.ClientCapabilities | None, arguments: Sequence[str]
) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    if not arguments:
        return []
    editor = capabilities or schema.ClientCapabilities()
    if not (
        (editor.auth and editor.auth.terminal) or (editor.field_meta or {}).get("terminal-auth")
    ):
        advice = "Set a key, or sign in on a terminal, and then choose this."
        return [schema.AuthMethodAgent(id="stored", name="Use a stored key", description=advice)]
    # Editors from before terminal methods were in the protocol need the whole command.
    whole = {
        "command": sys.executable,
        "args": [*sys.orig_argv[1:], *arguments],
        "label": "Sign in",
    }
    method = schema.TerminalAuthMethod(
        id="terminal",
        name="Sign in",
        description="Give a provider's key, in a terminal.",
        args=[*arguments],
        field_meta={"terminal-auth": whole},
    )
    return [method]
