"""What a conversation knows of a file, from the data of its earlier calls' results.

That is part of the record, so a fork or another machine knows the same, and a compaction that takes
a file's text from the model takes the knowledge too. A version is a fingerprint.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from runably_models import JsonObject, ToolSuccess
from runably_tools_core._target import Target


class ReadVersions:
    """A read has a `version` and a window, a write a `version`, and an edit a `previous` too."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def is_outdated(self, version: str) -> bool:
        """Whether someone else has changed the file since the model last read or wrote it."""
        for seen in self._newest_first():
            if "previous" not in seen:
                return seen["version"] != version
            if seen["version"] == version:
                version = seen["previous"]
        return False

    def knows_all_of(self, version: str) -> bool:
        """Whether the model read or wrote all of it, or of one that only its edits have changed."""
        sources = {version}
        windows = defaultdict[str, list[tuple[int, float]]](list)
        for seen in self._newest_first():
            if seen["version"] not in sources:
                continue
            if "previous" in seen:
                sources.add(seen["previous"])
            elif "offset" not in seen:
                return True
            else:
                stop = seen["offset"] + seen["lines"] - seen["cut"] if seen["next_offset"] else inf
                windows[seen["version"]].append((seen["offset"], stop))
                if _leave_no_gap(windows[seen["version"]]):
                    return True
        return False

    def origin_of(self, version: str) -> str:
        """The version from which the conversation's own changes alone have led to this one."""
        for seen in self._newest_first():
            if seen["version"] == version:
                version = seen.get("previous") or seen.get("replaced") or version
        return version

    def _newest_first(self) -> Iterator[JsonObject]:
        name = self._target.name
        for age, message in enumerate(reversed(self._target.messages)):
            running = {call.id for call in message.calls if not call.result}
            for call in reversed(message.all_calls):
                data = call.result.data if isinstance(call.result, ToolSuccess) else None
                # What the present reply reads, the model had not seen when it wrote that reply.
                # What a script reads, that script alone has seen.
                seen = call.script in running if call.script else age
                if data and (data.kind == "diff" or (data.kind == "file" and seen)):
                    match data.value:
                        case {"path": path, "version": _} if path == name:
                            yield data.value
                        case _:
                            pass


def _leave_no_gap(windows: list[tuple[int, float]]) -> bool:
    reached = 1.0
    for start, stop in sorted(windows):
        if start <= reached:
            reached = max(reached, stop)
    return reached == inf
