"""How attachments are named, and the store of a host that wants none."""

from collections.abc import Sequence

from runably_models import ConfigurationError, ConversationId, NotFoundError


def attachment_digest(data: bytes) -> str:
    """The name of an attachment: its SHA-256, in hex."""
    import hashlib

    return hashlib.sha256(data).hexdigest()


class NoAttachments:
    """A store that takes no attachments, so that their bytes stay in the journal."""

    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        raise ConfigurationError("This store keeps no attachments. Use a backend that does.")

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes:
        raise NotFoundError("attachment", digest)

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        return ()

    async def delete_attachments(self, conversation: ConversationId) -> None:
        pass
