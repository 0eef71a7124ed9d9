"""What a reply cost. It may be unknown, but it is never too low."""

from runably_llm._catalog import ModelInfo
from runably_models import Charges, Completed, Usage

_NO_CHARGES = Charges()
_STANDARD_TIERS = frozenset({"auto", "default", "on_demand", "standard"})


def reply_cost(info: ModelInfo | None, usage: Usage, end: Completed | None) -> float | None:
    """US dollars, or None if a part has no known price. `end` is None if the reply broke off."""
    charges = (end and end.charges) or _NO_CHARGES
    if charges.total is not None:
        return charges.total
    if not (standard := info and info.price) or charges.other_fees:
        return None
    price, tier = standard, charges.service_tier
    if tier and tier not in _STANDARD_TIERS:
        price = dict(standard.service_tiers).get(tier)
    if price is None or (charges.searches and standard.search is None):
        return None
    tokens = price.of((end and end.billed) or usage, charges.cache_write_1h_tokens)
    return tokens + charges.searches * (standard.search or 0)
