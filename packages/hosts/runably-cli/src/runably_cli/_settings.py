"""The user's own folder, and the defaults in it. No file of a workspace is ever read for these."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from runably_sdk import ConfigurationError, InvalidInputError, ModelRef, PermissionMode


class Settings(Struct, frozen=True):
    model: str | None = None
    base_url: str | None = None
    agent: str | None = None
    mode: PermissionMode = PermissionMode.DEFAULT
    max_turns: Annotated[int, Meta(ge=1)] | None = None
    max_retries: Annotated[int, Meta(ge=0)] | None = None

    @property
    def model_ref(self) -> ModelRef | None:
        return None if self.model is None else ModelRef.parse(self.model, self.base_url)


_EXPECTED = {
    "model": 'PROVIDER/MODEL, as in "ollama/qwen3"',
    "base_url": "a URL in quotes",
    "agent": "an agent's name in quotes",
    "mode": f"one of {', '.join(PermissionMode)}",
    "max_turns": "a whole number, 1 or more",
    "max_retries": "a whole number, 0 or more",
}


def home() -> Path:
    if chosen := os.environ.get("RUNABLY_HOME", "").strip():
        return Path(chosen).expanduser()

    from platformdirs import user_data_path

    return user_data_path("runably", appauthor=False)


def settings_path() -> Path:
    return home() / "settings.toml"


def load_settings() -> Settings:
    path = settings_path()
    try:
        return _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Settings()
    except OSError as error:
        problem = f"It cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        problem = "It is not UTF-8 text. Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"It is not valid TOML: {error}."
    except InvalidInputError as error:
        problem = str(error)
    raise ConfigurationError(f"{path}: {problem}")


def _checked(table: dict[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in _EXPECTED:
            known = ", ".join(_EXPECTED)
            raise InvalidInputError(f"There is no setting {key!r}. The settings are: {known}.")
        if name in values:
            raise InvalidInputError(f"{name} is set twice. Remove one.")
        values[name] = _checked_value(name, value)
    if "base_url" in values and "model" not in values:
        raise InvalidInputError(
            "base_url is set without model. Add the model that is served there."
        )
    return Settings(**values)


def _checked_value(name: str, given: object) -> Any:
    value = given.strip() if isinstance(given, str) else given
    if name == "mode":
        value = str(value).lower()
    try:
        value = getattr(msgspec.convert({name: value}, Settings), name)
        if name == "model":
            ModelRef.parse(value)
    except ValueError:
        raise InvalidInputError(f"{name} must be {_EXPECTED[name]}, not {given!r}.") from None
    return value
