from runably_llm import ModelInfo, Price
from runably_models import ModelRef
from runably_provider_mock import MockCatalog

SMALL = ModelInfo(ModelRef("acme", "small"), price=Price(1, 2))
OTHER = ModelInfo(ModelRef("other", "small"), context_limit=1000)


async def test_it_knows_the_models_that_it_was_given_and_no_other():
    catalog = MockCatalog(SMALL, OTHER)
    assert await catalog.lookup(ModelRef("acme", "small")) == SMALL
    assert await catalog.lookup(ModelRef("acme", "large")) is None


async def test_a_model_is_found_at_any_base_url():
    model = ModelRef("acme", "small", "http://localhost:8080/v1")
    assert await MockCatalog(SMALL).lookup(model) == ModelInfo(model, price=Price(1, 2))


async def test_it_lists_every_model_or_those_of_one_provider():
    catalog = MockCatalog(SMALL, OTHER)
    assert await catalog.list_models() == [SMALL, OTHER]
    assert await catalog.list_models("other") == [OTHER]
    assert await catalog.list_models("nobody") == []
