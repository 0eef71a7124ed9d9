"""What an agent, and those below it, have spent."""

from runably_models import ConversationId, Spent, Usage


class Ledger:
    """A tree's runs are held to the budget together, even while they run side by side."""

    def __init__(self, parent: "Ledger | None" = None) -> None:
        self.usage = Usage()
        self.cost: float | None = 0.0
        """Both since the ledger was made."""
        self._parent = parent
        self._root: Ledger = parent._root if parent else self
        self._spent = Spent()
        self._carried: set[ConversationId] = set()

    @property
    def spent(self) -> Spent:
        """By the whole tree, with what was carried over."""
        return self._root._spent

    def add(self, usage: Usage, cost: float | None) -> None:
        self.usage += usage
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        if self._parent:
            self._parent.add(usage, cost)
        else:
            self._spent = self._spent.plus(usage, cost)

    def carry_over(self, conversation: ConversationId, spent: Spent) -> None:
        """Count what a conversation had spent before, the first time that it is seen."""
        if conversation not in self._root._carried:
            self._root._carried.add(conversation)
            self._root._spent += spent
