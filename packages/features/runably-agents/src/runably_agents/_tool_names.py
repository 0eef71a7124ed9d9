"""The built-in tools, by name. Their wheels are not this one's to import."""

SHELL = ("bash", "job_output", "job_stop")
"""`bash`, and the tools for the jobs that it starts."""
_LSP = ("diagnostics", "document_symbols", "workspace_symbols", "definition", "references", "hover")
LOOKING = ("read", "list", "search", "code_search", *(f"lsp_{name}" for name in _LSP))
CHANGING = ("write", "edit", *SHELL)
BUILT_IN_TOOLS = (*LOOKING, *CHANGING, "fetch", "agent", "skill", "ask_user", "todo")
