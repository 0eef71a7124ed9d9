"""Finding the embedding model: in a folder, in the Hugging Face cache, or by downloading it."""

import os
import threading
import time
from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache

from runably_tools_code_index._download import Download
from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._errors import NoModelError
from runably_tools_code_index._local import LocalEmbedder

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_RETRY_SECONDS = 300


class Model:
    def __init__(self, choice: str | Path | Embedder | None) -> None:
        self._choice = choice
        self._lock = threading.Lock()
        self._download: Download | None = None
        self._closed = False

    def load(self) -> Embedder:
        """Raises `NoModelError` if it is not to be had now."""
        with self._lock:
            if (choice := self._choice) is None:
                raise NoModelError("Embeddings are turned off.")
            if isinstance(choice, str | Path):
                files = _in_folder(choice) if isinstance(choice, Path) else self._in_cache(choice)
                try:
                    choice = self._choice = LocalEmbedder(*files)
                except Exception as error:  # Its libraries' errors share no other base.
                    raise NoModelError(
                        f"The model in {files[0].parent} cannot be loaded. Replace it. {error}"
                    ) from error
            return choice

    def fetch(self) -> Download | None:
        """Start a download if one is due. Only the first is returned, as worth waiting for."""
        with self._lock:
            name, earlier = self._choice, self._download
            if not isinstance(name, str) or self._closed or _offline() or _cached(name):
                return None
            if earlier and time.monotonic() - (earlier.ended_at or float("inf")) < _RETRY_SECONDS:
                return None
            repository, revision = _parts(name)
            arguments = [constants.HF_HUB_CACHE, repository, revision, _WEIGHTS[0], _TOKENIZER]
            self._download = Download(repository, arguments)
            return None if earlier else self._download

    @property
    def needs_attention(self) -> bool:
        """Whether a model that did not load is wanted, and will not come by itself."""
        if not isinstance(name := self._choice, str):
            return name is not None
        failed = self._download is not None and self._download.ended_at is not None
        return failed or _offline() or _cached(name) is not None

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._download:
            self._download.stop()

    def _in_cache(self, name: str) -> tuple[Path, Path]:
        if files := _cached(name):
            return files
        if self._download:
            raise NoModelError(self._download.state)
        repository, _ = _parts(name)
        if _offline():
            raise NoModelError(
                f"{repository} is not downloaded while RUNABLY_OFFLINE is set. "
                "Unset it for one search, or name a folder that holds the model."
            )
        raise NoModelError(f"{repository} will be downloaded at the first search.")


def _parts(name: str) -> tuple[str, str]:
    repository, _, revision = name.partition("@")
    return repository, revision or "main"


def _cached(name: str) -> tuple[Path, Path] | None:
    repository, revision = _parts(name)

    def find(file: str) -> Path | None:
        found = try_to_load_from_cache(repository, file, constants.HF_HUB_CACHE, revision)
        return Path(found) if isinstance(found, str) else None

    tokenizer, weights = find(_TOKENIZER), next(filter(None, map(find, _WEIGHTS)), None)
    return (tokenizer, weights) if tokenizer and weights else None


def _in_folder(folder: Path) -> tuple[Path, Path]:
    folder = folder.expanduser()
    weights = next((folder / each for each in _WEIGHTS if (folder / each).is_file()), None)
    if weights is None:
        raise NoModelError(f"{folder} needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}.")
    return folder / _TOKENIZER, weights


def _offline() -> bool:
    return os.environ.get("RUNABLY_OFFLINE", "").strip() not in ("", "0")
