"""Tool calls as an editor draws them."""

import json
import os
import time
from typing import Any, TypeAlias

from acp import schema

from runably_acp._content import block_of, fenced
from runably_acp._diffs import hunks_of
from runably_sdk import (
    Approval,
    Delegation,
    JsonObject,
    OutsideResult,
    Preview,
    Question,
    RetryChoice,
    ToolData,
    ToolResult,
    ToolSuccess,
    Until,
    Wait,
)

CallUpdate: TypeAlias = schema.ToolCallStart | schema.ToolCallProgress
_Content: TypeAlias = schema.ContentToolCallContent | schema.FileEditToolCallContent
_Fields: TypeAlias = dict[str, Any]

_FILE_TOOLS: dict[str, schema.ToolKind] = {
    "read": "read",
    "list": "read",
    "search": "search",
    "write": "edit",
    "edit": "edit",
}
_KINDS: dict[str, schema.ToolKind] = {
    **_FILE_TOOLS,
    "bash": "execute",
    "fetch": "fetch",
    "agent": "think",
    "skill": "read",
    "todo": "think",
}
_PROGRESS_CHARACTERS = 4000
"""An update replaces a call's content, so each one repeats this much of the output so far."""


class Call:
    """One call. Its first update announces it, wherever in its life that comes."""

    def __init__(self, part: str, tool: str, folder: str) -> None:
        self._part = part
        self._tool = tool
        self._folder = folder
        self._title = tool
        self._output = ""
        self._announced = False

    def pending(self, label: str = "", arguments: JsonObject | None = None) -> CallUpdate:
        return self._update(label, status="pending", **self._input(arguments))

    def labelled(self, label: str) -> CallUpdate:
        return self._update(label)

    def running(self, arguments: JsonObject) -> CallUpdate:
        return self._update(status="in_progress", **self._input(arguments))

    def progressed(self, text: str) -> CallUpdate:
        self._output = (self._output + text)[-_PROGRESS_CHARACTERS:]
        return self._update(content=[_text(self._output)])

    def ended(self, label: str, result: ToolResult) -> CallUpdate:
        succeeded = isinstance(result, ToolSuccess)
        fields = self._change(result.data) or {"content": [_text(result.text)]}
        for attachment in result.attachments if succeeded else ():
            fields["content"].append(schema.ContentToolCallContent(content=block_of(attachment)))
        return self._update(label, status="completed" if succeeded else "failed", **fields)

    def waiting(self, wait: Wait) -> CallUpdate:
        """With all that a person needs to decide."""
        fields, label = self._input(wait.arguments), ""
        match wait.request:
            case Approval(label=label, preview=preview, reason=reason):
                fields |= self._preview(preview, wait.arguments)
                fields["content"][:0] = [_text(reason)] if reason else []
            case RetryChoice(failure=text) | Question(text=text) | Delegation(prompt=text):
                fields["content"] = [_text(text)]
            case OutsideResult():
                fields["content"] = [_text("It runs elsewhere, and its result has yet to come.")]
            case Until(at):
                fields["content"] = [_text(f"Asleep until {time.ctime(at)}.")]
        return self._update(label, status="pending", **fields)

    def _update(self, label: str = "", **fields: Any) -> CallUpdate:
        if label:
            self._title = " ".join([self._tool, *label.split()])
        form = schema.ToolCallProgress if self._announced else schema.ToolCallStart
        self._announced = True
        kind = _KINDS.get(self._tool, "other")
        return form(tool_call_id=self._part, title=self._title, kind=kind, **fields)

    def _input(self, arguments: JsonObject | None) -> _Fields:
        fields: _Fields = {"raw_input": arguments}
        match arguments:
            case {"path": str(path)} if self._tool in _FILE_TOOLS:
                offset = arguments.get("offset")
                line = offset if isinstance(offset, int) and offset > 0 else None
                fields["locations"] = [schema.ToolCallLocation(path=self._at(path), line=line)]
            case _:
                pass
        return fields

    def _preview(self, preview: Preview | None, arguments: JsonObject) -> _Fields:
        if preview:
            return self._change(preview.data) or {"content": [_text(preview.text)]}
        # A label may be cut short, so what is approved is shown whole.
        rows = (f"{name}: {_plain(value)}" for name, value in arguments.items())
        return {"content": [_text("\n".join(rows))] if arguments else []}

    def _change(self, data: ToolData | None) -> _Fields | None:
        match data:
            case ToolData("diff", {"path": str(name), "diff": str(diff), "note": note}) if (
                hunks := hunks_of(diff, name)
            ):
                path = self._at(name)
                content: list[_Content] = [
                    schema.FileEditToolCallContent(path=path, old_text=hunk.old, new_text=hunk.new)
                    for hunk in hunks
                ]
                return {
                    "content": content + ([_text(note)] if note else []),
                    "locations": [schema.ToolCallLocation(path=path, line=h.line) for h in hunks],
                }
            case _:
                return None

    def _at(self, path: str) -> str:
        # Not pathlib, which keeps ".." and raises on the "~" of an unknown user.
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(path)))  # noqa: PTH111, PTH118


def _text(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
