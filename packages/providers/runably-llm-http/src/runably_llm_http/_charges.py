"""What a provider says of a reply's bill, in the form that `Completed` takes."""

from msgspec.structs import replace

from runably_models import Charges

_PLAIN = Charges()
_STANDARD = frozenset(
    {"auto", "default", "global", "not_available", "on_demand", "standard", "unspecified"}
)


def noted(charges: Charges, *tiers: str | None) -> Charges | None:
    """With those of the provider's words that may change the price. None if tokens tell it all."""
    if charges == _PLAIN and not any(tiers):
        return None
    words = (tier.lower() for tier in tiers if tier)
    tier = "+".join(word for word in words if word not in _STANDARD)
    charges = replace(charges, service_tier=tier or None)
    return None if charges == _PLAIN else charges
