"""`runably answer`: answer some or all of a conversation's waits, and go on."""

from argparse import Namespace
from typing import Any

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._failures import NothingWaitingError
from runably_cli._next_steps import can_allow
from runably_cli._sending import resume
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import Answer, ConversationId, InvalidInputError, RunResult, WaitId


async def main(arguments: Namespace, streams: Streams) -> Status:
    return await converse(arguments, streams, _answer)


async def _answer(this: Invocation, conversation: ConversationId) -> RunResult[Any]:
    answers = _named_answers(this.arguments)
    if this.arguments.allow_all:
        await this.sdk.get_conversation(conversation)  # An unknown id is another mistake.
        if not (waits := await this.sdk.waits(conversation)):
            raise NothingWaitingError(conversation)
        answers = {wait.id: Answer.allow(wait.id) for wait in waits if can_allow(wait)} | answers
    elif not answers:
        raise InvalidInputError("Give an answer: --allow, --deny, --reply or --allow-all.")
    return await resume(this, conversation, answers.values())


def _named_answers(arguments: Namespace) -> dict[WaitId, Answer]:
    answers: dict[WaitId, Answer] = {}
    for answer in (
        *(Answer.allow(*values) for values in arguments.allow),
        *(Answer.deny(*values) for values in arguments.deny),
        *(Answer.reply(*values) for values in arguments.reply),
    ):
        if answers.setdefault(answer.wait, answer) != answer:
            raise InvalidInputError(f"Wait {answer.wait!r} has two different answers. Give one.")
    return answers
