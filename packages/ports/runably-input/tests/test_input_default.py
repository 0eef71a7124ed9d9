from runably_input import NoInput
from runably_models import Question


async def test_by_default_nobody_is_there():
    assert await NoInput().ask(None, Question("Anyone?")) is None
