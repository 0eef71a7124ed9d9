from runably_event import Lagged, TurnStarted
from runably_runner import Broadcaster, EventStream


async def test_each_conversation_that_lost_events_gets_its_own_notice():
    source = Broadcaster()
    with EventStream(source, None, limit=4) as subscription:
        for turn, conversation in enumerate("abccc"):
            source.emit(TurnStarted(conversation, turn))
    events = [event async for event in subscription]
    assert set(events[:2]) == {Lagged("a", 1), Lagged("b", 1)}
    assert [event.turn for event in events[2:]] == [2, 3, 4]
