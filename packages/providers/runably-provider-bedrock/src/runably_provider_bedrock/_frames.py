"""AWS's binary event stream. Where the chunks are cut never changes what comes out.

A frame is its length, its headers' length and a checksum of those, then the headers, the payload
and a checksum of the whole.
"""

import struct
from collections.abc import Iterator
from zlib import crc32

from runably_llm_http import MAX_EVENT_BYTES, ProviderError, classify, encode_json
from runably_models import ErrorKind

_PRELUDE = struct.Struct(">III")
_CHECKSUM = 4
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # Of a header's value, by type.
_STATUSES = {b"throttlingException": 429, b"validationException": 400}


class Frames:
    """Gives each event as `{"TYPE": payload}`, which is how the service's model describes it."""

    def __init__(self) -> None:
        self.stray = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        held = self.stray
        held += chunk
        while len(held) >= _PRELUDE.size:
            size, head, checksum = _PRELUDE.unpack_from(held)
            if size > MAX_EVENT_BYTES:  # Text, such as a gateway's page, reads as a huge length.
                if len(held) > MAX_EVENT_BYTES:
                    raise _damaged()
                return
            if crc32(held[:8]) != checksum or size < _PRELUDE.size + head + _CHECKSUM:
                raise _damaged()
            if len(held) < size:
                return
            frame, checksum = bytes(held[: size - _CHECKSUM]), held[size - _CHECKSUM : size]
            del held[:size]
            if crc32(frame) != int.from_bytes(checksum):
                raise _damaged()
            body = _PRELUDE.size + head
            yield b"", _event(dict(_headers(frame[_PRELUDE.size : body])), frame[body:])

    def close(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(())


def _headers(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    while data and len(data) > 1 + data[0]:
        name, kind, data = data[1 : 1 + data[0]], data[1 + data[0]], data[2 + data[0] :]
        if (size := _FIXED_SIZES.get(kind)) is None:
            size, data = int.from_bytes(data[:2]), data[2:]
        yield name, data[:size]
        data = data[size:]


def _event(headers: dict[bytes, bytes], payload: bytes) -> bytes:
    if headers.get(b":message-type", b"event") != b"event":
        said = payload or headers.get(b":error-message", b"")
        failure = classify(said, _STATUSES.get(headers.get(b":exception-type", b""), 500))
        failure.status = None  # That only stood in for one.
        raise failure
    name = encode_json(headers.get(b":event-type", b"").decode(errors="replace"))
    return b"{%b:%b}" % (name, payload or b"{}")


def _damaged() -> ProviderError:
    return ProviderError(ErrorKind.NETWORK, "A part of the stream came damaged.")
