"""What a check of `runably doctor` finds."""

from enum import Enum, auto
from typing import NamedTuple


class Health(Enum):
    GOOD = auto()
    NOTE = auto()
    BROKEN = auto()


class Finding(NamedTuple):
    health: Health
    text: str
