"""Finds, changes and resets agents' definitions."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runably_agents._builtin import BUILT_IN_AGENTS, CODE, COMPACTION
from runably_agents._edits import Edit, Edits
from runably_disk import personal_folders
from runably_log import Component, get_logger
from runably_models import (
    AgentDefinition,
    AgentId,
    ConfigurationError,
    InvalidInputError,
    ModelRef,
    NotFoundError,
    RunInfo,
    Session,
    storable,
)
from runably_storage import RecordStore

if TYPE_CHECKING:
    from runably_agents._layers import Layers

_PLAIN = AgentDefinition("assistant")
_BUILT_IN = {agent.id: agent for agent in BUILT_IN_AGENTS}
_NOT_ABOUT_CODE = ("general", "advisor")


class AgentCatalog:
    """Five layers, each over the one before: the built-ins, the host's `agents`, saved edits, the
    Markdown files in the user's folders, and those of a trusted repository.

    `tools` names the host's own tools, so that a file may deny them.
    """

    def __init__(
        self,
        agents: Iterable[AgentDefinition],
        records: RecordStore,
        user_folder: Path,
        tools: Iterable[str] = (),
    ) -> None:
        self._given = {agent.id: agent for agent in agents}
        self._originals = _BUILT_IN | self._given
        self._edits = Edits(records)
        self._user_folder = user_folder
        self._host_tools = frozenset(tools)
        self._logged: Sequence[str] = ()

    async def visible(
        self, session: Session, trusted_files: Mapping[str, bytes]
    ) -> Mapping[AgentId, AgentDefinition]:
        """The agents that a session may run or hand work to. `compaction` is the runtime's own."""
        layers = await self._layers(trusted_files, for_coding=bool(session.workspace))
        return {
            name: agent
            for name, agent in layers.agents.items()
            if name != COMPACTION and (session.agents is None or name in session.agents)
        }

    async def delegates(self, run: RunInfo) -> dict[AgentId, AgentDefinition]:
        """The agents that a run may hand work to. With no workspace, only those that it was given.

        If it was given none, the `agent` tool itself stands for the two that are not about code.
        """
        agents, named = await self.visible(run.session, run.trusted_files), run.agent.delegates
        if named is None and not run.root:
            named = await self.given(run) or _NOT_ABOUT_CODE
        return {name: agent for name, agent in agents.items() if named is None or name in named}

    async def given(self, run: RunInfo) -> Collection[str]:
        """The agents that someone chose for a run, as against those that merely ship."""
        for named in run.agent.delegates, run.session.agents:
            if named is not None:
                return named
        saved = {record.key for record in await self._edits.all()}
        return {*self._given, *saved.difference(_BUILT_IN)} - {COMPACTION}

    def default_for(self, session: Session) -> AgentId | AgentDefinition:
        """`code` in a workspace, and elsewhere the model with no instructions.

        A session that is narrowed gets `code` if it may have it, or else the first that it names.
        """
        if session.agents is None:
            return CODE if session.workspace else _PLAIN
        return CODE if CODE in session.agents else next(iter(session.agents), CODE)

    async def problems(self, trusted_files: Mapping[str, bytes]) -> list[str]:
        """What was skipped, and why."""
        return (await self._layers(trusted_files)).problems

    async def list(self, trusted_files: Mapping[str, bytes] = {}) -> Sequence[AgentDefinition]:
        """Every agent, the built-ins first."""
        return [*(await self._layers(trusted_files)).agents.values()]

    async def get(self, agent: AgentId) -> AgentDefinition:
        layers = await self._layers({})
        if problem := layers.problem_of(agent):
            raise ConfigurationError(f"The agent {agent!r} cannot be used. {problem}")
        if not (definition := layers.agents.get(agent)):
            raise NotFoundError("agent", agent)
        return definition

    async def save(self, agent: AgentDefinition) -> None:
        """Add or change an agent. A field that is as it ships goes on following what ships."""
        agent = _checked(agent)
        _require_no_file(await self._layers({}), agent.id)
        await self._edits.put(Edit.between(self._originals.get(agent.id), agent))

    async def reset(self, agent: AgentId) -> None:
        """Drop what was saved. An agent that came as code is as it was, and any other is gone."""
        layers = await self._layers({})
        _require_no_file(layers, agent)
        if agent not in layers.agents and not layers.problem_of(agent):
            raise NotFoundError("agent", agent)
        await self._edits.drop(agent)

    async def _layers(
        self, trusted_files: Mapping[str, bytes], *, for_coding: bool = True
    ) -> "Layers":
        """Only `for_coding` do the files count that the user keeps for other coding agents."""
        from runably_agents._files import find_files
        from runably_agents._layers import Layers

        shared = [folder / "agents" for folder in personal_folders()] if for_coding else []
        files = await asyncio.to_thread(
            find_files, [self._user_folder, *shared], trusted_files, self._host_tools
        )
        layers = Layers(self._originals, await self._edits.all(), files)
        for problem in layers.problems:
            if problem not in self._logged:
                get_logger(Component.SESSION).warning("%s", problem)
        self._logged = tuple(layers.problems)
        return layers


def _checked(agent: AgentDefinition) -> AgentDefinition:
    try:
        agent = storable(agent)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"That agent cannot be saved: {error}.") from error
    if agent.id.split() != [agent.id]:
        raise InvalidInputError(f"{agent.id!r} cannot be an agent's id. Use one word.")
    if agent.model is not None:
        ModelRef.parse(agent.model)
    return agent


def _require_no_file(layers: "Layers", agent: AgentId) -> None:
    if path := layers.file_of(agent):
        raise InvalidInputError(f"The agent {agent!r} is set by {path}. Edit or delete that file.")
