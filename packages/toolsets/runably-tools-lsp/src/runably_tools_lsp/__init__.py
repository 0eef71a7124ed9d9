"""Language servers' tools for Runably."""

from runably_tools_lsp._table import LANGUAGE_SERVERS, LanguageServer
from runably_tools_lsp._toolset import LspToolset

__all__ = ["LANGUAGE_SERVERS", "LanguageServer", "LspToolset"]
