"""History as Chat Completions messages."""

from collections.abc import Iterable, Iterator
from itertools import count

from runably_llm import Quirk
from runably_llm_http import (
    data_url,
    encode_json,
    nine_character_id,
    safe_call_id,
    safe_tool_name,
)
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    ReasoningPart,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
    lazy_regex,
)
from runably_provider_openai._chat_reasoning import replayed
from runably_provider_openai._requests import NO_OUTPUT, NOTED, Encoder, plain_text, segments

MESSAGE_FIELDS = frozenset({"extra_content", "reasoning_content"})
"""Those of ours that a server may refuse."""
# Gemini 3 refuses a call of the present turn that another model made, unless it bears this.
_CHECKS_SIGNATURES = lazy_regex(r"^(models/)?gemini-(?![12]\b)")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_KIMI_ID = lazy_regex(r"functions\.[\w-]+:\d+")


class MessageEncoder(Encoder, frozen=True):
    def _user(self, message: Message) -> Iterator[JsonObject]:
        if content := self._segments(message.parts):
            yield {"role": "user", "content": _content(content)}

    def _reply(self, message: Message) -> Iterator[JsonObject]:
        text, calls = message.text, message.calls
        if not (text or calls):  # It broke off while reasoning, and an empty reply is refused.
            return
        reply: JsonObject = {"role": "assistant"}
        if Quirk.REASONING_CONTENT_REQUIRED in self.provider.quirks:
            reply |= {"content": "", "reasoning_content": ""}
        if text:
            reply["content"] = text
        own = [
            (part.text, data)
            for part in message.parts
            if isinstance(part, ReasoningPart) and (data := self._own_data(part))
        ]
        signed: dict[int, JsonObject] = {}
        if own:
            reply |= replayed(own, text)
            signed = {data["call"]: data["extra_content"] for _, data in own if "call" in data}
        if "reasoning_content" in self.refused:
            reply = {name: each for name, each in reply.items() if not name.startswith("reasoning")}
        if _CHECKS_SIGNATURES.search(self.model):
            signed.setdefault(0, _UNSIGNED)
        if "extra_content" in self.refused:
            signed.clear()
        ids = [self._call_id(call.call_id, made_here=bool(own)) for call in calls]
        if calls:
            reply["tool_calls"] = [*map(_call, calls, ids, map(signed.get, count()))]
        yield reply
        yield from self._results(calls, ids)

    def _results(self, calls: list[ToolPart], ids: list[str]) -> Iterator[JsonObject]:
        """A tool message holds only text, so images and PDFs follow in one user message."""
        shown: list[Segment] = []
        for call, call_id in zip(calls, ids, strict=True):
            result = call.result
            texts = [result.text] if result and result.text else []
            if isinstance(result, ToolSuccess) and result.attachments:
                attached = self._segments(result.attachments)
                texts += [segment.text for segment in attached if isinstance(segment, TextPart)]
                if media := [each for each in attached if not isinstance(each, TextPart)]:
                    texts.append("[The attachments are in the next user message.]")
                    shown += [TextPart(f"[Attached to the result of call {call_id}]"), *media]
            content = "\n\n".join(texts) or NO_OUTPUT
            yield {"tool_call_id": call_id, "content": content, "role": "tool"}  # See `bridged`.
        if shown:
            yield {"role": "user", "content": _content(shown)}

    def _segments(self, parts: Iterable[Part]) -> list[Segment]:
        return segments(parts, self.provider, pdf_urls=Quirk.OPENROUTER in self.provider.quirks)

    def _call_id(self, call_id: str, *, made_here: bool) -> str:
        if Quirk.NINE_CHARACTER_IDS in self.provider.quirks:
            return nine_character_id(call_id)
        # Signed reasoning may name its call, and Kimi models lose track of calls in another form.
        if made_here or ("kimi" in self.model.lower() and _KIMI_ID.fullmatch(call_id)):
            return call_id
        return safe_call_id(call_id)


def bridged(body: bytes) -> bytes:
    """Mistral refuses a user message straight after a result, so put a reply between them.

    The search is safe, since a string's quotes are escaped, and costs no Python per message.
    """
    result, user = b'"role":"tool"},', b'{"role":"user"'
    return body.replace(result + user, result + NOTED + b"," + user)


def _call(call: ToolPart, call_id: str, extra_content: JsonObject | None) -> JsonObject:
    function = {
        "name": safe_tool_name(call.name),
        "arguments": encode_json(call.arguments).decode(),
    }
    sent = {"id": call_id, "type": "function", "function": function}
    return sent | {"extra_content": extra_content} if extra_content else sent


def _content(content: list[Segment]) -> str | list[JsonObject]:
    """A plain string where that will do, since some servers take nothing else."""
    return plain_text(content) or [*map(_content_part, content)]


def _content_part(segment: Segment) -> JsonObject:
    match segment:
        case TextPart(text):
            return {"type": "text", "text": text}
        case ImagePart():
            return {"type": "image_url", "image_url": {"url": data_url(segment)}}
        case FilePart(name):
            return {"type": "file", "file": {"filename": name, "file_data": data_url(segment)}}
