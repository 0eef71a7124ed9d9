"""The built-in tools, by name. Their wheels are not this one's to import."""

from runably_models import ToolPolicy

BUILT_IN_TOOLS = ToolPolicy.BUILT_IN_TOOLS
SHELL = ("bash", "job_output", "job_stop")
"""`bash`, and the tools for the jobs that it starts."""
_LSP = (name for name in BUILT_IN_TOOLS if name.startswith("lsp_"))
LOOKING = ("read", "list", "search", "code_search", *_LSP)
CHANGING = ("write", "edit", *SHELL)
