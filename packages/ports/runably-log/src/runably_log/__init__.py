"""The port through which Runably logs, on the standard logging module."""

from runably_log._log import Component, LogScope, get_logger, log_scope

__all__ = ["Component", "LogScope", "get_logger", "log_scope"]
