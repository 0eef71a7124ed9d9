"""Seals a credential with a key that only the OS keyring holds. Every call here blocks.

The credential itself is not put there, since Windows takes 2,560 bytes at most, and one ChatGPT
token is longer. This way a refresh also needs no write to the keyring.
"""

from collections.abc import Generator
from contextlib import contextmanager
from types import ModuleType

from cryptography.fernet import Fernet, InvalidToken

from runably_models import StorageError, new_id
from runably_oauth._credential import Credential
from runably_oauth._format import Sealed, decode_credential, encode_credential

_SERVICE = "runably"


def new_entry() -> str:
    entry = new_id("key")
    with _keyring() as keyring:
        keyring.set_password(_SERVICE, entry, Fernet.generate_key().decode())
    return entry


def seal(credential: Credential, entry: str) -> Sealed:
    return Sealed(entry, _cipher(entry).encrypt(encode_credential(credential)))


def unseal(sealed: Sealed) -> Credential:
    try:
        return decode_credential(_cipher(sealed.entry).decrypt(sealed.ciphertext))
    except InvalidToken:
        raise StorageError("Its key does not fit. Log out, and log in again.") from None


def forget(entry: str) -> None:
    with _keyring() as keyring:
        keyring.delete_password(_SERVICE, entry)


def _cipher(entry: str) -> Fernet:
    with _keyring() as keyring:
        if key := keyring.get_password(_SERVICE, entry):
            return Fernet(key)
    raise StorageError(
        "The OS keyring does not hold its key. Check that the keyring is turned on, "
        "or log out and log in again."
    )


@contextmanager
def _keyring() -> Generator[ModuleType]:
    try:
        import keyring
    except ImportError:
        raise StorageError("It needs the OS keyring. Install runably-sdk[keyring].") from None
    try:
        yield keyring
    except Exception as error:  # Each backend has its own, whose text may quote what it was given.
        raise StorageError(
            f"The OS keyring failed with {type(error).__name__}. "
            "Unlock it, or log out and log in again without the keyring."
        ) from None
