from typing import get_args

import msgspec

from runably_event import MessageUpdated, NoEvents, SessionEvent
from runably_models import TextDelta


def test_an_event_is_told_from_the_rest_by_its_type():
    event = MessageUpdated("c", "m", TextDelta("Hi"))
    assert msgspec.json.decode(msgspec.json.encode(event), type=SessionEvent) == event
    assert NoEvents().emit(event) is None


def test_every_event_says_which_conversation_it_is_from():
    assert {kind.__struct_fields__[0] for kind in get_args(SessionEvent)} == {"conversation"}
