"""What an editor is told of the provider's own tools."""

from runably_acp._updates import Updates
from runably_sdk import (
    ImagePart,
    Message,
    MessageEnded,
    ProviderCall,
    ProviderResult,
    ProviderToolCalled,
    Role,
    Source,
)


def test_a_call_is_a_note_and_a_source_is_a_link_live_and_when_loaded():
    call, source = ProviderCall("s", "web_search", {"query": "q"}), Source("https://example.org")
    reply = Message("m", Role.ASSISTANT, (call, ProviderResult("s", "Found."), source))
    updates, events = (
        Updates("c", "/"),
        [ProviderToolCalled("c", "m", call), MessageEnded("c", reply)],
    )
    live = [each.content for event in events for each in updates.of_event(event)]
    assert live == [each.content for each in updates.of_stored(reply)]
    assert ('web_search {"query": "q"}' in live[0].text, live[1].uri) == (True, source.url)


def test_an_image_by_url_is_a_link():
    image = ImagePart.from_url("https://example.org/a.png")
    [update] = Updates("c", "/").of_stored(Message("m", Role.USER, (image,)))
    assert update.content.uri == image.url
