"""The code index, as a toolset."""

import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runably_models import InvalidInputError, Message, RunInfo
from runably_tool import Offer, Toolset, ToolsetStatus, run_in_thread
from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._tool import CodeSearchTool

if TYPE_CHECKING:
    from runably_tools_code_index._service import Service

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?", re.ASCII)


class CodeIndexToolset(Toolset):
    """Gives an agent `code_search`. A workspace is indexed when it is first searched.

    `model` is a Hugging Face name (`owner/name`, or `owner/name@revision`), the `Path` of a folder
    that holds a model, an `Embedder`, or None to rank by words alone. A search waits up to `wait`
    seconds for files to be indexed, and then answers from those that are.
    """

    def __init__(
        self, model: str | Path | Embedder | None = DEFAULT_MODEL, *, wait: float = 20
    ) -> None:
        if isinstance(model, str) and not _HUB_NAME.fullmatch(model):
            raise InvalidInputError(
                f"{model!r} is not a Hugging Face name, which is owner/name or "
                "owner/name@revision. Give a folder as a `Path`."
            )
        self._model = model
        self._wait = wait
        self._lock = threading.Lock()
        self._service: Service | None = None
        self._offer = Offer([CodeSearchTool(self._started)])

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        return self._offer

    async def status(
        self,
        root: Path | None,
        *,
        trusted_files: Mapping[str, bytes] | None,
        home: Path | None = None,
    ) -> Sequence[ToolsetStatus]:
        """It downloads and indexes nothing. Given `home`, it says how far `root` is indexed."""
        return await run_in_thread(lambda: self._started().status(root, home))

    async def aclose(self) -> None:
        await run_in_thread(self._close)

    def _started(self) -> "Service":
        with self._lock:
            from runably_tools_code_index._service import Service

            self._service = self._service or Service(self._model, self._wait)
            return self._service

    def _close(self) -> None:
        with self._lock:
            if self._service:
                self._service.close()
            self._service = None
