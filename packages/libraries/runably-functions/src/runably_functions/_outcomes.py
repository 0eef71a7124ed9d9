"""What the model is told of a function's return value."""

import json
from typing import cast

from runably_functions._json_types import to_json_value
from runably_models import Attachment, TextPart, ToolOutcome, ToolSuccess, clean_text


def to_outcome(value: object) -> ToolOutcome:
    if isinstance(value, ToolOutcome):
        return value
    if value is None:
        return ToolSuccess("The call succeeded and returned nothing.")
    items = cast(list[object], value) if isinstance(value, list | tuple) else [value]
    if attachments := tuple(item for item in items if isinstance(item, Attachment)):
        text = "\n".join(_text(item) for item in items if not isinstance(item, Attachment))
        return ToolSuccess(text or "The result is attached.", attachments=attachments)
    return ToolSuccess(_text(cast(object, value)))


def _text(value: object) -> str:
    if isinstance(value, TextPart):
        value = value.text
    if isinstance(value, str):
        return clean_text(str.__str__(value))  # A plain `str`, since a subclass cannot be stored.
    # Unlike msgspec, this encoder lets a lone surrogate through to be replaced.
    return clean_text(json.dumps(to_json_value(value), ensure_ascii=False, separators=(",", ":")))
