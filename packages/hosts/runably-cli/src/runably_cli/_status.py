"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    COMPLETED = 0
    FAILED = 1
    BAD_USAGE = 2
    WAITING = 3
    CONFLICT = 4
    INTERRUPTED = 130
