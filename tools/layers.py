"""The layer table: where each wheel lives, and which other wheels it may depend on."""


def _wheels(names: str) -> frozenset[str]:
    return frozenset(f"runably-{name}" for name in names.split())


LAYERS = {
    "kernel": _wheels("models"),
    "ports": _wheels("llm tool storage event hooks input log"),
    "libraries": _wheels("disk functions plumbing"),
    "runtime": _wheels("loop engine runner workflow"),
    "features": _wheels(
        "workspace agents prompt permissions snapshots compaction queue routing catalog "
        "oauth replay workflow-fanout workflow-review"
    ),
    "toolsets": _wheels(
        "tools-core tools-shell tools-web tools-mcp tools-lsp tools-code-index "
        "tools-code-mode tools-skill tools-subagent"
    ),
    "providers": _wheels(
        "provider-openai provider-anthropic provider-google provider-cohere provider-bedrock "
        "provider-mock llm-http"
    ),
    "adapters": _wheels(
        "storage-memory storage-sqlite storage-postgres storage-blobfs log-otel "
        "credentials-aws credentials-azure credentials-gcp"
    ),
    "sdk": _wheels("sdk"),
    "hosts": _wheels("cli server acp temporal http"),
}

LAYER_OF = {wheel: layer for layer, wheels in LAYERS.items() for wheel in wheels}

_CONTRACTS = LAYERS["kernel"] | LAYERS["ports"]
_FOUNDATION = _CONTRACTS | LAYERS["libraries"]

_FOR_A_LAYER = {
    "kernel": _wheels(""),
    "ports": LAYERS["kernel"],
    "libraries": _CONTRACTS,
    "runtime": _FOUNDATION,
    "features": _FOUNDATION,
    "toolsets": _FOUNDATION,
    "providers": _FOUNDATION | _wheels("llm-http"),
    "adapters": _FOUNDATION,
    "sdk": frozenset(LAYER_OF) - LAYERS["hosts"],
    "hosts": LAYERS["sdk"],
}

_ALSO_FOR_A_WHEEL = {
    "runably-engine": _wheels("loop"),
    "runably-runner": _wheels("loop engine"),
    "runably-compaction": LAYERS["runtime"],
    "runably-replay": LAYERS["runtime"],
    "runably-queue": LAYERS["runtime"],
    "runably-workflow-fanout": LAYERS["runtime"],
    "runably-workflow-review": LAYERS["runtime"],
    "runably-provider-bedrock": _wheels("provider-anthropic"),
    "runably-cli": LAYERS["hosts"],
}


def may_depend_on(wheel: str) -> frozenset[str]:
    """The other wheels that this one may declare and import."""
    return _FOR_A_LAYER[LAYER_OF[wheel]].union(_ALSO_FOR_A_WHEEL.get(wheel, ())) - {wheel}


def may_require_library(wheel: str, library: str) -> bool:
    """Every adapter installs a port, so the ports and the models bring only msgspec along."""
    return wheel not in _CONTRACTS or library == "msgspec"
