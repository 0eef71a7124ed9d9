"""What a mock model says. A script is named `<script>-<n>`:

text-N     a reply of N text deltas, written at once
paced-N    the same, with a pause of about 1 ms after each delta
loop-N     N replies of one tool call each, then a short answer
slow-N     loop-N, with each reply held for 50 ms so that conversations overlap
hang-N     loop-N, but the answer never comes
bigargs-N  one tool call with an N-byte argument in 16-byte deltas, then the answer
eager-N    a finished tool call, a second one spread over N ms, then the answer
"""

import json
from dataclasses import dataclass

WORD = "word "
ANSWER_DELTAS = 20
_PIECE_BYTES = 16


@dataclass(frozen=True)
class Reply:
    words: int = 0
    keys: tuple[str, ...] = ()  # one `lookup` call for each
    wait: float = 0  # seconds before the first byte
    pause: float = 0  # seconds between text deltas
    spread: float = 0  # seconds over which the last call's arguments arrive


def plan(script: str, n: int, turn: int) -> Reply:
    """Choose the reply to a request that carries `turn` tool results."""
    wait = 0.05 if script == "slow" else 0
    match script:
        case "text":
            return Reply(words=n)
        case "paced":
            return Reply(words=n, pause=0.001)
        case "loop" | "slow" | "hang" if turn < n:
            return Reply(keys=(f"key-{turn:08}",), wait=wait)
        case "bigargs" if turn == 0:
            return Reply(keys=(("lorem ip" * n)[:n],))
        case "eager" if turn == 0:
            return Reply(keys=("sleep", "k" * 148), spread=n / 1000)
        case "hang":
            return Reply(wait=3600)
        case "loop" | "slow" | "bigargs" | "eager":
            return Reply(words=ANSWER_DELTAS, wait=wait)
        case _:
            raise ValueError(f"unknown script {script!r}")


def arguments(key: str) -> str:
    return json.dumps({"key": key}, separators=(",", ":"))


def argument_pieces(key: str) -> list[str]:
    text = arguments(key)
    return [text[at : at + _PIECE_BYTES] for at in range(0, len(text), _PIECE_BYTES)]
