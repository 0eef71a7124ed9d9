"""What is searched, and what counts as a word, so that every backend finds the same."""

import re
import unicodedata
from collections.abc import Iterator

from runably_models import CallSettled, Entry, MessageAdded, Part, PartAdded, TextPart, ToolPart

# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED}]+|[^\W_]"
_ACCENTS = "[\u0300-\u036f]"
# Both keep a passage's words within what PostgreSQL can index.
_LONGEST_WORD = 64
_PASSAGE = r"(?s).{1,50000}(?:\s|\Z)|.{50000}"


def words_of(text: str) -> list[str]:
    """Each run of letters and digits, once, whatever its case and accents."""
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold())
    plain = unicodedata.normalize("NFC", bare)
    return sorted({word[:_LONGEST_WORD] for word in re.findall(_WORD, plain)})


def passages_of(entry: Entry) -> list[str]:
    """What was said, and what tools gave the model. Reasoning and summaries are left out."""
    match entry:
        case MessageAdded(message):
            texts = [*_texts(*message.parts)]
        case PartAdded(part):
            texts = [*_texts(part)]
        case CallSettled(result=result, in_script=False):
            texts = [result.text]
        case _:
            texts = []
    return [passage for text in texts for passage in re.findall(_PASSAGE, text)]


def _texts(*parts: Part) -> Iterator[str]:
    for part in parts:
        if isinstance(part, TextPart):
            yield part.text
        elif isinstance(part, ToolPart) and part.result:
            yield part.result.text
