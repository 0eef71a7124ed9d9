"""How full the window is, for one model in one run."""

import math
from collections.abc import Sequence

from runably_compaction import _sizes
from runably_loop import BoundModel, History, NextTurn
from runably_models import Message

_FAIR_SAMPLE = 1000
"""A shorter request is much the provider's own framing, so it counts for less in the scale."""
_BESIDE_THE_PROMPT = 0.1
_LEAST_WINDOW = 32_000
_LEAST_SCALE, _MOST_SCALE = 0.5, 4.0


class Gauge:
    """Measures each message once. Sizes are in rough tokens, and the window is scaled to match."""

    def __init__(self, turn: NextTurn, limit: int | None, threshold: float) -> None:
        self.model: BoundModel = turn.model
        self.preamble = _sizes.of_preamble(turn)
        self.size = self.preamble
        """Of the request that is about to go out."""
        self.prompt = 0
        """Of the part that is never cut. It is measured only when a compaction is due."""
        self.overflows = 0
        """How many requests in a row the provider has refused for their size."""
        self._limit = limit or math.inf
        self._threshold = threshold
        self._scale = 1.0
        self._refused = math.inf
        self._left = 0.0
        self._wanted = math.inf
        self._seen = 0
        self._cache = turn.spec.cache
        self._rewrites: int = turn.history.rewrites

    @property
    def window(self) -> float:
        return min(self._limit / self._scale, self._refused)

    @property
    def mark(self) -> float:
        return self.window * self._threshold

    @property
    def room(self) -> float:
        """For the history. An overflow does not say by how much, so each in a row halves it."""
        return min((self.mark - self.preamble) / 2 ** max(self.overflows - 1, 0), self._wanted)

    @property
    def most(self) -> float:
        """The largest history that may still fit."""
        if self.overflows:
            return max(self.room, self.prompt + self.room * _BESIDE_THE_PROMPT)
        return self.window - self.preamble

    @property
    def prompt_too_big(self) -> bool:
        return self.preamble + self.prompt > self._limit / self._scale

    @property
    def too_big(self) -> bool:
        return bool(self.overflows) or self.size > self.window

    @property
    def due(self) -> bool:
        """A history that stayed near the mark must use half of what was left before another go."""
        return self.too_big or self.size > max(self.mark, (self._left + self.window) / 2)

    def tokens(self, size: float) -> int:
        """A size as the model would count it."""
        return round(size * self._scale)

    def read(self, turn: NextTurn) -> None:
        self._catch_up(turn.history)
        self.overflows = self.overflows + 1 if turn.overflowed else 0
        if turn.overflowed:
            self._refused = min(self._refused, self.size)
        if self.due:
            prompts = turn.history.prompts
            self.prompt = _sizes.of_messages(m for m in turn.history.messages if m.id in prompts)

    def aim_at_half(self) -> None:
        self._wanted = (self.size - self.preamble) / 2
        if self._limit == math.inf:  # The window is at least what it has held so far.
            self._limit = max(self.size, _LEAST_WINDOW)

    def note_success(self, history: History) -> None:
        self._catch_up(history)
        self._left = self.size

    def note_failure(self) -> None:
        """Nothing is due again until the window is full."""
        self._left = self.window

    def _catch_up(self, history: History) -> None:
        if history.rewrites != self._rewrites:
            self._rewrites, self._seen, self.size = history.rewrites, 0, self.preamble
        messages = history.messages
        new = messages[self._seen :]
        if self._seen:
            sizes = [*map(_sizes.of_message, new)]
        else:  # An earlier run has measured most of them.
            sizes = self._cache.encode(Gauge, new, _sizes.of_message)
        self._seen, self.size = len(messages), self.size + sum(sizes)
        self._calibrate(new, sizes)

    def _calibrate(self, messages: Sequence[Message], sizes: Sequence[float]) -> None:
        """The last reply's usage is the true size of all that came before it."""
        before = self.size
        for message, size in zip(reversed(messages), reversed(sizes), strict=True):
            before -= size
            if message.usage and message.usage.input_tokens and message.model == self.model.name:
                padding = max(_FAIR_SAMPLE - before, 0)
                ratio = (message.usage.input_tokens + padding) / (before + padding)
                self._scale = min(max(ratio, _LEAST_SCALE), _MOST_SCALE)
                return
