"""What a model accepts, going by its name and by the catalog.

Claude's rules change with its version. One that is newer than this file gets the newest rules, and
a name that tells no version, such as a local model's, gets the plainest request.
"""

import re

from msgspec import Struct

from runably_llm import Ability, Endpoint, Quirk

_VERSION = re.compile(r"claude\D*(\d\d?)\b(?:[-.](\d\d?)\b)?")
_LINE = re.compile(r"haiku|sonnet|opus|fable|mythos")
_ALWAYS_THINKING = ("fable", "mythos")
_UNKNOWN = (0, 0)


class Model(Struct, frozen=True):
    provider: str
    name: str
    line: str = ""
    version: tuple[int, int] = _UNKNOWN
    abilities: frozenset[Ability] | None = None
    context_limit: int | None = None
    output_limit: int | None = None
    deployment: str | None = None
    on_vertex: bool = False

    @classmethod
    def at(cls, endpoint: Endpoint) -> "Model":
        named = endpoint.provider.id, endpoint.model, *_identify(endpoint.model)
        info = endpoint.info
        facts = (
            (info.abilities, info.context_limit, info.output_limit) if info else (None, None, None)
        )
        return cls(*named, *facts, endpoint.deployment, Quirk.VERTEX in endpoint.provider.quirks)

    @property
    def is_claude(self) -> bool:
        return self.version != _UNKNOWN

    @property
    def thinks(self) -> bool:
        return self._may_have(Ability.REASONING) and not _UNKNOWN < self.version < (3, 7)

    @property
    def thinks_adaptively(self) -> bool:
        return self.version >= (4, 6)

    @property
    def thinks_by_default(self) -> bool:
        return self.version >= (5, 0)

    @property
    def thinking_off(self) -> str | None:
        """The type of `thinking` that turns it off, if there is one."""
        if (self.line, self.version) == ("sonnet", (5, 5)):
            return "between_tools"
        return "disabled" if self.takes_orders else None

    @property
    def takes_orders(self) -> bool:
        """Whether it can be told not to think, and forced to call a tool."""
        last = (5, 5) if self.line == "haiku" else (5, 0)
        return self.version <= last and self.line not in _ALWAYS_THINKING

    @property
    def takes_temperature(self) -> bool:
        return self._may_have(Ability.TEMPERATURE) and self.version < (4, 7)

    @property
    def takes_output_schema(self) -> bool:
        # The catalog is silent about this for most models that do.
        return self.version >= (4, 1) or Ability.STRUCTURED_OUTPUT in (self.abilities or ())

    @property
    def streams_arguments(self) -> bool:
        """Whether it can be asked not to hold each argument back until it is whole."""
        return self.version >= (4, 5)

    @property
    def shared_window(self) -> int | None:
        """How many tokens the prompt and `max_tokens` may come to, where more is refused."""
        if self.version >= (4, 5):
            return None
        return self.context_limit or (200_000 if self.is_claude else None)

    @property
    def safe_output_limit(self) -> int:
        """The catalog's limit, or else one that every model of this version reaches."""
        if self.output_limit:
            return self.output_limit
        if self.version >= (4, 5):
            return 64_000
        if self.version >= (3, 7):
            return 32_000
        return 4096 if self.version == (3, 0) else 8192

    def _may_have(self, ability: Ability) -> bool:
        return self.abilities is None or ability in self.abilities


def binds_signatures(name: str) -> bool:
    """Whether a change to anything before its reasoning voids the signature on it."""
    _, version = _identify(name)
    return version >= (5, 1)


def _identify(name: str) -> tuple[str, tuple[int, int]]:
    """Reads "claude-3-5-haiku", "claude-opus-4-20250514" and "vendor/Claude-Sonnet-4.5" alike."""
    name = name.lower().replace("_", "-")
    line = found[0] if (found := _LINE.search(name)) else ""
    if version := _VERSION.search(name):
        return line, (int(version[1]), int(version[2] or 0))
    return (line, (5, 1)) if "claude" in name and line in _ALWAYS_THINKING else ("", _UNKNOWN)
