"""The `AttachmentStore` role, as a folder for each conversation and a file for each digest."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from runably_models import ConversationId, NotFoundError, StorageError
from runably_storage import attachment_digest, check_text
from runably_storage_blobfs._files import list_folder, read_file, remove_folder, write_file

T = TypeVar("T")

_DIGEST = "[0-9a-f]{64}"


class BlobFsAttachments:
    """Attachments under `folder`, which the first put creates. Any process may share it.

    It does not know which conversations exist, so whoever deletes one calls `delete_attachments`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()

    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        folder, data = self._folder_of(conversation), bytes(data)

        def put() -> str:
            digest = attachment_digest(data)
            write_file(folder / digest, data)
            return digest

        return await self._off_the_loop(put)

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes:
        """A damaged file is as good as none, until a put of the same bytes mends it."""
        check_text(digest)
        folder = self._folder_of(conversation)

        def get() -> bytes:
            data = read_file(folder / digest) if re.fullmatch(_DIGEST, digest) else None
            if data is None:
                raise NotFoundError("attachment", digest)
            if attachment_digest(data) != digest:
                raise NotFoundError("undamaged copy of attachment", digest)
            return data

        return await self._off_the_loop(get)

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        folder = self._folder_of(conversation)
        names = await self._off_the_loop(lambda: list_folder(folder))
        return sorted(name for name in names if re.fullmatch(_DIGEST, name))

    async def delete_attachments(self, conversation: ConversationId) -> None:
        """Free all that a conversation holds. If a crash cuts this short, call it again."""
        folder = self._folder_of(conversation)
        await self._off_the_loop(lambda: remove_folder(folder))

    def _folder_of(self, conversation: ConversationId) -> Path:
        # An id may be any text, and a file system may fold case or have no room for it.
        check_text(conversation)
        return self._folder / attachment_digest(conversation.encode())

    async def _off_the_loop(self, work: Callable[[], T]) -> T:
        job = asyncio.get_running_loop().run_in_executor(None, work)
        try:
            await asyncio.wait([job])
            return job.result()
        except asyncio.CancelledError:
            # A thread cannot be stopped, and a put must not land after a delete that came later.
            with suppress(OSError, NotFoundError):
                await job
            raise
        except OSError as error:
            raise StorageError(
                f"The attachments in {self._folder} failed ({error}). "
                "Check that it is a folder that you may write to, on a disk with room."
            ) from error
