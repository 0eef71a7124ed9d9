"""The rule to offer a person who wants a command allowed from now on."""

import re

from runably_permissions._programs import Part, count_assignments, name_of

_NEEDS_ANOTHER = re.compile(
    r"(?:ba|z)?sh|bun|bundle|bunx|cargo|composer|conda|deno|docker|dotnet|gh|git|go|gradlew?|hatch"
    r"|helm|just|kubectl|make|mix|mvnw?|node|np[mx]|pdm|perl|php|pip[3x]?|pipenv|pnpm|podman|poetry"
    r"|python[\d.]*|rake|ruby|ruff|swift|terraform|uvx?|yarn"
    r"|-m|compose|dlx|exec|issue|pr|run|tool"
)
"""Alone, it would allow far more than the command that was shown."""
_TOO_WIDE = re.compile(r"aws|az|chmod|chown|curl|dd|gcloud|kill|pkill|rm|scp|ssh|sudo|wget")


def rule_for(part: Part) -> str | None:
    """Such as `command(npm test)` for `npm test -- --watch=false`."""
    words = part.words
    end = len(words) - len(part.innermost().words) if part.only_wraps else count_assignments(words)
    while end < len(words) and _NEEDS_ANOTHER.fullmatch(name_of(words[end])):
        end += 1
    prefix = words[: end + 1]
    if end == len(words) or prefix[-1].startswith("-"):
        return None
    plain = all(re.fullmatch(r"[\w./:=@+-]{1,80}", word) for word in prefix[:10])
    safe = plain and len(prefix) <= 10 and not any(_TOO_WIDE.fullmatch(name_of(w)) for w in prefix)
    return f"command({' '.join(prefix)})" if safe else None
