"""The variables that a command is given."""

import os
import re
from collections.abc import Iterable

from runably_models import ConfigurationError

_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("AWS_PAGER", "GIT_ASKPASS", "GPG_TTY"), ""),
    "DEBIAN_FRONTEND": "noninteractive",
    "GCM_INTERACTIVE": "never",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
}

_SECRET = re.compile(
    r"""
      RUNABLY_ (?! (HOME|OFFLINE) $ )
    | .* API_?KEY
    | (?= (.*_)? (KEY|TOKEN|SECRET) (_|$) )
      (.*_)? ( ANTHROPIC | BEDROCK | CEREBRAS | CLAUDE | CODEX | COHERE | COPILOT | DEEPSEEK
             | FIREWORKS | GEMINI | GROQ | HF | HUGGING_?FACE(HUB)? | LITELLM | MISTRAL | NEBIUS
             | OLLAMA | OPENAI | OPENROUTER | PERPLEXITY | REPLICATE | TOGETHER | XAI | ZHIPU
             ) (_|$)
    """,
    re.VERBOSE,
)


class Environment:
    def __init__(self, hidden: Iterable[str], allowed: Iterable[str]) -> None:
        self._hidden = _names(hidden, "hidden_variables")
        self._allowed = _names(allowed, "allowed_variables")

    def variables(self) -> dict[str, str]:
        """The host's variables as they are now, less its secrets, and set to wait for nobody."""
        variables = dict(_UNATTENDED)
        for name, value in os.environ.copy().items():
            key = name.upper()
            if key in self._allowed or not (
                name in _UNATTENDED or key in self._hidden or _SECRET.match(key)
            ):
                variables[name] = value
        return variables


def _names(names: Iterable[str], option: str) -> frozenset[str]:
    if isinstance(names, str):
        raise ConfigurationError(f"`{option}` takes several names. Write [{names!r}].")
    return frozenset(name.upper() for name in names)
