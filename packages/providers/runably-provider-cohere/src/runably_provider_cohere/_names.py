"""Tool names and call ids, where Cohere's rules are not everyone's."""

import re

from runably_llm_http import safe_call_id, safe_tool_name

_OWN_ID = re.compile(r"[A-Za-z0-9_]{1,80}")


def tool_name(name: str) -> str:
    """Cohere takes no hyphen. The dot makes such a name unsafe, so that it is given a digest."""
    return safe_tool_name(f"{name}.").replace("-", "_") if "-" in name else safe_tool_name(name)


def call_id(stored: str) -> str:
    """Cohere's own begin with the tool's name, so they can be longer than others allow."""
    return stored if _OWN_ID.fullmatch(stored) else safe_call_id(stored)
