"""Where Runably's provider ids and the catalog's differ."""

import re

_WELL_FORMED = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")  # An id becomes part of a file's name.
_THEIRS = {
    "bedrock": "amazon-bedrock",
    "fireworks": "fireworks-ai",
    "together": "togetherai",
    "vertex": "google-vertex",
    "zhipu": "zhipuai",
}
_OURS = {theirs: ours for ours, theirs in _THEIRS.items()}

# What such a server takes is set by whoever runs it, whatever the model is called.
_SELF_HOSTED = frozenset({"lmstudio", "ollama", "openai-compatible", "test"})

# These providers sell the same models on other terms at another address.
_BY_ADDRESS = {
    "ollama": {"https://ollama.com/": "ollama-cloud"},
    "zhipu": {
        "https://api.z.ai/api/coding/": "zai-coding-plan",
        "https://api.z.ai/": "zai",
        "https://open.bigmodel.cn/api/coding/": "zhipuai-coding-plan",
    },
}


def catalog_id(provider: str, base_url: str | None = None) -> str | None:
    """The catalog's id for a provider, or None if the catalog cannot speak for it."""
    if base_url and provider in _BY_ADDRESS:
        address = base_url.strip().lower() + "/"
        for prefix, listed in _BY_ADDRESS[provider].items():
            if address.startswith(prefix):
                return listed
    if provider in _SELF_HOSTED or not _WELL_FORMED.fullmatch(provider):
        return None
    return "azure" if provider == "azure-chat" else _THEIRS.get(provider, provider)


def runably_id(listed: str) -> str | None:
    """Runably's id for a provider in the catalog, or None if it is to be left out."""
    return _OURS.get(listed, listed) if catalog_id(listed) == listed else None
