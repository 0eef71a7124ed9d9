"""Builds one scripted reply."""

from msgspec import Struct, json

from runably_functions import to_json_value
from runably_models import (
    Completed,
    Created,
    Error,
    ErrorInfo,
    ErrorKind,
    FinishReason,
    InvalidInputError,
    JsonObject,
    Opaque,
    ReasoningDelta,
    StreamEvent,
    Usage,
    UsageDelta,
)
from runably_provider_mock._steps import (
    Call,
    EarlyCall,
    EndAbruptly,
    Gate,
    Hang,
    Pause,
    Step,
    natural_finish,
)


class Turn(Struct, frozen=True):
    """One reply of the model, step by step. Each method returns a new, longer turn.

    A turn completes by itself unless it is told how to end. It can fail at open (`error` alone),
    after its content (`error` or `end_abruptly` last), or by never finishing (`hang`).
    """

    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if type(self.steps) is not tuple:
            raise InvalidInputError("`Turn()` takes no content. Write `Turn().text(...)`.")

    def created(self, response_id: str = "") -> "Turn":
        return self._then(Created(response_id))

    def text(self, *pieces: str) -> "Turn":
        """Each piece is one delta."""
        return self._then(*pieces)

    def json(self, value: object) -> "Turn":
        """Typed output: any value that `output` can give, as the text that a model writes."""
        return self.text(json.encode(to_json_value(value)).decode())

    def reasoning(self, text: str, *, opaque: Opaque | None = None) -> "Turn":
        return self._then(ReasoningDelta(text, opaque))

    def tool_call(
        self,
        name: str,
        arguments: JsonObject | str | None = None,
        *,
        call_id: str | None = None,
        chunk_size: int | None = None,
        cut_off: bool = False,
    ) -> "Turn":
        """Call a tool.

        Args:
            arguments: An object, or the raw text that the model writes, valid or not.
            call_id: The provider's id. By default it is unique in the conversation.
            chunk_size: How many characters of the arguments come at a time. By default, all.
            cut_off: The token limit ends the reply inside the call. An object loses its closing
                brace, and raw text is sent as it is.
        """
        if chunk_size is not None and chunk_size < 1:
            raise InvalidInputError(f"`chunk_size` is {chunk_size}. It must be at least 1.")
        written: JsonObject | str = {} if arguments is None else to_json_value(arguments)
        return self._then(Call(name, written, call_id, chunk_size, cut_off))

    def tool_call_early(
        self,
        name: str,
        arguments: JsonObject,
        *,
        call_id: str | None = None,
        until: Gate | None = None,
    ) -> "Turn":
        """Call a tool one argument at a time. The last is held back `until`, as in `wait`."""
        return self._then(EarlyCall(name, to_json_value(arguments), call_id, until=until))

    def usage(self, usage: Usage) -> "Turn":
        """Report tokens on the way. They add up."""
        return self._then(UsageDelta(usage))

    def event(self, *events: StreamEvent) -> "Turn":
        """Send events as they are, even ones that break the protocol."""
        return self._then(*events)

    def wait(self, until: Gate) -> "Turn":
        """Hold the stream here, on an `asyncio.Event` or an awaitable.

        A function is called instead, each time the turn gets here, and awaited if it is async.
        """
        return self._then(Pause(until))

    def completed(
        self, finish: FinishReason | None = None, *, usage: Usage | None = None, detail: str = ""
    ) -> "Turn":
        """End the reply. By default, `finish` is what a provider would say."""
        return self._then(
            Completed(FinishReason(finish or natural_finish(self.steps)), usage, detail)
        )

    def error(
        self, kind: ErrorKind = ErrorKind.SERVER, message: str = "Scripted failure."
    ) -> "Turn":
        """End with a provider's failure."""
        return self._then(Error(ErrorInfo(ErrorKind(kind), message)))

    def hang(self) -> "Turn":
        """Go silent until the stream is closed."""
        return self._then(Hang())

    def end_abruptly(self) -> "Turn":
        """End with neither a finish nor an error, as a faulty client would."""
        return self._then(EndAbruptly())

    def _then(self, *steps: Step) -> "Turn":
        return Turn(self.steps + steps)
