"""The attachment store of a host that wants none."""

from runably_models import ConfigurationError, NotFoundError, SessionId


class NoAttachments:
    async def put_attachment(self, session: SessionId, data: bytes) -> str:
        raise ConfigurationError("This store keeps no attachments. Use a backend that does.")

    async def get_attachment(self, session: SessionId, digest: str) -> bytes:
        raise NotFoundError("attachment", digest)
