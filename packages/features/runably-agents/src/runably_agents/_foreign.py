"""The words of agent files that were written for other coding agents."""

SETTINGS = {"allowedtools": "tools", "disallowedtools": "deny", "reasoningeffort": "effort"}

WITHOUT_EFFECT = frozenset(
    """
    argumenthint author background capabilities category color colour displayname emoji examples
    handoffs hidden icon initialprompt isbackground keywords license mcpservers memory metadata mode
    priority skills tags target temperature textverbosity title topk topp userinvocable version
    whentouse
    """.split()  # noqa: SIM905
)
"""Settings that restrict nothing. Any other unknown one might, and so refuses its file."""

PERMISSION_MODES = {
    "plan": True,
    "default": False,
    "acceptedits": False,
    "auto": False,
    "bypasspermissions": False,
}
"""Whether each is read-only. A file grants nothing, so the rest leave it to the session's mode."""

MODEL_FAMILIES = ("inherit", "default", "fast", "sonnet", "opus", "haiku", "fable", "opusplan")

TOOLS = {
    "askuserquestion": "ask_user",
    "bashoutput": "job_output",
    "glob": "list",
    "grep": "search",
    "killbash": "job_stop",
    "killshell": "job_stop",
    "ls": "list",
    "multiedit": "edit",
    "notebookread": "read",
    "patch": "edit",
    "question": "ask_user",
    "shell": "bash",
    "task": "agent",
    "taskcreate": "todo",
    "taskget": "todo",
    "tasklist": "todo",
    "taskupdate": "todo",
    "todoread": "todo",
    "todowrite": "todo",
    "webfetch": "fetch",
}

ABSENT_TOOLS = frozenset(
    """
    enterplanmode exitplanmode notebookedit sendmessage slashcommand teamcreate teamdelete websearch
    """.split()  # noqa: SIM905
)
"""To deny one of these is no slip of the finger, though Runably has no such tool."""
