"""A file's problems, and which of its errors a conversation has not been told of."""

from collections import Counter

from runably_models import JsonObject
from runably_tools_lsp._inquiry import Inquiry, offset
from runably_tools_lsp._positions import line_and_column, line_at
from runably_tools_lsp._protocol import SEVERITIES, Diagnostic
from runably_tools_lsp._recent import Recent
from runably_tools_lsp._wording import counted, one_line

_MAX_ERRORS_AFTER_WRITE = 10


class Diagnostics:
    def __init__(self) -> None:
        self._known: Recent[object, Counter[int]] = Recent()
        """The errors at the last check, for each conversation and file."""

    async def list_all(self, inquiry: Inquiry, arguments: JsonObject) -> str:
        problems = await _problems(inquiry)
        self._compare(inquiry, problems)
        page = problems[inquiry.window(len(problems), offset(arguments))]
        rows = [_row(inquiry, problem) for problem in page]
        return inquiry.result(rows or [f"{inquiry.session.server.name} reports no problems."])

    async def list_new_errors(self, inquiry: Inquiry) -> str:
        server = inquiry.session.server.name
        checked = (inquiry.conversation, inquiry.path) in self._known
        new, old = self._compare(inquiry, await _problems(inquiry), _MAX_ERRORS_AFTER_WRITE)
        noun = "new error" if checked and (new or old) else "error"
        heading = f"{server} reports {counted(len(new), noun)} in this file"
        if len(new) > _MAX_ERRORS_AFTER_WRITE:
            inquiry.notes.append("Use lsp_diagnostics for the rest.")
        if new and not checked:
            inquiry.notes.append("This is its first check, so some may be older than this change.")
        if old:
            inquiry.notes.append(f"Still there: {counted(old, 'earlier error')}.")
        rows = [_row(inquiry, error) for error in new[:_MAX_ERRORS_AFTER_WRITE]]
        return inquiry.result([heading + (":" if new else "."), *rows])

    def _compare(
        self, inquiry: Inquiry, problems: list[Diagnostic], shown: int | None = None
    ) -> tuple[list[Diagnostic], int]:
        """The errors that are new since the last check, and how many are not.

        New ones past the first `shown` stay new, since the conversation is not told of them.
        """
        key = (inquiry.conversation, inquiry.path)
        before, now = self._known.get(key, Counter[int]()), Counter[int]()
        new: list[Diagnostic] = []
        untold = Counter[int]()
        for error in (each for each in problems if each.level == 1):
            # By its line's text and not its number, which an edit above it changes.
            mark = hash((error.message, line_at(error.range.start, inquiry.lines).strip()))
            now[mark] += 1
            if now[mark] > before[mark]:
                new.append(error)
                untold[mark] += shown is not None and len(new) > shown
        self._known.put(key, now - untold)
        return new, now.total() - len(new)


async def _problems(inquiry: Inquiry) -> list[Diagnostic]:
    """Worst first, and with no hints, which are for an editor to draw."""
    session = inquiry.session
    found = await session.diagnostics(inquiry.path)
    if session.server.checks_on_save and session.documents.hidden:
        inquiry.notes.append("The compiler would read those, so its errors are missing here.")
    if not (session.news.pulls or session.news.versioned):
        inquiry.notes.append("This server does not say which text it checked, so it may be behind.")
    problems = (each for each in dict.fromkeys(found) if each.level in SEVERITIES)
    return sorted(problems, key=lambda each: (each.level, each.range))


def _row(inquiry: Inquiry, problem: Diagnostic) -> str:
    place = f"{inquiry.name}:{line_and_column(problem.range.start, inquiry.lines)}"
    code = "" if problem.code is None else f" ({one_line(str(problem.code))})"
    return f"{place}: {SEVERITIES[problem.level]}: {one_line(problem.message)}{code}"
