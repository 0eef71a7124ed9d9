"""The providers that Runably knows by name."""

from collections.abc import Mapping
from types import MappingProxyType

from runably_llm import Provider, Quirk
from runably_models import ModelRef

SCENARIO_DIALECT = "scenario"
"""No wire at all: the model's name is the path of a file of scripted replies."""

_ROWS = (
    Provider(
        "anthropic",
        "anthropic-messages",
        base_url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY",),
        default_model="claude-sonnet-4-6",
    ),
    Provider(
        "openai",
        "openai-responses",
        base_url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        default_model="gpt-5.5",
        quirks=frozenset(
            {
                Quirk.JSON_SCHEMA_OUTPUT,
                Quirk.MAX_COMPLETION_TOKENS,
                Quirk.PDFS,
                Quirk.PROMPT_CACHE_KEY,
            }
        ),
    ),
    Provider(
        "google",
        "gemini",
        base_url="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-3.5-flash",
    ),
    Provider(
        "deepseek",
        base_url="https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        default_model="deepseek-v4-pro",
        quirks=frozenset(
            {
                Quirk.NO_FORCED_TOOL_WHILE_THINKING,
                Quirk.NO_IMAGES,
                Quirk.REASONING_CONTENT_REQUIRED,
                Quirk.THINKING_SWITCH,
            }
        ),
    ),
    Provider(
        "xai",
        base_url="https://api.x.ai/v1",
        key_variables=("XAI_API_KEY",),
        default_model="grok-4.3",
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider(
        "groq",
        base_url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        default_model="openai/gpt-oss-120b",
    ),
    Provider(
        "together",
        base_url="https://api.together.xyz/v1",
        key_variables=("TOGETHER_API_KEY",),
        default_model="moonshotai/Kimi-K2.6",
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT, Quirk.REASONING_SWITCH}),
    ),
    Provider(
        "fireworks",
        base_url="https://api.fireworks.ai/inference/v1",
        key_variables=("FIREWORKS_API_KEY",),
        default_model="accounts/fireworks/models/kimi-k2p6",
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider(
        "nebius",
        base_url="https://api.tokenfactory.nebius.com/v1",
        key_variables=("NEBIUS_API_KEY",),
        default_model="deepseek-ai/DeepSeek-V4-Pro",
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider(
        "zhipu",
        base_url="https://open.bigmodel.cn/api/paas/v4",
        key_variables=("ZHIPU_API_KEY",),
        default_model="glm-5.1",
        quirks=frozenset({Quirk.THINKING_SWITCH, Quirk.TOOL_STREAM}),
    ),
    Provider(
        "cohere",
        "cohere-v2",
        base_url="https://api.cohere.com",
        key_variables=("CO_API_KEY", "COHERE_API_KEY"),
        default_model="command-a-03-2025",
    ),
    # No default model: GITHUB_TOKEN is set for many other reasons, so it must not pick Copilot.
    Provider(
        "github-copilot",
        base_url="https://api.githubcopilot.com",
        key_variables=("GITHUB_TOKEN",),
        quirks=frozenset({Quirk.COPILOT_HEADERS}),
    ),
    Provider(
        "ollama",
        base_url="http://localhost:11434/v1",
        key_variables=("OLLAMA_API_KEY",),
        key_required=False,
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider(
        "lmstudio",
        base_url="http://127.0.0.1:1234/v1",
        key_variables=("LMSTUDIO_API_KEY",),
        key_required=False,
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider(
        "openai-compatible",
        key_variables=("OPENAI_COMPATIBLE_API_KEY",),
        key_required=False,
    ),
    Provider("test", SCENARIO_DIALECT, key_required=False),
)

PROVIDERS: Mapping[str, Provider] = MappingProxyType({row.id: row for row in _ROWS})
"""The rows by id, in the order that `default_model` prefers them."""


def default_model(environ: Mapping[str, str]) -> ModelRef | None:
    """The default model of the first provider whose key is set, if there is one."""
    for row in _ROWS:
        if row.default_model and key_in(environ, row):
            return ModelRef(row.id, row.default_model)
    return None


def key_in(environ: Mapping[str, str], provider: Provider) -> str | None:
    """The provider's key. A blank variable counts as unset."""
    return next(filter(str.strip, (environ.get(name, "") for name in provider.key_variables)), None)
