"""Puts a run's waits to the person in the editor."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from acp import schema

from runably_acp._editor import Editor
from runably_acp._updates import Updates, note
from runably_sdk import (
    Answer,
    Approval,
    Command,
    Custom,
    InvalidInputError,
    Mcp,
    OutsideResult,
    Question,
    ReadPath,
    Remember,
    RetryChoice,
    RunablySDK,
    Url,
    Wait,
    WritePath,
)


class DismissedError(Exception):
    """The turn was cancelled. Whatever was waiting still is."""


async def answers_to(
    waits: Sequence[Wait], sdk: RunablySDK, editor: Editor, updates: Updates
) -> list[Answer]:
    """Those that the editor can ask for: without forms, none to a question."""
    answers: list[Answer] = []
    always: set[str | None] = set()
    rules: set[str] = set()
    for wait in waits:
        if isinstance(wait.request, OutsideResult):  # It is no person's to give.
            await editor.show([updates.of_wait(wait)])
            continue
        offered = _rules(wait)
        extent = _extent_of_always(wait)
        covered = extent in always or (offered and rules.issuperset(offered))
        if covered and not wait.replaces_a_file:
            answers.append(Answer.allow(wait.id))
        elif not isinstance(wait.request, Question):
            chosen, answer = await _choose(wait, editor, updates)
            answers.append(answer)
            always.update([extent] if answer.remember else [])
            if chosen in ("prefix", "edits"):
                session = await sdk.get_session(editor.session)
                project = chosen == "prefix" and session.workspace
                await sdk.remember_rules(project or session.id, offered)
                rules.update(offered)
        elif editor.has_forms:
            answers.append(await _fill_in(wait, wait.request, editor, updates))
    return answers


def in_the_chat(question: Question) -> schema.AgentMessageChunk:
    rows = [question.text, *(f"- {option}" for option in question.options)]
    return note("Your next message answers this question:", "\n".join(rows))


async def _choose(wait: Wait, editor: Editor, updates: Updates) -> tuple[str, Answer]:
    await editor.show([shown := updates.of_wait(wait)])
    call = schema.ToolCallUpdate.model_validate(shown.model_dump(exclude={"session_update"}))
    choices = _choices(wait)
    options = [option for option, _ in choices]
    outcome = (await editor.client.request_permission(editor.session, call, options)).outcome
    if isinstance(outcome, schema.DeniedOutcome):
        raise DismissedError
    for option, answer in choices:
        if option.option_id == outcome.option_id:
            return option.option_id, answer
    raise InvalidInputError(f"The editor chose {outcome.option_id!r}, which was not offered.")


def _choices(wait: Wait) -> list[tuple[schema.PermissionOption, Answer]]:
    def option(id: str, name: str, kind: schema.PermissionOptionKind) -> schema.PermissionOption:
        return schema.PermissionOption(option_id=id, name=name, kind=kind)

    allow, deny = Answer.allow(wait.id), Answer.deny(wait.id)
    if isinstance(wait.request, RetryChoice):
        ways = [
            (option(f"retry-{n}", f"Try again: {way}", "allow_once"), Answer.reply(wait.id, way))
            for n, way in enumerate(wait.request.options, 1)
        ]
        retry = option("retry", "Try again", "allow_once")
        return [(retry, allow), *ways, (option("reject", "Give up", "reject_once"), deny)]
    choices = [(option("allow", "Allow once", "allow_once"), allow)]
    if extent := _extent_of_always(wait):
        always = option("always", f"Allow {extent} for this session", "allow_always")
        choices.append((always, Answer.allow(wait.id, remember=Remember.SESSION)))
    match wait.request:
        case Approval(resource=Command(), rules=[_, *_] as rules):
            prefixes = (repr(f"{rule.removeprefix('command(')[:-1]} …") for rule in rules)
            name = f"Always allow {' and '.join(prefixes)} in this project"
            choices.append((option("prefix", name, "allow_always"), allow))
        case Approval(rules=[_, *_]):
            name = "Allow all edits for this session"
            choices.append((option("edits", name, "allow_always"), allow))
        case _:
            pass
    return [*choices, (option("reject", "Reject", "reject_once"), deny)]


def _rules(wait: Wait) -> Sequence[str]:
    return wait.request.rules if isinstance(wait.request, Approval) else ()


def _extent_of_always(wait: Wait) -> str | None:
    """In words, equal for waits that one "always" covers. A call with a reason is always asked."""
    if not isinstance(wait.request, Approval) or wait.request.reason:
        return None
    match wait.request.resource:
        case None | Custom(always_ask=True):
            return None
        case ReadPath(path):
            return f"reading {path}"
        case WritePath(path):
            return f"changes to {path}"
        case Command(command):
            return f"the command {command!r}"
        case Url(url):
            return "every URL on {0.scheme}://{0.netloc}".format(urlsplit(url))
        case Mcp(server, tool):
            return f"every call of {tool!r} on {server!r}"
        case Custom(name):
            return f"every call of {name}"


async def _fill_in(wait: Wait, question: Question, editor: Editor, updates: Updates) -> Answer:
    await editor.show([updates.of_wait(wait)])
    # Options are only suggestions, so they are no enum.
    hint = f"For example: {', '.join(question.options)}" if question.options else None
    field = schema.ElicitationStringPropertySchema(type="string", title="Answer", description=hint)
    form = schema.ElicitationFormSessionMode(
        session_id=editor.session,
        tool_call_id=wait.part,
        requested_schema=schema.ElicitationSchema(
            type="object", properties={"answer": field}, required=["answer"]
        ),
    )
    match await editor.client.create_elicitation(question.text, form):
        case schema.AcceptElicitationResponse(content={"answer": text}):
            return Answer.reply(wait.id, str(text))
        case schema.CancelElicitationResponse():
            raise DismissedError
        case _:
            return Answer.deny(wait.id)
