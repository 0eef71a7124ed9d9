"""The little that is taken from a post, whichever protocol it came in."""

from base64 import b64decode
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException

from runably_http._view import APPROVALS
from runably_sdk import Answer, FilePart, ImagePart, JsonObject, Segment, ToolSpec, Wait

T = TypeVar("T")

_LONGEST_ID = 256


class AnswerError(HTTPException):
    """An answer that cannot be taken. AG-UI reports it in the stream."""


class Decision(Struct, frozen=True):
    """What a person said to the wait with this id."""

    wait: str
    approved: bool | None = None
    text: str | None = None

    def answer(self, wait: Wait, by: str) -> Answer:
        if self.approved is False:
            return Answer.deny(wait.id, self.text or "", by=by)
        if self.approved and wait.kind in APPROVALS:
            return Answer.allow(wait.id, by=by)
        if self.text is not None and wait.kind in ("question", "retry"):
            return Answer.reply(wait.id, self.text, by=by)
        raise AnswerError(400, f"That does not answer {wait.id!r}, a wait of kind {wait.kind!r}.")


class Output(Struct, frozen=True):
    """What the browser says came of a call. It counts only if the call is waiting for that."""

    call: str
    value: Any = None
    error: str | None = None

    def answer(self, wait: Wait, by: str) -> Answer:
        if wait.kind == "question":
            if self.error is not None:
                return Answer.deny(wait.id, self.error, by=by)
            text = self.value if isinstance(self.value, str) else to_json(self.value)
            return Answer.reply(wait.id, text, by=by)
        if self.error is not None:
            return Answer.failed(wait.id, self.error, by=by)
        return Answer.returned(wait.id, self.value, by=by)


class Post(Struct, frozen=True, kw_only=True):
    chat: str
    message: str | None = None
    """The browser's id for the user's message, if the post ends with one."""
    parts: tuple[Segment, ...] = ()
    regenerate: bool = False
    edit: bool = False
    decisions: tuple[Decision, ...] = ()
    outputs: tuple[Output, ...] = ()
    tools: tuple[ToolSpec, ...] | None = None
    """The browser's own, in a protocol that declares them."""
    reply_to: str | None = None
    """The prompt whose reply is asked for. None for the latest."""
    steps: int = 0
    """How many steps of that reply the browser holds."""

    def __post_init__(self) -> None:
        for name in (self.chat, self.message):
            if name is not None:
                checked_id(name)


def checked_id(name: str) -> str:
    if not (0 < len(name) <= _LONGEST_ID and name.isprintable()):
        raise HTTPException(400, f"An id has 1 to {_LONGEST_ID} printable characters.")
    return name


def decoded(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not what this route takes: {error}") from None


def attachment(media_type: str, data: str | None, name: str | None) -> Segment:
    """`data` is base64, or None for a link, which neither this host nor a provider may fetch."""
    if data is None:
        raise HTTPException(400, "A file must be sent inline, as base64. No URL is fetched.")
    try:
        content = b64decode(data, validate=True)
    except ValueError:
        raise HTTPException(400, "A file's data is not valid base64.") from None
    if media_type.startswith("image/") and media_type != "image/svg+xml":  # That one is text.
        return ImagePart(media_type, content)
    return FilePart(name or "attachment", media_type or "application/octet-stream", content)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def structured(text: str) -> Any:
    """A result is stored as text. A page expects an object or a list to be one again."""
    try:
        return msgspec.json.decode(text, type=dict[str, Any] | list[Any])
    except (msgspec.DecodeError, RecursionError):
        return text


def given(**fields: object) -> JsonObject:
    """Both clients refuse a null where a field is optional."""
    return {name: value for name, value in fields.items() if value is not None}
