"""One turn's search for a request that the provider takes."""

import re
from collections.abc import Callable
from functools import reduce
from itertools import islice

from msgspec.structs import replace

from runably_llm import Endpoint, LlmRequest
from runably_llm_http._attachments import required, suspicion
from runably_llm_http._concessions import NONE, Concessions, memories
from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._omissions import Omissions
from runably_llm_http._plain_tools import plain
from runably_llm_http._preferences import within_catalog
from runably_llm_http._refusals import KINDS, Kind, Refusal
from runably_models import Attachment, ErrorInfo, ErrorKind

_MOST_MENDS = 12
_SEARCHED_CHARACTERS = 4000


class Mending:
    """`sent` and `wire` are the request to try now. Only what worked is remembered."""

    def __init__(
        self,
        request: LlmRequest,
        endpoint: Endpoint,
        route: object,
        encode: Callable[[LlmRequest], WireRequest],
    ) -> None:
        if changes := within_catalog(request.settings, endpoint.info):
            request = replace(request, settings=replace(request.settings, **changes))
        self._asked = request
        self._encode = encode
        self._omissions, self._memories, self._attached = request.cache.reuse(
            Mending,
            (endpoint, route, request.messages[:1], request.prompts),
            lambda: (
                Omissions.of(request, endpoint),
                memories(endpoint, route, request),
                _attached(request),
            ),
        )
        self._known = NONE
        for memory in self._memories.values():
            self._known |= memory.known
        self._trials: dict[Kind, Concessions] = {}
        self._last: tuple[Kind, str] | None = None
        self._tried: set[int] = set()
        with required(self._attached):
            self.sent = self._conceding(self._known)
            self.wire = encode(self.sent)

    def explained(self, error: ErrorInfo, failure: ProviderError) -> ErrorInfo:
        """The error to give up with."""
        if error.kind is ErrorKind.INVALID_REQUEST or "image" in failure.message.lower():
            return replace(error, message=error.message + suspicion(self._attached))
        return error

    def mend(self, failure: ProviderError, *, last_resort: bool = False) -> bool:
        """Move on to another request. False if there is none that could help."""
        self._tried.add(hash(self.wire.body))
        if len(self._tried) > _MOST_MENDS:
            return False
        said = f"{failure.field} {failure.message[:_SEARCHED_CHARACTERS]}".lower()
        refusal = Refusal(said, self._asked, self.sent, self.wire.body, self._known)
        # A trial that drew the very same words was beside the point.
        trials = {kind: way for kind, way in self._trials.items() if (kind, said) != self._last}
        for kind in KINDS:
            if (
                kind.last_resort is last_resort
                and kind.fits(failure)
                and re.search(kind.says, said)
            ):
                for way in kind.ways(refusal):
                    if self._try(trials | {kind: way}):
                        self._last = kind, said
                        return True
        return False

    def succeeded(self) -> None:
        while self._trials:
            kind, way = self._trials.popitem()
            self._memories[kind.scope].known |= way

    def _try(self, trials: dict[Kind, Concessions]) -> bool:
        sent = self._conceding(reduce(Concessions.__or__, trials.values(), self._known))
        wire = self._encode(sent)
        if hash(wire.body) in self._tried:
            return False
        self._trials, self.sent, self.wire = trials, sent, wire
        return True

    def _conceding(self, concessions: Concessions) -> LlmRequest:
        request = self._omissions.filtered(self._asked, concessions)
        if concessions is NONE:
            return request
        changes = {
            name: value
            for (name, asked), value in concessions.settings.items()
            if getattr(request.settings, name) == asked
        }
        return replace(
            request,
            settings=replace(request.settings, **changes),
            output_schema=None if concessions.output_schema else request.output_schema,
            tools=[
                plain(t) if t.name in concessions.tool_schemas else t
                for t in request.tools
                if t.name not in concessions.tools
            ],
            refused=concessions.refused,
        )


def _attached(request: LlmRequest) -> list[Attachment]:
    """To the current prompt."""
    newest_first = (each for each in reversed(request.messages) if each.id in request.prompts)
    prompts = islice(newest_first, len(request.prompts))
    return [part for prompt in prompts for part in prompt.parts if isinstance(part, Attachment)]
