"""Agent definitions and the models they are bound to."""

from typing import Any, ClassVar, Literal, TypeAlias, cast

from msgspec import Struct

from runably_models._errors import InvalidInputError
from runably_models._ids import AgentId
from runably_models._json import JsonObject

Effort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "max"]
"""How hard a model reasons."""

_NAMES_ONLY = (
    "An agent names its tools, as in `tools=ToolPolicy(allow=('refund',))`. The functions go to "
    "the builder's `with_toolsets`, or to the `Agent` as its `tools`."
)


class ModelRef(Struct, frozen=True, omit_defaults=True):
    """Names a model. It is stored with a conversation, so it never holds a key."""

    provider: str
    name: str
    base_url: str | None = None

    @classmethod
    def parse(cls, model: str, base_url: str | None = None) -> "ModelRef":
        """Read "provider/model". The model's own name may hold more slashes."""
        provider, _, name = model.strip().partition("/")
        if not (provider and name):
            raise InvalidInputError(
                f"{model!r} does not name a model. Write PROVIDER/MODEL, as in 'ollama/qwen3'."
            )
        return cls(provider.lower(), name, base_url)

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"


class ModelSettings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Settings that every provider understands. None leaves the provider's default."""

    max_output_tokens: int | None = None
    temperature: float | None = None
    reasoning_effort: Effort | None = None
    tool_choice: Literal["auto", "none", "required"] | None = None
    extra: JsonObject = {}
    """Fields to put in the request body as they are."""


class ToolPolicy(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Which tools an agent may call, by name. `allow=None` allows all; `deny` wins."""

    BUILT_IN_TOOLS: ClassVar[tuple[str, ...]] = (
        *("read", "list", "search", "code_search", "write", "edit"),
        *("bash", "job_output", "job_stop", "fetch", "agent", "skill", "ask_user", "todo"),
        *("sleep", "handoff"),
        *("recall", "run_code"),
        *("lsp_diagnostics", "lsp_document_symbols", "lsp_workspace_symbols"),
        *("lsp_definition", "lsp_references", "lsp_hover"),
    )
    """A policy may name these even where a run lacks them."""

    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    read_only: bool = False

    def __post_init__(self) -> None:
        if any(map(callable, (*(self.allow or ()), *(self.deny or ())))):
            raise InvalidInputError(_NAMES_ONLY)

    def offers(self, tool: str) -> bool:
        return tool not in self.deny and (self.allow is None or tool in self.allow)


class AgentDefinition(Struct, frozen=True, omit_defaults=True):
    """An agent's instructions, model and tools, and the agents that it may turn to."""

    id: AgentId
    prompt: str = ""
    description: str = ""
    model: str | None = None
    """The "provider/model" to use when the caller names none."""
    tools: ToolPolicy = ToolPolicy()
    delegates: tuple[AgentId, ...] | None = None
    """The agents that it may hand work to. None means all."""
    reasoning_effort: Effort | None = None
    """For a model that the catalog says can reason, unless the run's settings give one."""
    handoffs: tuple[AgentId, ...] = ()
    """The agents that it may pass the conversation on to, for good."""

    def __post_init__(self) -> None:
        if callable(self.prompt):
            raise InvalidInputError(
                f"The prompt of agent {self.id!r} is a function. Leave it out, and give the "
                f"function to the builder's `with_instructions({self.id!r}, function)`."
            )
        if isinstance(cast(object, self.tools), list | tuple):
            raise InvalidInputError(_NAMES_ONLY)
        for field in ("handoffs", "delegates"):
            names: Any = getattr(self, field) or ()
            if isinstance(names, str) or not all(isinstance(name, str) for name in names):
                raise InvalidInputError(
                    f"`{field}` takes agents' ids, as in `{field}=('billing',)`."
                )
