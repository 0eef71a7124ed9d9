"""Runably, an agent runtime that applications embed.

Everything a host needs is here. `__init__.pyi` lists it for type checkers, and each name is
imported from where that list says when it is first used.
"""

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

_EXTRAS = {
    "runably_credentials_aws": "aws",
    "runably_credentials_azure": "azure",
    "runably_credentials_gcp": "gcp",
    "runably_log_otel": "otel",
    "runably_storage_postgres": "postgres",
    "runably_tools_code_index": "index",
    "runably_tools_code_mode": "code",
}


@cache
def _homes() -> dict[str, str]:
    stub = Path(__file__).with_suffix(".pyi").read_text("utf-8")
    imports = re.findall(r"^from (\S+) import[ (\n]+(\w+) as", stub, re.MULTILINE)
    return {name: module for module, name in imports}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if extra := _missing_extra(name):
        from runably_models import ConfigurationError

        raise ConfigurationError(f"{name} is not installed. Install runably-sdk[{extra}].")
    value = globals()[name] = getattr(import_module(_homes()[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(name for name in _homes() if not _missing_extra(name))


def _missing_extra(name: str) -> str | None:
    home = _homes()[name]
    return _EXTRAS[home] if home in _EXTRAS and not find_spec(home) else None
