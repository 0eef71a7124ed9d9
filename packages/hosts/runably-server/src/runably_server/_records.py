"""The server's methods that manage what is stored. A docstring here is the schema's description."""

from inspect import getdoc

from msgspec import Struct
from msgspec.structs import asdict

from runably_sdk import (
    AgentDefinition,
    ConversationState,
    JsonObject,
    RunablySDK,
    Session,
    TrustStatus,
    UndoResult,
    UsageTotal,
    from_openai,
)
from runably_server import _params as p
from runably_server import _results as r
from runably_server._results import ConversationInfo, Done


def given_fields(params: Struct) -> JsonObject:
    return {key: value for key, value in asdict(params).items() if value is not None}


class RecordMethods:
    def __init__(self, sdk: RunablySDK) -> None:
        self._sdk = sdk

    # Sessions

    async def create_session(self, params: p.CreateSessionParams) -> Session:
        """Make a session, which holds conversations and the permissions that they share."""
        options = asdict(params)
        return await self._sdk.create_session(options.pop("folder"), **options)

    async def get_session(self, params: p.SessionParams) -> Session:
        """One session."""
        return await self._sdk.get_session(params.session)

    async def list_sessions(self, params: p.ListSessionsParams) -> r.SessionList:
        """A page of sessions."""
        return r.SessionList([*await self._sdk.list_sessions(**asdict(params))])

    async def update_session(self, params: p.UpdateSessionParams) -> Session:
        """Change a session. Runs that start from now on see it."""
        return await self._sdk.update_session(**asdict(params))

    async def delete_session(self, params: p.SessionParams) -> Done:
        """Delete a session, with its conversations and remembered approvals."""
        await self._sdk.delete_session(params.session)
        return Done()

    # Conversations

    async def state(self, params: p.StateParams) -> ConversationState:
        """A conversation's status, messages and open waits, as stored."""
        return await self._sdk.state(**asdict(params))

    async def waits(self, params: p.WaitsParams) -> r.WaitList:
        """What people must answer."""
        return r.WaitList([*await self._sdk.waits(**asdict(params))])

    async def usage(self, params: p.UsageParams) -> UsageTotal:
        """What sessions used. Messages that were forked or imported do not count again."""
        return await self._sdk.usage(**given_fields(params))

    async def unfinished(self, params: p.NoParams) -> r.ConversationList:
        """The conversations that a crash, a shutdown, a limit or an error cut short."""
        return r.ConversationList([*map(ConversationInfo.of, await self._sdk.unfinished())])

    async def get_conversation(self, params: p.ConversationParams) -> ConversationInfo:
        """One conversation, without its messages."""
        return ConversationInfo.of(await self._sdk.get_conversation(params.conversation))

    async def list_conversations(self, params: p.ListConversationsParams) -> r.ConversationList:
        """A page of conversations."""
        found = await self._sdk.list_conversations(**asdict(params))
        return r.ConversationList([*map(ConversationInfo.of, found)])

    async def rename_conversation(self, params: p.RenameConversationParams) -> ConversationInfo:
        """Give a conversation a name."""
        return ConversationInfo.of(await self._sdk.rename_conversation(**asdict(params)))

    async def set_metadata(self, params: p.SetMetadataParams) -> ConversationInfo:
        """Replace the client's own notes on a conversation."""
        return ConversationInfo.of(await self._sdk.set_metadata(**asdict(params)))

    async def append(self, params: p.AppendParams) -> ConversationInfo:
        """Add messages, all or none. No model or hook sees them now, and their calls never run."""
        messages, named = from_openai(params.messages), params.conversation
        stored = await self._sdk.append(
            params.session, messages, conversation=named, key=params.key
        )
        return ConversationInfo.of(stored)

    async def delete_conversation(self, params: p.ConversationParams) -> Done:
        """Delete a conversation, with those of its subagents."""
        await self._sdk.delete_conversation(params.conversation)
        return Done()

    async def fork(self, params: p.ForkParams) -> ConversationInfo:
        """Make a new conversation from a copy of another's messages."""
        return ConversationInfo.of(await self._sdk.fork(params.conversation, params.at))

    async def undo(self, params: p.UndoParams) -> UndoResult:
        """Restore the files that `write` and `edit` changed after a message. History stays."""
        return await self._sdk.undo(params.conversation, params.to, force=params.force)

    async def redo(self, params: p.ConversationParams) -> UndoResult:
        """Take back the conversation's latest undo that still stands, if there is one."""
        return await self._sdk.redo(params.conversation)

    # Workspaces, trust and remembered approvals

    async def list_workspaces(self, params: p.PageParams) -> r.WorkspaceList:
        """A page of workspaces."""
        return r.WorkspaceList([*await self._sdk.list_workspaces(**asdict(params))])

    async def trust(self, params: p.FolderParams) -> Done:
        """Let a workspace's own settings count, for as long as they are as they are now."""
        await self._sdk.trust(params.folder)
        return Done()

    async def distrust(self, params: p.FolderParams) -> Done:
        """Take trust back."""
        await self._sdk.distrust(params.folder)
        return Done()

    async def trust_status(self, params: p.FolderParams) -> TrustStatus:
        """Whether a workspace's own settings count."""
        return await self._sdk.trust_status(params.folder)

    async def list_grants(self, params: p.GrantsParams) -> r.GrantList:
        """The approvals that are remembered for a session or a workspace."""
        return r.GrantList([*await self._sdk.list_grants(params.owner)])

    async def revoke_grant(self, params: p.RevokeGrantParams) -> Done:
        """Forget one remembered approval."""
        await self._sdk.revoke_grant(params.owner, params.resource)
        return Done()

    # Agents, models and workflows

    async def list_agents(self, params: p.ListAgentsParams) -> r.AgentList:
        """Every agent."""
        return r.AgentList([*await self._sdk.list_agents(params.folder)])

    async def get_agent(self, params: p.AgentParams) -> AgentDefinition:
        """One agent."""
        return await self._sdk.get_agent(params.agent)

    async def save_agent(self, params: p.SaveAgentParams) -> Done:
        """Store a new agent, or changes to one."""
        await self._sdk.save_agent(params.agent)
        return Done()

    async def reset_agent(self, params: p.AgentParams) -> Done:
        """Drop what `save_agent` stored for an agent."""
        await self._sdk.reset_agent(params.agent)
        return Done()

    async def list_models(self, params: p.ListModelsParams) -> r.ModelList:
        """What the catalog knows now."""
        return r.ModelList([*map(r.ModelSummary.of, await self._sdk.list_models(params.provider))])

    async def list_workflows(self, params: p.NoParams) -> r.WorkflowList:
        """Every workflow."""
        found = self._sdk.list_workflows()
        return r.WorkflowList([r.WorkflowSummary(each.name, getdoc(each) or "") for each in found])
