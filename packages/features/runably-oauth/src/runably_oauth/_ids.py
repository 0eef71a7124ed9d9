"""The ids by which vendors tell one installation's requests from another's."""

from typing import Self

from msgspec import Struct


class RequestIds(Struct, frozen=True):
    """UUIDs that come from a credential's id alone: stable, and no fingerprint of the host."""

    device: str
    session: str
    machine: str

    @classmethod
    def derive(cls, credential_id: str) -> Self:
        return cls(*(_uuid(purpose, credential_id) for purpose in cls.__struct_fields__))


def _uuid(purpose: str, credential_id: str) -> str:
    from hashlib import sha256
    from uuid import UUID

    digest = sha256(f"runably:{purpose}:{credential_id}".encode()).digest()
    return str(UUID(bytes=digest[:16], version=4))
