"""How attachments are named, and the store of a host that wants none."""

from runably_models import ConfigurationError, NotFoundError, SessionId


def attachment_digest(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()


class NoAttachments:
    async def put_attachment(self, session: SessionId, data: bytes) -> str:
        raise ConfigurationError("This store keeps no attachments. Use a backend that does.")

    async def get_attachment(self, session: SessionId, digest: str) -> bytes:
        raise NotFoundError("attachment", digest)
