"""A sentence embedding model that runs on the CPU, in ONNX Runtime."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from runably_tools_code_index._words import words

_MAX_TOKENS = 128


class LocalEmbedder:
    """For models whose vector is the mean of their tokens'. It reads code as plain words."""

    def __init__(self, tokenizer_file: Path, weights_file: Path) -> None:
        weights, vocabulary = weights_file.read_bytes(), tokenizer_file.read_bytes()
        self.name = f"local-{_MAX_TOKENS}-{hashlib.sha256(vocabulary + weights).hexdigest()[:16]}"
        tokenizer = Tokenizer.from_str(vocabulary.decode("utf-8-sig"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._session = _start_session(weights)
        self._inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def embed_code(self, texts: Sequence[str]) -> list[list[float]]:
        # One at a time: in a quantised model, the texts of a batch change each other's vectors.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, query: str) -> list[float]:
        ids = np.array([self._tokenizer.encode(" ".join(words(query))).ids], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        return tokens.mean(axis=0).tolist()


def _start_session(weights: bytes) -> Any:
    # Without this, importing it starts reports to Microsoft. No call can stop the first of them.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # pyright: ignore[reportMissingTypeStubs]

    runtime: Any = onnxruntime
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
