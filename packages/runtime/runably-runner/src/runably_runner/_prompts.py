"""What a host may send."""

from collections.abc import Sequence
from typing import TypeAlias

from runably_models import InvalidInputError, Segment, TextPart

Prompt: TypeAlias = str | Sequence[str | Segment]


def segments_of(prompt: Prompt) -> tuple[Segment, ...]:
    given: Sequence[object] = [prompt] if isinstance(prompt, str) else prompt
    parts: list[object] = [TextPart(part) if isinstance(part, str) else part for part in given]
    segments = tuple(part for part in parts if isinstance(part, Segment))
    if len(segments) < len(parts):
        raise InvalidInputError("A prompt is a string, or a list of strings, images and files.")
    if all(isinstance(part, TextPart) and not part.text.strip() for part in segments):
        raise InvalidInputError("The prompt is empty. To carry on without one, use `resume`.")
    return segments
