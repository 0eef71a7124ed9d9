"""What a whole tree of agents has spent."""

from runably_models import ConversationId, Spent, Usage


class Ledger:
    """Runs that share one are held to their budget together, even while they run side by side."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.cost: float | None = 0.0
        """Both since the ledger was made."""
        self.spent = Spent()
        """That, and what was carried over."""
        self._carried: set[ConversationId] = set()

    def add(self, usage: Usage, cost: float | None) -> None:
        self.usage += usage
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        self.spent = self.spent.plus(usage, cost)

    def carry_over(self, conversation: ConversationId, spent: Spent) -> None:
        """Count what a conversation had spent before, the first time that it is seen."""
        if conversation not in self._carried:
            self._carried.add(conversation)
            self.spent += spent
