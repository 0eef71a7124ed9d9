"""What a request holds beside its messages, as the journal keeps it."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from runably_llm import LlmRequest
from runably_models import (
    CacheBreak,
    JsonObject,
    ModelSettings,
    PermissionMode,
    ProviderToolSpec,
    SetupChanged,
    SystemPrompt,
    ToolSpec,
    clean_text,
    storable,
)

_LONGEST_INLINE = 200
"""A digest, and the row that ties it to its conversation, take about as much."""
_Tools = tuple[list[ToolSpec], list[ProviderToolSpec]]


def setup_of(request: LlmRequest, model: str | None, mode: PermissionMode) -> SetupChanged:
    texts: dict[str, str] = {}

    def keep(value: object) -> str:
        if len(data := msgspec.json.encode(value)) <= _LONGEST_INLINE:
            return data.decode()
        import hashlib

        digest = hashlib.sha256(data).hexdigest()
        texts[digest] = data.decode()
        return digest

    system = keep([*map(clean_text, request.system.sections)])
    try:
        tools = keep((request.tools, request.provider_tools))
    except UnicodeEncodeError:
        tools = keep(([*map(storable, request.tools)], request.provider_tools))
    settings = replace(request.settings, extra={})
    with suppress(TypeError, ValueError):  # It is for the client to say what is wrong with it.
        settings = storable(request.settings) if request.settings.extra else settings
    output = keep(request.output_schema)
    return SetupChanged(model, system, tools, output, settings, mode, texts=texts)


def request_of(setup: SetupChanged, texts: Mapping[str, str]) -> LlmRequest:
    """With no messages. `texts` must have the JSON of each of the setup's digests."""
    system, tools, output = (texts.get(x, x) for x in (setup.system, setup.tools, setup.output))
    ours, providers = msgspec.json.decode(tools, type=_Tools)
    return LlmRequest(
        messages=(),
        system=SystemPrompt(msgspec.json.decode(system, type=tuple[str, ...])),
        tools=ours,
        provider_tools=providers or (),
        settings=setup.settings,
        output_schema=msgspec.json.decode(output, type=JsonObject | None),
    )


def breaks_between(old: SetupChanged, new: SetupChanged) -> list[CacheBreak]:
    changed: dict[CacheBreak, bool] = {
        "model": old.model != new.model,
        "instructions": old.system != new.system,
        "tools": old.tools != new.tools,
        "output": old.output != new.output,
        "settings": _cached(old.settings) != _cached(new.settings),
    }
    return [cause for cause, is_so in changed.items() if is_so]


def _cached(settings: ModelSettings) -> object:
    """Those that some provider's cache depends on."""
    return settings.reasoning_effort, settings.tool_choice, settings.extra
