"""Loggers named `runably.<component>`, whose records say what they are about."""

import logging
from contextvars import ContextVar
from enum import StrEnum

from msgspec import Struct

from runably_models import ConversationId, PartId, RunId, SessionId


class Component(StrEnum):
    """The part of Runably that a log record comes from."""

    ENGINE = "engine"
    LLM = "llm"
    LOOP = "loop"
    SESSION = "session"
    STORAGE = "storage"
    TOOL = "tool"


class LogScope(Struct, frozen=True, kw_only=True):
    """Every record has one, as `record.scope`."""

    session: SessionId | None = None
    conversation: ConversationId | None = None
    run: RunId | None = None
    call: PartId | None = None


_scope = ContextVar("runably_log_scope", default=LogScope())
_SILENCE = logging.NullHandler()


def get_logger(component: Component) -> logging.Logger:
    """A logger that is silent until the host adds a handler."""
    logger = logging.getLogger(f"runably.{component}")
    logger.addHandler(_SILENCE)
    logger.addFilter(_add_scope)
    return logger


class log_scope:  # noqa: N801
    """Narrow the scope for this block and the tasks that it starts. Unset ids are inherited."""

    def __init__(self, scope: LogScope) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        scope, outer = self._scope, _scope.get()
        self._token = _scope.set(
            LogScope(
                session=scope.session or outer.session,
                conversation=scope.conversation or outer.conversation,
                run=scope.run or outer.run,
                call=scope.call or outer.call,
            )
        )

    def __exit__(self, *_: object) -> None:
        _scope.reset(self._token)


def _add_scope(record: logging.LogRecord) -> bool:
    record.scope = _scope.get()
    return True
