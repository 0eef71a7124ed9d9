"""What a reply cost. It may be unknown, but it is never too low."""

from runably_llm._catalog import ModelInfo
from runably_models import Charges, Completed, Usage, UsageDelta

_NO_CHARGES = Charges()


def reply_cost(
    info: ModelInfo | None, usage: Usage, last: Completed | UsageDelta | None
) -> float | None:
    """US dollars, or None if a part has no known price. `last` is the last word on usage."""
    charges = (last and last.charges) or _NO_CHARGES
    if charges.total is not None:
        return charges.total
    if not (standard := info and info.price) or charges.other_fees:
        return None
    tier = charges.service_tier
    price = dict(standard.service_tiers).get(tier) if tier else standard
    if price is None or (charges.searches and standard.search is None):
        return None
    billed = last.billed if isinstance(last, Completed) else None
    tokens = price.of(billed or usage, charges.cache_write_1h_tokens)
    return tokens + charges.searches * (standard.search or 0)
