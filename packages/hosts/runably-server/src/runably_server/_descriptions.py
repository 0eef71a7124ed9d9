"""The schema's names and descriptions, for what a type cannot say about itself at run time."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any, Literal

import runably_sdk as sdk
from runably_server._callbacks import Decision
from runably_server._params import ConversationOrder, OnAsk, OnWait, RequestId
from runably_server._results import WorkflowStatus

ALIASES: tuple[tuple[str, Any, str], ...] = (
    ("Attachment", sdk.Attachment, "An image or a file."),
    (
        "ConversationOrder",
        ConversationOrder,
        '"recent" is a sidebar: the latest used first, and no subagents.',
    ),
    ("Decision", Decision, '"ask" pauses for a person. "reject" also ends the run with an error.'),
    ("Delivery", Literal["steer", "follow_up"], "When a queued message is delivered."),
    ("EarlyAction", sdk.EarlyAction, "What a tool decided while its arguments streamed."),
    ("CacheBreak", sdk.CacheBreak, "Why a request does not extend the one before it."),
    ("Effort", sdk.Effort, "How hard a model reasons."),
    ("MessageDelta", sdk.TextDelta | sdk.ReasoningDelta, "The next piece of a reply."),
    ("OnAsk", OnAsk, "What becomes of a call that needs approval."),
    ("OnWait", OnWait, "What a prompt does if it finds open waits."),
    ("OriginKind", Literal["fork", "workflow", "import"], "What made a conversation."),
    ("Part", sdk.Part, "One part of a message."),
    ("RequestId", RequestId, "A JSON-RPC id. A client that sends only integers gets only those."),
    ("Resource", sdk.Resource, "What a tool call touches."),
    ("Segment", sdk.Segment, "One part of a prompt."),
    ("SessionEvent", sdk.SessionEvent, "Something that happened in a run."),
    ("ToolChoice", Literal["auto", "none", "required"], "Whether the model must call a tool."),
    ("ToolResult", sdk.ToolResult, "How a tool call ended."),
    ("ToolUpdate", sdk.ToolUpdate, "News of a tool call that has not ended."),
    ("WaitRequest", sdk.WaitRequest, "What a paused call waits for."),
    ("WorkflowStatus", WorkflowStatus, "How a run of a workflow ended."),
)
"""Every union and every set of literals has a name, so that a generator need invent none."""

# For the SDK's types that have no docstring, or one that speaks of Python.
_FOR_THE_WIRE = {
    "AbortReason": "Why a tool call has no result of its own.",
    "Ability": "Something that a model can take or do.",
    "AgentDefinition": "An agent: its system prompt, and the tools and model that it uses.",
    "Answer": "The answer to one wait.",
    "Answer.text": 'The reply, or feedback for the model with "deny".',
    "Answer.arguments": 'With "allow", in place of the model\'s.',
    "Answer.result": "A subagent's end. Only the runtime sets this and `spent`.",
    "AnsweredWait": "A wait, and the answer that it got.",
    "CaptureSnapshot": "Keep this file as it is just before the call runs, for undo.",
    "Command": "A shell command.",
    "CompactionEnded": "The history has been summarised, unless there is an `error`.",
    "CompactionStarted": "The history is being summarised.",
    "ConversationState": "A conversation as it is stored.",
    "ConversationStatus": "Where a conversation stands.",
    "ErrorKind": "What ended a run.",
    "ExitReason": "How a run ended.",
    "FilePart": "A file, such as a PDF.",
    "FinishReason": "Why a reply ended.",
    "HookFailed": "A hook reported trouble.",
    "ImagePart": "An image.",
    "Mcp": "A tool of an MCP server.",
    "Message": "A message of the user or of the model.",
    "MessageEnded": "A message is whole. Its calls may still be running.",
    "MessageStarted": "A message has begun. Its id is the one that is stored.",
    "MessageUpdated": "A reply has grown.",
    "PermissionMode": "What a session's calls may do unasked.",
    "ReasoningPart": "A model's reasoning.",
    "ReplyCall": "A call in a reply that is held back.",
    "Role": "Who wrote a message.",
    "RunResult": 'What came of a run. Only with the exit "completed" is its text an answer.',
    "RunResult.parsed": "The answer as JSON, if it has an `output_schema` or a final tool gave it.",
    "RunStarted": "A run has begun.",
    "Session": "Conversations that share a workspace and permissions.",
    "TextDelta": "A piece of a reply's text.",
    "TextPart": "Text.",
    "ToolAborted": "A call that was denied or stopped.",
    "ToolEnded": "A call has its result.",
    "ToolFailure": "A call that failed.",
    "ToolPolicy": "Which tools an agent may call, by name. No `allow` allows all; `deny` wins.",
    "ToolProgress": "What a running tool says of its work.",
    "ToolSuccess": "A call that succeeded. `text` is for the model and `data` is for a UI.",
    "ToolUpdated": "News of a call.",
    "TrustState": "Whether a workspace's own settings count.",
    "TrustStatus": "A workspace's own settings, and whether they count.",
    "TurnEnded": "A reply and its calls have ended.",
    "TurnStarted": "A request is going to the model.",
    "Url": "A URL to fetch.",
    "UsageTotal": "What was used, and what it cost.",
    "Verdict": "The kind of an answer.",
    "WaitAnswered": "A wait has been answered.",
    "WorkflowBudget": "The limits of a workflow's run.",
    "Workspace": "A folder that agents work in.",
}


def describe(cls: type, member: str | None = None) -> str | None:
    """The text for a class or for one of its fields or values, as one paragraph."""
    own = _FOR_THE_WIRE.get(f"{cls.__name__}.{member}" if member else cls.__name__)
    owners = [each for each in cls.__mro__ if each.__module__.startswith("runably_")]
    written = (_docstrings(owner).get(member) for owner in (owners if member else owners[:1]))
    text = own or next(filter(None, written), None)
    return text and " ".join(text.split()).replace(". None ", ". Null ").replace(" None", " null")


@cache
def _docstrings(cls: type) -> dict[str | None, str | None]:
    """A string below a field is not kept at run time, so it is read from the source."""
    (node,) = ast.parse(inspect.getsource(cls)).body
    assert isinstance(node, ast.ClassDef)
    found: dict[str | None, str | None] = {None: ast.get_docstring(node)}
    for pair in pairwise(node.body):
        match pair:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = text
            case _:
                pass
    return found
