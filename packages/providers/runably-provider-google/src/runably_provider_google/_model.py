"""What a model accepts, going by its name and by the catalog.

A Gemini whose name tells no version, such as "gemini-flash-latest", gets the newest rules. A name
that is not Gemini's gets the plainest request.
"""

import re

from msgspec import Struct

from runably_llm import Ability, Endpoint, Quirk
from runably_models import JsonObject, Opaque

_VERSION = re.compile(r"gem(?:ini|ma)-(\d\d?)(?:\.(\d\d?))?")
_NEWEST = (99, 0)
_MEDIA_MAKERS = frozenset({"audio", "banana", "image", "tts"})


class Model(Struct, frozen=True, cache_hash=True):
    provider: str
    name: str
    code_assist: bool
    words: frozenset[str]
    """Those of its name, such as "gemini", "flash" and "lite"."""
    version: tuple[int, int]
    abilities: frozenset[Ability] | None
    output_limit: int | None
    on_vertex: bool

    @classmethod
    def at(cls, endpoint: Endpoint) -> "Model":
        name, info = endpoint.model.lower(), endpoint.info
        found = _VERSION.search(name)
        return cls(
            endpoint.provider.id,
            endpoint.model,
            Quirk.CODE_ASSIST in endpoint.provider.quirks,
            frozenset(re.findall(r"[a-z]+", name)),
            (int(found[1]), int(found[2] or 0)) if found else _NEWEST,
            info and info.abilities,
            info and info.output_limit,
            endpoint.provider.id == "vertex" or "aiplatform." in endpoint.base_url,
        )

    @property
    def id(self) -> str:
        return self.name.removeprefix("models/")  # Google's own lists have the prefix.

    def can(self, ability: Ability) -> bool:
        """True unless the catalog says otherwise."""
        return self.abilities is None or ability in self.abilities

    def is_gemini(self, since: tuple[int, int]) -> bool:
        """Whether it is a Gemini for text, of that version or a later one."""
        return "gemini" in self.words and self.version >= since and not self.makes_media

    @property
    def makes_media(self) -> bool:
        return not self.words.isdisjoint(_MEDIA_MAKERS)

    @property
    def checks_signatures(self) -> bool:
        return self.version >= (3, 0)

    def keep(self, data: JsonObject) -> Opaque:
        """Data that is to come back to this model."""
        return Opaque(self.provider, self.name, {**data, "code_assist": self.code_assist})

    def made(self, opaque: Opaque) -> bool:
        """One of Google's services may refuse another's signatures, even for the same model."""
        made_by = (opaque.provider, opaque.model, opaque.data.get("code_assist"))
        return made_by == (self.provider, self.name, self.code_assist)
