"""A credential as bytes. Only this module turns a `Secret` into stored text."""

from typing import Any

import msgspec
from msgspec import Struct

from runably_models import StorageError
from runably_oauth._credential import Credential, Secret

_VERSION = 1


class Sealed(Struct, frozen=True, tag="sealed"):
    """An encrypted credential. Its key is in the OS keyring, under `entry`."""

    entry: str
    ciphertext: bytes


class _Document(Struct):
    version: int
    credential: msgspec.Raw = msgspec.Raw(b"null")


def encode_credential(credential: Credential | Sealed) -> bytes:
    """Versioned JSON, **with the secrets in the clear**, for a store to keep."""
    document = {"version": _VERSION, "credential": credential}
    return msgspec.json.encode(document, enc_hook=Secret.reveal)


def decode_credential(data: bytes) -> Credential:
    """Undo `encode_credential`. Raises `StorageError`, which quotes nothing of `data`."""
    return _decode(data, Credential)


def decode_file(data: bytes) -> Credential | Sealed:
    return _decode(data, Credential | Sealed)


def _decode(data: bytes, shape: Any) -> Any:
    try:
        document = msgspec.json.decode(data.decode("utf-8-sig"), type=_Document)
        if document.version > _VERSION:
            raise StorageError("A newer Runably stored it, so upgrade to use it.")
        return msgspec.json.decode(document.credential, type=shape, dec_hook=_secret)
    except (ValueError, RecursionError):
        raise StorageError("It is damaged. Log out to remove it, and log in again.") from None


def _secret(_: type, value: Any) -> Secret:
    return Secret(msgspec.convert(value, str))
