"""The demo's tiny project, its bug, and the script that stands in for a model."""

import json
from pathlib import Path

NAME = "dinner"
SOURCE = "bill.py"
CHECK = "check.py"
TASK = "Make check.py pass."
_SCRIPT = "script.json"
MODEL = f"test/{_SCRIPT}"

_BUG = """\
    share = cents // people
    return [share] * people
"""
_FIX = """\
    share, spare = divmod(cents, people)
    return [share + 1] * spare + [share] * (people - spare)
"""
_FILES = {
    SOURCE: f'''\
def split(cents, people):
    """What each person pays, as evenly as whole cents allow."""
{_BUG}''',
    CHECK: """\
from bill import split

failed = False
for cents, people in [(9000, 3), (10000, 3), (4999, 4)]:
    shares = split(cents, people)
    fair = len(shares) == people and sum(shares) == cents and max(shares) - min(shares) <= 1
    bill, paid = f"${cents / 100:.2f}", " + ".join(f"{share / 100:.2f}" for share in shares)
    print(f"{'ok' if fair else 'FAIL':4} {bill:>7} -> {paid} = {sum(shares) / 100:.2f}")
    failed |= not fair
raise SystemExit(failed)
""",
}


def _call(name: str, **arguments: str) -> object:
    return {"type": "tool_call", "name": name, "arguments": arguments}


_TURNS = [
    [
        "I'll see what the check expects, and where the shares come from.",
        _call("read", path=CHECK),
        _call("search", pattern="def split"),
    ],
    [_call("read", path=SOURCE)],
    [
        "Found it: // rounds each share down, so nobody pays the spare cents.",
        _call("edit", path=SOURCE, old_string=_BUG, new_string=_FIX),
    ],
    "Done. The first few people now pay one cent more, so the shares add up.",
]


def create(parent: str) -> Path:
    """The project goes in `NAME`, and the script beside it. Returns `parent`, links resolved."""
    folder = Path(parent).resolve()
    (folder / NAME).mkdir()
    for name, content in _FILES.items():
        (folder / NAME / name).write_text(content)
    (folder / _SCRIPT).write_text(json.dumps({"turns": _TURNS}))
    return folder
