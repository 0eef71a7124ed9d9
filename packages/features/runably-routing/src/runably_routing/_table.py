"""The providers that Runably knows by name."""

from collections.abc import Mapping
from types import MappingProxyType

from msgspec.structs import replace

from runably_llm import Provider, Quirk

SCENARIO_DIALECT = "scenario"
"""No wire at all: the model's name is the path of a file of scripted replies."""

_ROOMY_OUTPUT = 32_768  # For services that would otherwise stop at about 2,000 tokens.

_AZURE = Provider(
    "azure",
    "openai-responses",
    key_variables=("AZURE_OPENAI_API_KEY",),
    token_variables=("AZURE_OPENAI_AD_TOKEN",),
    base_url_variables=("AZURE_OPENAI_ENDPOINT",),
    quirks=frozenset({Quirk.API_KEY_HEADER, Quirk.JSON_SCHEMA_OUTPUT, Quirk.MAX_COMPLETION_TOKENS}),
    cloud="azure",
)

_ROWS = (
    Provider(
        "anthropic",
        "anthropic-messages",
        base_url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY",),
        token_variables=("ANTHROPIC_AUTH_TOKEN",),
        base_url_variables=("ANTHROPIC_BASE_URL",),
        default_model="claude-sonnet-4-6",
    ),
    Provider(
        "openai",
        "openai-responses",
        base_url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        base_url_variables=("OPENAI_BASE_URL",),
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
        default_model="moonshotai/Kimi-K3",
        max_output_tokens=_ROOMY_OUTPUT,
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT, Quirk.REASONING_SWITCH}),
    ),
    Provider(
        "fireworks",
        base_url="https://api.fireworks.ai/inference/v1",
        key_variables=("FIREWORKS_API_KEY",),
        default_model="accounts/fireworks/models/kimi-k3",
        max_output_tokens=_ROOMY_OUTPUT,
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
    Provider(
        "mistral",
        base_url="https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        default_model="mistral-medium-latest",
        quirks=frozenset(
            {
                Quirk.JSON_SCHEMA_OUTPUT,
                Quirk.NINE_CHARACTER_IDS,
                Quirk.NO_STREAM_OPTIONS,
                Quirk.PROMPT_CACHE_KEY,
            }
        ),
    ),
    Provider(
        "openrouter",
        base_url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        default_model="anthropic/claude-sonnet-4.6",
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT, Quirk.OPENROUTER, Quirk.PDFS}),
    ),
    Provider(
        "bedrock",
        "bedrock-converse",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        base_url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        default_model="global.anthropic.claude-sonnet-4-6",
        cloud="aws",
    ),
    # No default model: the token is set for other tools too, and Azure's names are the user's own.
    Provider(
        "vertex",
        "gemini",
        key_variables=("GOOGLE_OAUTH_ACCESS_TOKEN",),
        quirks=frozenset({Quirk.BEARER_KEY, Quirk.VERTEX}),
        cloud="gcp",
    ),
    replace(_AZURE, quirks=_AZURE.quirks | {Quirk.PDFS, Quirk.PROMPT_CACHE_KEY}),
    replace(_AZURE, id="azure-chat", dialect="openai-chat"),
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
        base_url_variables=("OLLAMA_HOST",),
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
        quirks=frozenset({Quirk.JSON_SCHEMA_OUTPUT}),
    ),
    Provider("test", SCENARIO_DIALECT, key_required=False),
)

PROVIDERS: Mapping[str, Provider] = MappingProxyType({row.id: row for row in _ROWS})
"""The rows by id, in the order that `default_model` prefers them."""
