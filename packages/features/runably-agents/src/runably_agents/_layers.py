"""Lays stored edits and files over the agents that come as code."""

from collections.abc import Iterable, Mapping

import msgspec

from runably_agents._edits import decode
from runably_agents._markdown import AgentFile, BadFile, key_of
from runably_models import AgentDefinition, AgentId, clean_text
from runably_storage import Record


class Layers:
    """An agent with a layer that cannot be read is withheld: that layer may have restricted it."""

    def __init__(
        self,
        originals: Mapping[AgentId, AgentDefinition],
        edits: Iterable[Record],
        files: Iterable[AgentFile | BadFile],
    ) -> None:
        self._agents = dict(originals)
        self.problems: list[str] = []
        self._withheld: dict[str, str] = {}
        self._files: dict[str, str] = {}
        for record in edits:
            self._add_edit(record)
        self._ids = {key_of(agent): agent for agent in self._agents}
        for file in files:
            self._add_file(file)

    @property
    def agents(self) -> dict[AgentId, AgentDefinition]:
        return {name: agent for name, agent in self._agents.items() if not self.problem_of(name)}

    def problem_of(self, agent: AgentId) -> str | None:
        return self._withheld.get(key_of(agent))

    def file_of(self, agent: AgentId) -> str | None:
        return self._files.get(key_of(agent))

    def _add_edit(self, record: Record) -> None:
        name = record.key
        try:
            self._agents[name] = decode(record).over(self._agents.get(name))
        except msgspec.DecodeError as error:
            advice = "Upgrade Runably, or reset the agent"
            self._withhold(f"the saved agent {name!r}", f"{error}. {advice}", [key_of(name)])

    def _add_file(self, file: AgentFile | BadFile) -> None:
        match file:
            case AgentFile(path, key):
                name = self._ids.setdefault(key, key)
                self._agents[name] = file.over(self._agents.get(name), self._ids)
                self._files[key] = path
                self.problems += (clean_text(f"{path} {note}.") for note in file.notes)
            case BadFile(path, cause, keys):
                self._withhold(path, cause, keys)

    def _withhold(self, source: str, cause: str, keys: Iterable[str]) -> None:
        problem = clean_text(f"Skipped {source}: {cause.removesuffix('.')}.")
        self.problems.append(problem)
        self._withheld.update(dict.fromkeys(keys, problem))
