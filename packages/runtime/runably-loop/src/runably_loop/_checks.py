"""Whether a call may run, and with what arguments."""

from typing import assert_never, cast

from msgspec import Struct, json, to_builtins

from runably_functions import ToolError, checked_arguments
from runably_hooks import PreTool
from runably_loop import _results
from runably_loop._context import CallScope
from runably_loop._gate import READERS
from runably_models import (
    AnsweredWait,
    Approval,
    Command,
    Custom,
    ErrorKind,
    InvalidInputError,
    JsonObject,
    Mcp,
    PermissionMode,
    Preview,
    ReadPath,
    Reject,
    ToolFailure,
    ToolPart,
    ToolResult,
    Verdict,
    WritePath,
    clean_text,
    derived_id,
)
from runably_tool import (
    Allow,
    Ask,
    Deny,
    ForceReject,
    PermissionRequest,
    Presentable,
    Tool,
)

_OF_FILES = (ReadPath, WritePath, Command)
_REPEAT = "An identical call started earlier and nobody saw it end, so this may do it twice."
_ONLY_READ = "Only read-only calls are allowed here."
_ONLY_LOOK = f"{_ONLY_READ} Plain forms of commands such as ls, cat, grep and git diff count."
_CHANGED = "The call, or what it touches, has changed since it was approved."


class RefusedError(Exception):
    """The call will not run. If that `halts` the run, no later call will either."""

    def __init__(self, result: ToolResult, *, halts: bool = False) -> None:
        self.result = result
        self.halts = halts


class CheckedCall(Struct, frozen=True):
    """A call that has passed every check, though a person may still have to approve it."""

    tool: Tool
    proposed: JsonObject
    """The arguments that were put to the permission port."""
    request: PermissionRequest
    """The call as it will run."""
    group: str | None
    """What it may overlap with, if anything."""
    ask: Ask | None

    @property
    def reaches_files(self) -> bool:
        """A link to them can move while the permission port decides, however early the call."""
        return isinstance(self.request.resource, _OF_FILES)


class Checks:
    """Each method raises `RefusedError` for a call that must not run."""

    def __init__(self, scope: CallScope) -> None:
        self._scope = scope
        self._run = scope.run
        info = scope.run.spec.info
        self._only_reads = (
            info.agent.tools.read_only or info.session.mode is PermissionMode.READ_ONLY
        )

    async def clear(self) -> CheckedCall:
        call = self._scope.call
        _heed_earlier_verdicts(call)
        tool = self._find_tool(call.name)
        changed = call.changed_arguments
        # A deep copy, for hooks and the policy to change.
        arguments = _checked(tool, to_builtins(call.arguments if changed is None else changed))
        if self._run.ports.hooks_calls:
            arguments = await self._run_hooks(tool, arguments)
        self._check_offered(tool)
        return await self._authorise(tool, arguments)

    async def refresh(self, checked: CheckedCall) -> CheckedCall:
        """Classify again, at the call's turn, since a link may have moved meanwhile."""
        tool, request = checked.tool, checked.request
        now = (await self._classify(tool, request.arguments)).resource
        # A command's text stays the same when the files that it reaches do not.
        if now == request.resource and not isinstance(now, Command):
            return checked
        fresh = await self._authorise(tool, checked.proposed)
        if checked.group not in (None, fresh.group):
            raise RefusedError(ToolFailure("What this call touches has changed. Make it again."))
        return fresh

    async def missing_approval(self, checked: CheckedCall) -> Approval | None:
        """What to ask a person, or None if the call needs no approval or has one that holds."""
        ask = checked.ask
        if given := self._scope.last_answer(Approval):
            ask = None if await self._still_holds(given, checked) else Ask(_CHANGED)
        elif self._repeats_an_unseen_effect():
            ask = Ask(_REPEAT)
        if ask is None:
            return None
        with _bad_input_refused():
            checked.tool.validate(checked.request.arguments)
        if self._run.spec.info.session.on_ask == "deny":
            raise RefusedError(_results.denied("policy", "It needs approval, and nobody is here."))
        request = checked.request
        preview = await self._preview(checked.tool, request)
        agent = self._run.spec.info.agent.id
        shown = (request.resource, self._scope.label, preview, ask.reason)
        return Approval(agent, *shown, rules=ask.rules, fingerprint=request.fingerprint)

    def _find_tool(self, name: str) -> Tool:
        if tool := self._run.tools.known.get(name):
            return tool
        known = ", ".join(spec.name for spec in self._run.tools.specs) or "none"
        raise RefusedError(ToolFailure(f"There is no tool named {name!r}. The tools are: {known}."))

    async def _run_hooks(self, tool: Tool, arguments: JsonObject) -> JsonObject:
        state = PreTool(self._scope.info, arguments)
        await self._run.ports.hooks.pre_tool(state)
        if not self._run.review_hooks(state):
            raise RefusedError(_results.denied("a hook that failed"), halts=True)
        if state.denial is not None:
            raise RefusedError(_results.denied("a hook", state.denial))
        return _checked(tool, state.arguments)

    def _check_offered(self, tool: Tool) -> None:
        if tool.requires_workspace_root and not self._run.spec.info.root:
            raise RefusedError(ToolFailure(f"{tool.name} needs a workspace, and there is none."))
        if tool.name not in self._run.tools.offered:
            raise RefusedError(_results.denied("policy", f"This agent may not use {tool.name}."))

    async def _authorise(self, tool: Tool, proposed: JsonObject) -> CheckedCall:
        request = await self._classify(tool, proposed)
        ask = None
        match decision := await self._run.ports.permissions.check(request):
            case Allow(arguments):
                if arguments is not None:
                    request = await self._classify(tool, _checked(tool, arguments))
            case Ask():
                ask = decision
            case Deny(feedback):
                raise RefusedError(_results.denied("policy", feedback))
            case ForceReject(reason):
                self._run.fail(ErrorKind.REJECTED, f"A call to {tool.name} was rejected: {reason}")
                raise RefusedError(_results.denied("policy", reason), halts=True)
            case _:  # Anything else must not pass for an Allow.
                assert_never(decision)
        looks = decision.read_only and request.arguments is proposed
        if self._only_reads and not (request.read_only or looks):
            raise RefusedError(_results.denied("policy", _ONLY_LOOK))
        if shown := _presentable(tool):
            self._scope.show(shown.label(request.arguments))
        safe = tool.is_concurrency_safe(request.arguments)
        group = tool.overlap_group or (READERS if safe else None)
        return CheckedCall(tool, proposed, request, group, ask)

    async def _classify(self, tool: Tool, arguments: JsonObject) -> PermissionRequest:
        read_only = tool.is_read_only(arguments)
        unclassified = PermissionRequest(self._scope.info, arguments, None, read_only)
        with _bad_input_refused():
            resource = await tool.permission_resource(arguments, self._scope.context(unclassified))
        # Only the port can tell whether a command does more than look.
        if self._only_reads and not (read_only or isinstance(resource, Command)):
            raise RefusedError(_results.denied("policy", _ONLY_READ))
        fingerprint = _fingerprint(tool) if isinstance(resource, Custom | Mcp) else ""
        return PermissionRequest(self._scope.info, arguments, resource, read_only, fingerprint)

    async def _preview(self, tool: Tool, request: PermissionRequest) -> Preview | None:
        if not (shown := _presentable(tool)):
            return None
        # The call is not allowed yet, so its own resource gives it no right to read.
        unapproved = PermissionRequest(request.call, request.arguments, None, request.read_only)
        with _bad_input_refused():
            return await shown.preview(request.arguments, self._scope.context(unapproved))

    async def _still_holds(self, given: AnsweredWait, checked: CheckedCall) -> bool:
        """Whether this is the call that was approved, and what the person saw is still true."""
        shown, changed = given.wait.request, given.answer.arguments
        assert isinstance(shown, Approval)
        approved = _checked(checked.tool, given.wait.arguments if changed is None else changed)
        if shown.agent != self._run.spec.info.agent.id or approved != checked.request.arguments:
            return False
        now = await self._classify(checked.tool, given.wait.arguments)
        if now.resource not in (None, shown.resource):
            return False
        if not (shown.preview and shown.preview.basis):
            return True
        preview = await self._preview(checked.tool, now)
        return preview is not None and preview.basis == shown.preview.basis

    def _repeats_an_unseen_effect(self) -> bool:
        call = self._scope.call
        if not call.repeats or self._run.spec.info.session.mode is PermissionMode.BYPASS:
            return False
        earlier = self._run.in_doubt(call)
        return earlier is not None and earlier.ended_unseen


def _fingerprint(tool: Tool) -> str:
    """The same in every process that has the same tool."""
    code = getattr(tool, "__qualname__", type(tool).__qualname__)
    return derived_id("tool", code, json.encode(tool.spec, order="sorted").decode())


def _heed_earlier_verdicts(call: ToolPart) -> None:
    if call.started:
        raise RefusedError(_results.OUTCOME_UNKNOWN)
    for action in call.early_actions:
        if isinstance(action, Reject):
            raise RefusedError(ToolFailure(action.reason))
    for answered in call.answered:
        if answered.answer.verdict is Verdict.DENY:
            raise RefusedError(_results.refused(answered))


class _bad_input_refused:  # noqa: N801
    """What a tool says of arguments that it cannot use is meant for the model."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and isinstance(error, ToolError | InvalidInputError):
            raise RefusedError(ToolFailure(clean_text(str(error)))) from error


def _presentable(tool: Tool) -> Presentable | None:
    has_both = hasattr(tool, "label") and hasattr(tool, "preview")  # Cheaper than `isinstance`.
    return cast("Presentable", tool) if has_both else None


def _checked(tool: Tool, arguments: JsonObject) -> JsonObject:
    try:
        return checked_arguments(tool.spec, arguments, tool.defaults)
    except InvalidInputError as error:
        raise RefusedError(ToolFailure(str(error))) from error
