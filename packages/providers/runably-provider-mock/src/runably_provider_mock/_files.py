"""Scenario files: playing one, and recording one from any client."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from os import PathLike
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runably_llm import LlmClient, LlmRequest
from runably_models import (
    Completed,
    ConfigurationError,
    Error,
    InvalidInputError,
    StreamEvent,
    clean_text,
    new_id,
)
from runably_plumbing import replace_file
from runably_provider_mock._client import MockLlmClient
from runably_provider_mock._requests import prompts_digest, replies
from runably_provider_mock._scenario import SavedMatch, SavedRule, Scenario, parse_scenario
from runably_provider_mock._steps import EndAbruptly, Hang, SavedStep


def scenario_client(path: str | PathLike[str]) -> MockLlmClient:
    """A client that follows a scenario file, which is read now. It is the model `test/PATH`.

    Raises `ConfigurationError` if the file cannot be read or has a mistake.
    """
    try:
        return MockLlmClient.from_scenario_json(Path(path).read_bytes())
    except OSError as error:
        raise ConfigurationError(
            f"Cannot read the scenario {Path(path).absolute()}: {error.strerror}. Check the path."
        ) from error
    except InvalidInputError as error:
        raise ConfigurationError(f"{Path(path)}: {error}") from error


class RecordingClient:
    """Passes every call on to `client`, and keeps the replies for `save`."""

    def __init__(self, client: LlmClient) -> None:
        self._client = client
        self._turns: list[tuple[SavedMatch, list[SavedStep]]] = []

    async def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        when = SavedMatch(turn_index=len(replies(request)), prompts_digest=prompts_digest(request))
        steps: list[SavedStep] = []
        self._turns.append((when, steps))
        try:
            async with aclosing(self._client.stream(request)) as events:
                async for event in events:
                    steps.append(event)
                    yield event
        except Exception:
            steps.append(EndAbruptly())
            raise
        if not _has_ended(steps):
            steps.append(EndAbruptly())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the replies as a scenario, each keyed by the user's messages and its turn index.

        A scenario that is there already is added to, so that several processes can record one
        conversation in turn. It loses only what it had under the same keys.
        """
        path = Path(path).resolve()
        try:
            scenario = parse_scenario(path.read_bytes()) if path.exists() else Scenario()
        except InvalidInputError as error:
            raise InvalidInputError(f"{path} was left as it is. {error}") from error
        # Attempts at one turn replay in order, and the last one stands from then on.
        last = dict(self._turns)
        rules = [
            SavedRule(
                when,
                tuple(steps if _has_ended(steps) else [*steps, Hang()]),
                times=None if steps is last[when] else 1,
            )
            for when, steps in self._turns
        ]
        rules += [rule for rule in scenario.rules if rule.when not in last]
        content = msgspec.to_builtins(replace(scenario, rules=tuple(rules)))
        text = clean_text(json.dumps(content, ensure_ascii=False, indent=2))
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, f"{text}\n".encode(), path.with_name(new_id(".scenario")))


def _has_ended(steps: list[SavedStep]) -> bool:
    return any(isinstance(step, Completed | Error | EndAbruptly) for step in steps)
