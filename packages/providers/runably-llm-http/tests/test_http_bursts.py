from runably_llm_http._bursts import merged
from runably_models import Opaque, ReasoningDelta, TextDelta, ToolCallChunk, ToolCallStart


def test_only_pieces_of_the_same_text_are_joined():
    end, start = (
        ReasoningDelta("", Opaque("p", "m", {"signature": "s"})),
        ToolCallStart(0, "c", "t"),
    )
    burst = [
        *(ReasoningDelta("a"), ReasoningDelta("b"), end, end, ReasoningDelta("c")),
        *(TextDelta("d"), TextDelta("e"), start),
        *(ToolCallChunk(0, "f"), ToolCallChunk(0, "g"), ToolCallChunk(1, "h")),
    ]
    assert merged(burst) == [
        *(ReasoningDelta("ab"), end, end, ReasoningDelta("c")),
        *(TextDelta("de"), start),
        *(ToolCallChunk(0, "fg"), ToolCallChunk(1, "h")),
    ]
