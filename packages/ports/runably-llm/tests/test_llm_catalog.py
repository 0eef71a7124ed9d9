import pytest

from runably_llm import NoCatalog, Price
from runably_models import ModelRef, Usage


def test_each_token_is_priced_once():
    usage = Usage(1000, 100, cache_read_tokens=600, cache_write_tokens=300, reasoning_tokens=40)
    price = Price(10, 50, cache_read=0, cache_write=20)
    assert price.of(usage) == pytest.approx((100 * 10 + 300 * 20 + 100 * 50) / 1e6)


def test_a_long_prompt_is_priced_whole_at_its_tier():
    price = Price(1, 1, tiers=((100, Price(2, 2)), (200, Price(3, 3))))
    costs = [price.of(Usage(tokens)) * 1e6 for tokens in (100, 101, 201)]
    assert costs == pytest.approx([100, 202, 603])


async def test_the_default_catalog_knows_nothing():
    catalog = NoCatalog()
    await catalog.refresh()
    assert await catalog.lookup(ModelRef("p", "m")) is None
    assert await catalog.list_models() == ()
