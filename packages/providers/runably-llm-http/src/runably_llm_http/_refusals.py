"""The kinds of refusal that another request can get past, as one table for all dialects.

A row says how the kind is known, and the ways to give way, the least first. A way that leaves the
body as it was is passed over, so a row need not know which dialect sends what, and a field that
the host gave in `extra` is never dropped.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from runably_llm import LlmRequest
from runably_llm_http._concessions import Concessions, Scope
from runably_llm_http._errors import ProviderError
from runably_llm_http._omissions import is_signed, media_in
from runably_llm_http._plain_tools import pointed_at
from runably_llm_http._preferences import limit_in, other_effort, other_limit
from runably_llm_http._wording import OUTPUT_LIMIT
from runably_models import ErrorKind

REPEATED_ROLES = "repeated roles"
"""In `LlmRequest.refused`: the user and the model must take turns."""
SYSTEM_ROLE = "system role"
"""In `LlmRequest.refused`: the system prompt must go as the user's."""

_LIMIT = rf"{OUTPUT_LIMIT}|\d (in|for) the (completion|output)"
_LEAST_GUESS = 1024  # For an output limit.
_UNSUPPORTED = r"support|unknown|unrecogni|extra|unexpected|not (allowed|permitted)"
_WINDOW = r"context|input.{0,3}tokens|max_model_len"
_PROMPT = r"inputs?\W{0,3}(tokens|length)|prompt|messages"
_EFFORT = r"effort|reasoning(?!_content)|think"
_OUR_FIELDS = (
    "cache_control display eager_input_streaming extra_content include prompt_cache_key "
    "includeServerSideToolInvocations reasoning_content session_id store stream_options summary "
    "includeThoughts tool_stream"
)
_OTHER_WORDS = {
    "cache_control": "cache.?(control|point)|prompt caching",
    "include": r"\binclude\b|encrypted content is not supported",
    "includeServerSideToolInvocations": "server.?side.?tool.?invocations",
    "includeThoughts": "include.?thoughts|thinking.?config|thinking is not",
    "reasoning_content": r"reasoning_(content|details)|messages\W.*\Wreasoning\b",
    # A server that knows this field keeps the conversation unless it is told not to.
    "store": r"(unknown|unrecogni[sz]ed|unsupported) (\w+ ){0,3}\w+\W+store\b|\bstore\W+extra in",
    "stream_options": "stream.?options|include_usage",
    "summary": "summar(y|ies)",
}


class Refusal(Struct, frozen=True):
    said: str
    """The provider's words, in lower case."""
    asked: LlmRequest
    sent: LlmRequest
    body: bytes
    known: Concessions
    """What was given up before this turn."""


def _invalid(failure: ProviderError) -> bool:
    return failure.kind is ErrorKind.INVALID_REQUEST and not failure.retry


def _invalid_or(*kinds: ErrorKind) -> Callable[[ProviderError], bool]:
    return lambda failure: _invalid(failure) or failure.kind in kinds


# Local servers refuse with a 500, and routers with a 404.
_mislabelled = _invalid_or(ErrorKind.SERVER, ErrorKind.MODEL_NOT_FOUND)


def _unsupported(failure: ProviderError) -> bool:
    """An outage that happens to quote a field must not cost the field."""
    said = failure.message.lower()
    return _invalid(failure) or (_mislabelled(failure) and bool(re.search(_UNSUPPORTED, said)))


class Kind(Struct, frozen=True, eq=False):
    says: str
    """A pattern to find in the provider's words."""
    ways: Callable[[Refusal], Iterable[Concessions]]
    scope: Scope = Scope.ENDPOINT
    fits: Callable[[ProviderError], bool] = _invalid
    last_resort: bool = False
    """Whether it waits until the plain retries are spent."""


def _without(*names: str) -> Callable[[Refusal], Iterable[Concessions]]:
    return lambda _: [Concessions(refused=frozenset(names))]


def _instead(refusal: Refusal, setting: str, value: object) -> Concessions:
    return Concessions(settings={(setting, getattr(refusal.asked.settings, setting)): value})


def _temperature(refusal: Refusal) -> Iterator[Concessions]:
    yield _instead(refusal, "temperature", None)


def _tool_choice(refusal: Refusal) -> Iterator[Concessions]:
    if refusal.sent.settings.tool_choice == "auto":  # The others are orders.
        yield _instead(refusal, "tool_choice", None)


def _effort(refusal: Refusal) -> Iterator[Concessions]:
    if sent := refusal.sent.settings.reasoning_effort:
        yield _instead(refusal, "reasoning_effort", other_effort(sent, refusal.said))
        yield _instead(refusal, "reasoning_effort", None)


def _limit_size(refusal: Refusal) -> Iterator[Concessions]:
    if (sent := _limit_at_fault(refusal)) and (limit := other_limit(sent, refusal.said)):
        yield _instead(refusal, "max_output_tokens", limit)


def _lower_limit(refusal: Refusal) -> Iterator[Concessions]:
    """The refusal gives no size, and without a limit some services stop very early."""
    if (half := _limit_at_fault(refusal) // 2) >= _LEAST_GUESS:
        yield _instead(refusal, "max_output_tokens", half)


def _limit_at_fault(refusal: Refusal) -> int:
    return 0 if re.search(_PROMPT, refusal.said) else _our_limit(refusal)


def _our_limit(refusal: Refusal) -> int:
    return 0 if _LIMIT_NAMES & refusal.asked.settings.extra.keys() else limit_in(refusal.body)


def _limit_name(refusal: Refusal) -> Iterator[Concessions]:
    for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if f'"{name}":'.encode() in refusal.body:
            yield Concessions(refused=refusal.sent.refused & _LIMIT_NAMES | {name})


def _no_limit(refusal: Refusal) -> Iterator[Concessions]:
    """The prompt leaves less room than the limit asks for, so the window is the limit."""
    yield Concessions(refused=_LIMIT_NAMES)
    # Some dialects must send one. If the prompt is the larger, a compaction is the cure.
    if (half := _our_limit(refusal) // 2) >= max(_LEAST_GUESS, len(refusal.body) // 8):
        yield _instead(refusal, "max_output_tokens", half)


def _tool_schemas(refusal: Refusal) -> Iterator[Concessions]:
    """A provider names one tool at a time, so those that it named before stay as they are."""
    asked, sent = refusal.asked.tools, refusal.sent.tools
    changed = frozenset(tool.name for tool in sent if tool not in asked)
    gone = frozenset(tool.name for tool in asked) - {tool.name for tool in sent}
    named, every = pointed_at(refusal.said, sent), {tool.name for tool in sent}
    of_servers = {name for name in every if name.startswith("mcp__")}
    yield Concessions(tool_schemas=changed | named, tools=gone)
    yield Concessions(tool_schemas=changed, tools=gone | (named & of_servers))
    # The refusal names none, and a server's tool is the likelier cause.
    yield Concessions(tool_schemas=changed | of_servers, tools=gone)
    yield Concessions(tool_schemas=changed | every, tools=gone)
    yield Concessions(tools=gone | of_servers)


def _container(refusal: Refusal) -> Iterator[Concessions]:
    if found := re.search(rb'"container":"([^"]+)"', refusal.body):
        yield Concessions(refused=frozenset({found[1].decode()}))


def _reasoning(refusal: Refusal) -> Iterator[Concessions]:
    """A signature dies with, say, the account that it was made for."""
    signed = (each.id for each in refusal.asked.messages if any(map(is_signed, each.parts)))
    yield Concessions(reasoning=frozenset(signed))


def _media(refusal: Refusal) -> Iterator[Concessions]:
    """The newest goes last, and one bad image does not hide the rest."""
    every = (place for message in refusal.asked.messages for place in media_in(message))
    if shown := [place for place in every if place not in refusal.known.media]:
        older = [place for place in shown if place[0] != shown[-1][0]]
        for guess in (older, shown[:-1], shown[len(older) :], shown):
            if guess:
                yield Concessions(media=frozenset(guess))


_LIMIT_NAMES = frozenset({"max_tokens", "max_completion_tokens", "max_output_tokens"})
KINDS = (
    *(
        Kind(_OTHER_WORDS.get(name, name), _without(name), fits=_unsupported)
        for name in _OUR_FIELDS.split()
    ),
    Kind("temperature", _temperature, fits=_unsupported),
    Kind("tool.?choice", _tool_choice, fits=_unsupported),
    Kind(_LIMIT, _limit_size),
    Kind(
        f"(?s)^(?=.*({_LIMIT})).*({_WINDOW})",
        _no_limit,
        Scope.RUN,
        _invalid_or(ErrorKind.CONTEXT_OVERFLOW),
    ),
    Kind(f"(?s)^(?=.*({_LIMIT})).*({_UNSUPPORTED}|instead)", _limit_name),
    Kind(_LIMIT, _lower_limit),
    Kind(
        r"\balternat(e|ing)\b|(successive|consecutive) \W?(user|messages|roles)"
        r"|unexpected role|expected last role",
        _without(REPEATED_ROLES),
        fits=_mislabelled,
    ),
    Kind(
        r"system (role|messages?|prompts?) (is |are )?not (supported|allowed)"
        r"|(not|n't) support (the )?\W?system|developer instruction is not enabled"
        r"|only user and assistant roles",
        _without(SYSTEM_ROLE, REPEATED_ROLES),
        fits=_mislabelled,
    ),
    # The system prompt still asks for the answer's shape, and the loop checks it.
    Kind(
        r"response.?format|schema|text\.format|output.(config|format)(?!\.effort)"
        r"|grammar|initiali[sz]e samplers",
        lambda _: [Concessions(output_schema=True)],
        Scope.RUN,
        _mislabelled,
    ),
    Kind(
        r"schema|(function|\d\]?)\.parameters|function.?declarations|grammar",
        _tool_schemas,
        Scope.CONVERSATION,
    ),
    Kind(
        r"encrypted.content|signature|thinking\W+blocks?|type '(reasoning|\w+_call)'"
        r"|different conversation",
        _reasoning,
        Scope.CONVERSATION,
    ),
    # If it also names the history or the tools, other conversations may keep their effort.
    Kind(
        f"(?s)^(?!.*(tool|block|message|item|signature|encrypted)).*({_EFFORT})",
        _effort,
        fits=_unsupported,
    ),
    Kind(_EFFORT, _effort, Scope.CONVERSATION),
    Kind("container", _container, Scope.CONVERSATION, _mislabelled),
    # OpenAI finds a container by the calls that go back, which are kept as reasoning is.
    Kind("container", _reasoning, Scope.CONVERSATION, _invalid_or(ErrorKind.MODEL_NOT_FOUND)),
    # An expired container may also give a bare 500.
    Kind("", _container, Scope.CONVERSATION, lambda failure: failure.status == 500, True),
    Kind(
        r"image.(input|url)|image: unknown format|(load|decode|process|support) image"
        r"|multi.?modal|\bvision\b",
        _media,
        Scope.CONVERSATION,
        lambda failure: _mislabelled(failure) and not _invalid(failure),
    ),
    # Many refuse an attachment without naming it, as Gemini does with "an invalid argument".
    Kind("", _media, Scope.CONVERSATION, lambda each: _invalid(each) or each.status == 413),
)
