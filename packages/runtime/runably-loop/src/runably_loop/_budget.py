"""What one `send` may spend, across its pauses."""

from runably_loop._config import LoopConfig
from runably_models import FinishReason, Role, Transcript


class Budget:
    def __init__(self, config: LoopConfig, transcript: Transcript) -> None:
        self.turns = 0
        self.unmetered = False
        """There is a budget, and a reply came with no usage to count against it."""
        self._config = config
        self._transcript = transcript
        self._seen = transcript.task_start
        self._tokens = 0
        self._cost = 0.0

    def update(self) -> None:
        """Count the replies that have ended since the last time."""
        messages = self._transcript.messages
        for reply in messages[self._seen :]:
            self.turns += reply.role is Role.ASSISTANT
            self._cost += reply.cost or 0
            if reply.usage:
                self._tokens += reply.usage.input_tokens + reply.usage.output_tokens
            elif reply.finish not in (None, FinishReason.BROKEN_OFF):
                self.unmetered = bool(self._config.token_budget or self._config.cost_budget)
        self._seen = len(messages)

    @property
    def spent(self) -> bool:
        limits = (self._tokens, self._config.token_budget), (self._cost, self._config.cost_budget)
        return any(limit is not None and used >= limit for used, limit in limits)
