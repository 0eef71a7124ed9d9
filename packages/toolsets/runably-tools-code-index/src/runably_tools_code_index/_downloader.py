"""A program that fills the Hugging Face cache, and prints each percentage on the way.

Arguments: CACHE REPOSITORY REVISION FILE... It ends as soon as its standard input does.
"""

import os
import sys
import threading
from typing import Any

from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]


class _Progress:
    """As much of a tqdm bar as the client uses."""

    def __init__(self, *, total: int | None = None, initial: int = 0, **_: object) -> None:
        self.total, self.n = total, initial

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def update(self, count: int = 1) -> None:
        self.n += count
        print(int(100 * self.n / self.total) if self.total else 0, flush=True)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(cache: str, repository: str, revision: str, *files: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    progress: Any = _Progress
    try:
        for file in files:
            hf_hub_download(
                repository, file, revision=revision, cache_dir=cache, tqdm_class=progress
            )
    except Exception as error:
        print(type(error).__name__, *str(error).split(), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
