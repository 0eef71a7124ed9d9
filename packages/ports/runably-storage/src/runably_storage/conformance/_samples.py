"""The values that the suites store."""

import runably_models as m
from runably_storage._values import QueuedInput

LONG_TTL = 3600.0

WORKSPACE = m.WorkspaceId("workspace")
SESSION = m.SessionId("session")
OTHER_SESSION = m.SessionId("other session")
CHAT = m.ConversationId("chat")
OTHER_CHAT = m.ConversationId("other chat")
PART = m.PartId("part")

AWKWARD = "a\0b\r\n'\"\\u0000 %_ \u2028\ufeff\uffff e\u0301 \u00e9 \U0001f600 "
NOT_UNICODE = "\ud800"
EVERY_BYTE = bytes(range(256))

LOOKALIKES = (
    "b",
    "a",
    "A",
    "a ",
    "a\0",
    "a\0b",
    "e\u0301",
    "\u00e9",
    "1",
    "01",
    "",
    "../a",
    AWKWARD,
)
"""Ids that a careless store takes for one another, in no sorted order."""


def marks(*names: object) -> list[m.Entry]:
    """Small entries that can be told apart."""
    return [m.RunOpened(m.RunId(str(name))) for name in names]


def said(text: str, at: float = 0.0) -> m.Entry:
    """A prompt, whose id is its text."""
    return m.MessageAdded(m.Message(m.MessageId(text), m.Role.USER, (m.TextPart(text),), at))


def wait(name: str, request: m.WaitRequest | None = None) -> m.Wait:
    request = request or m.Question(AWKWARD, ("yes", "no"))
    return m.Wait(m.WaitId(name), CHAT, m.PartId(name), "tool", {"list": [1]}, request)


def queued(name: str, conversation: m.ConversationId = CHAT) -> QueuedInput:
    segments = (m.TextPart(AWKWARD), m.ImagePart("image/png", EVERY_BYTE))
    return QueuedInput(m.MessageId(name), conversation, "steer", segments)


def every_entry() -> list[m.Entry]:
    """Each kind of entry, part, result and wait."""
    part = m.PartId("part")
    value: m.JsonObject = {"z": AWKWARD, AWKWARD: [2**53 + 1, 0.1, None, True], "a": {}}
    data = m.ToolData("kind", value)
    error = m.ErrorInfo(m.ErrorKind.SERVER, AWKWARD)
    image = m.ImagePart("image/png", EVERY_BYTE)
    segments = (m.TextPart(AWKWARD), image, m.FilePart(AWKWARD, "text/plain", b""))
    requests = (
        m.Approval("agent", m.WritePath("/a"), preview=m.Preview("diff", data, "basis")),
        m.RetryChoice("failure", ("again",)),
        m.Question(AWKWARD),
        m.Until(1.5),
        m.OutsideResult({"type": "string"}),
        m.Delegation(OTHER_CHAT, AWKWARD),
    )
    return [
        m.RunOpened(m.RunId("run")),
        m.MessageAdded(m.Message(m.MessageId("user"), m.Role.USER, segments, 1.7e9 + 1e-6)),
        m.MessageAdded(m.Message(m.MessageId("reply"), m.Role.ASSISTANT)),
        m.PartAdded(m.ReasoningPart(AWKWARD, m.Opaque("provider", "model", value))),
        m.PartAdded(m.ToolPart(part, m.ToolCallId("call"), "tool", value)),
        m.PartAdded(m.ToolPart(m.PartId("inner"), m.ToolCallId("id"), "tool", value, script=part)),
        m.CallSettled(m.PartId("inner"), m.ToolSuccess(AWKWARD), in_script=True),
        m.PartAdded(m.ProviderCall("call", "web_search", value)),
        m.PartAdded(m.ProviderResult("call", AWKWARD, failed=True)),
        m.PartAdded(m.Source("https://example.org", AWKWARD)),
        m.PartAdded(m.ErrorPart(error)),
        m.ReplyFinished(m.FinishReason.TOOL_CALLS, m.Usage(5, 4, 3, 2, 1)),
        *(m.CallParked(wait(part, request)) for request in requests),
        m.CallAnswered(m.Answer.allow(part, arguments=value, remember=m.Remember.SESSION)),
        m.CallStarted(part, {}),
        m.CallReset(part),
        m.CallStarted(part),
        m.CallSettled(part, m.ToolSuccess(AWKWARD, data, (image,))),
        m.CallSettled(part, m.ToolFailure("failed", recoverable=True, retry_options=("again",))),
        m.CallSettled(part, m.ToolAborted("stopped", reason=m.AbortReason.OUTCOME_UNKNOWN)),
        m.UsageAdded(m.Usage(2, 1), 0.1),
        m.SetupChanged("a/b", "f" * 64, breaks=("tools",), texts={"f" * 64: AWKWARD}),
        m.AsideAsked(1, m.Message(m.MessageId("aside"), m.Role.USER, (m.TextPart(AWKWARD),))),
        m.HistoryReplaced((m.Message(m.MessageId("summary"), m.Role.USER, segments),)),
        m.Request(m.RunId("run"), 1.5, config=value, output=value),
        m.ChildCounted(OTHER_CHAT, m.Tally(m.Usage(2, 1), 0.1)),
        m.HookReported(m.HookError(AWKWARD)),
        m.RunParked(),
        m.InstructionsSet(AWKWARD, AWKWARD),
        m.TextRemoved(),
        m.RunClosed(m.ExitReason.ERROR, error),
    ]
