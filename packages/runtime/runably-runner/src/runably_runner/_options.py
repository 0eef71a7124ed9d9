"""What a host asks of a run. Every way of starting one takes these same options."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from runably_functions import ToolBox, ToolLike
from runably_llm import LlmClient
from runably_loop import Check, LoopConfig
from runably_models import (
    AgentDefinition,
    Answer,
    ConversationId,
    InvalidInputError,
    JsonObject,
    ModelRef,
    ModelSettings,
    PermissionMode,
    Segment,
    SessionId,
    ToolSpec,
)
from runably_runner._live import Owner
from runably_runner._sessions import OwnSession
from runably_tool import Tool, Toolset

Model: TypeAlias = str | ModelRef | LlmClient
"""A model, as "PROVIDER/MODEL", a `ModelRef` or a client."""
Instructions: TypeAlias = Callable[[Any], str | Awaitable[str]]

BY_FUNCTION = AgentDefinition("assistant")
"""The agent of a run whose `system` is a function."""


class _Shared(TypedDict, total=False):
    config: LoopConfig | None
    """The limits and the model's settings. A resume with none keeps those of the prompt."""
    context: object
    """The host's own object, which tools are handed."""


class WorkflowOptions(_Shared, total=False):
    """Those of `RunOptions` that a workflow hands to each of its steps."""

    model: Model | None
    """A "provider/model", or any `LlmClient`."""


class AgentOptions(_Shared, total=False):
    """All of `RunOptions` but the model, which an `Agent` takes first."""

    agent: str | AgentDefinition | None
    """An agent's id, or a whole definition."""
    system: str | Instructions | None
    """The instructions, in place of an `agent`: text, or a function of the context."""
    check: Check | None
    """`check(output, context)`, sync or async, may raise `TryAgain` to send an answer back."""
    client_tools: Iterable[ToolSpec] | None
    """External tools that the conversation's client declares. They replace no other tool."""
    on_wait: Literal["decline", "queue", "refuse"] | None
    """What a prompt does if it finds open waits: decline them, wait its turn, or raise."""
    mode: PermissionMode | None
    """What runs without asking. If the session has a mode too, the stricter wins."""
    tools: Iterable[ToolLike] | None
    """Added to the runtime's, in place of any of their names."""


class RunOptions(AgentOptions, WorkflowOptions, total=False):
    """The keywords of `send`, `resume` and their like. Each may be left out, or be None.

    `tools`, `context`, `check` and a client object are live: they stay in this process, and each
    call takes them anew. The rest are stored, so a later call, in any process, goes on with them.
    """


class Submission(Struct, frozen=True, kw_only=True):
    """A prompt, some answers or a wish to carry on, before it is checked and stored."""

    conversation: ConversationId
    session: SessionId | OwnSession = OwnSession()
    prompt: tuple[Segment, ...] = ()
    key: str | None = None
    answers: tuple[Answer, ...] = ()
    output: type[Any] = str
    options: RunOptions
    owner: Owner | None = None
    keeps_handoff: bool = False
    """Whether its `agent` is only the one to begin with, which a handoff outlasts."""
    unattended: bool = False
    """It carries on only what is due, and holds a typed answer to its stored schema."""


def checked(options: RunOptions) -> RunOptions:
    """With nothing that is None, `system` as an agent, and tools that can be gone through twice."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        known = ", ".join(RunOptions.__annotations__)
        raise TypeError(f"There is no option {min(unknown)!r}. The options are: {known}.")
    given: Any = {name: value for name, value in options.items() if value is not None}
    if "system" in given:
        if "agent" in given:
            raise InvalidInputError("Give `system` or `agent`, not both.")
        text = "" if callable(given["system"]) else given.pop("system")
        given["agent"] = replace(BY_FUNCTION, prompt=text)
    if given.get("on_wait", "decline") not in ("decline", "queue", "refuse"):
        raise InvalidInputError('`on_wait` is "decline", "queue" or "refuse".')
    if isinstance(given.get("config"), dict):
        raise InvalidInputError("`config` is a `LoopConfig`, as in `LoopConfig(max_turns=10)`.")
    if "client_tools" in given:
        given["client_tools"] = tuple(given["client_tools"])
    if "tools" in given:
        tools = ToolBox(given["tools"])
        given["tools"] = (*tools, *tools.toolsets)
    return given


def tools_of(options: RunOptions) -> list[Tool]:
    return [each for each in options.get("tools") or () if isinstance(each, Tool)]


def toolsets_of(options: RunOptions) -> list[Toolset]:
    return [each for each in options.get("tools") or () if isinstance(each, Toolset)]


def check_storable(options: RunOptions, default: LoopConfig) -> None:
    """For a run that other processes drive."""
    fallbacks = (options.get("config") or default).fallback_models
    models = [
        options.get("model") or "",
        *(m for m in fallbacks if m not in default.fallback_models),
    ]
    if not _all_named(models):
        raise InvalidInputError(
            'A client object cannot reach another process. Name the model, as "provider/model".'
        )
    if "check" in options:
        raise InvalidInputError(
            "A `check` cannot reach another process. Give the workers an `on_stop` hook, whose "
            "`feedback` sends an answer back."
        )
    if options.get("tools") or "context" in options or options.get("system"):
        raise InvalidInputError(
            "`tools`, `context` and a function cannot reach another process. "
            "Give them to the workers."
        )


def config_to_store(config: LoopConfig, default: LoopConfig) -> JsonObject:
    if config is default:
        return {}
    changed = {name: v for name, v in asdict(config).items() if v != getattr(default, name)}
    if not _all_named(config.fallback_models):
        changed.pop("fallback_models", None)
    return msgspec.to_builtins(changed)


def config_from_store(stored: JsonObject, default: LoopConfig) -> LoopConfig:
    shapes = {"settings": ModelSettings, "fallback_models": tuple[str | ModelRef, ...]}
    fields = {name: msgspec.convert(v, shapes.get(name, Any)) for name, v in stored.items()}
    return replace(default, **fields) if fields else default


def _all_named(models: Sequence[Model]) -> bool:
    return all(isinstance(model, str | ModelRef) for model in models)
