import pytest
from msgspec.structs import replace

from runably_llm import EncodingCache, LlmRequest, NullResolver
from runably_models import ConfigurationError, Message, ModelRef, Role, TextPart

A, B, C, D = (Message(name, Role.USER, (TextPart(name),)) for name in "abcd")


class Encoder:
    def __init__(self):
        self.cache = EncodingCache()
        self.encoded = ""

    def __call__(self, messages, dialect="chat"):
        return b"".join(self.cache.encode(dialect, messages, self.encode))

    def encode(self, message):
        if message is D:
            raise ValueError("Cannot encode it.")
        self.encoded += message.text
        return message.text.encode()


def test_a_growing_history_is_encoded_once():
    encoder, history = Encoder(), [A]
    assert encoder(history) == b"a"
    history += [B, C]
    assert encoder(history) == encoder(tuple(history)) == b"abc"
    assert encoder.encoded == "abc"


def test_a_rewritten_history_costs_only_what_changed():
    encoder = Encoder()
    encoder([A, B, C])
    assert encoder([A, replace(B, parts=(TextPart("x"),)), C]) == b"axc"
    assert encoder([C]) == b"c"
    assert encoder.encoded == "abcx"


def test_dialects_are_kept_apart():
    encoder = Encoder()
    for dialect in ("one", "two", "one"):
        encoder([A], dialect)
    assert encoder.encoded == "aa"


def test_an_earlier_result_stays_as_it_was():
    encoder = Encoder()
    first = encoder.cache.encode("chat", [A], encoder.encode)
    encoder([A, B])
    assert first == [b"a"]


def test_a_failure_leaves_the_cache_usable():
    encoder = Encoder()
    encoder([A])
    with pytest.raises(ValueError, match="Cannot encode"):
        encoder([A, B, D])
    assert encoder([A, C]) == b"ac"


def test_state_is_made_once_for_each_key_of_each_run():
    cache = EncodingCache()
    kept = cache.state("one", list)
    assert cache.state("one", list) is kept
    assert cache.state("two", list) is not kept
    assert EncodingCache().state("one", list) is not kept


def test_requests_share_no_cache_by_default():
    assert LlmRequest(messages=[]).cache is not LlmRequest(messages=[]).cache


async def test_the_null_resolver_says_how_to_add_a_provider():
    with pytest.raises(ConfigurationError, match=r"ollama/qwen3.*with_provider\('ollama'\)"):
        await NullResolver().resolve(ModelRef("ollama", "qwen3"))
