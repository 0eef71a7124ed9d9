"""Decides whether an answer counts, and sends back one that does not."""

from inspect import isawaitable

from runably_log import Component, get_logger
from runably_loop._contained import contained
from runably_loop._control import UntilCancelled
from runably_loop._output import TryAgain
from runably_loop._state import LoopState
from runably_models import ErrorKind, InvalidInputError

_log = get_logger(Component.LOOP)

_NO_VERDICT = (
    "The check returned a value, which nothing reads. Return True or False, or raise "
    "`TryAgain(text)` to say what is wrong."
)


class AnswerJudge:
    def __init__(self, run: LoopState) -> None:
        self._run = run
        self._wrong = 0

    async def accepts(self) -> bool:
        """If not, the model has been told why, or the run is stopping."""
        run = self._run
        spec = run.spec
        try:
            value = self._output()
        except InvalidInputError as problem:
            return self._send_back(
                f"That answer does not fit the schema. {problem}. Give it again.",
                f"The answer has the wrong shape. {problem}.",
            )
        if not spec.check:
            return True
        try:
            with contained(), UntilCancelled(run.cancellation):
                verdict = spec.check(value, spec.info.context)
                verdict = await verdict if isawaitable(verdict) else verdict
                if verdict is False:
                    raise TryAgain
                if not any(verdict is passes for passes in (None, True, value)):
                    run.fail(ErrorKind.HOOK, _NO_VERDICT)
        except TryAgain as why:
            return self._send_back(
                f"That answer was not accepted. Give another. {why}".strip(),
                f"The answer did not pass its check. {why}".strip(),
            )
        except Exception as error:
            _log.exception("A check raised")
            run.fail(ErrorKind.HOOK, f"The check raised {error!r}. Only `TryAgain` asks again.")
        return not run.stopping

    def _output(self) -> object:
        """As the run's result will have it."""
        run, final = self._run, self._run.transcript.messages[-1].final
        if run.spec.output:
            return run.spec.output.parse(run.transcript.reply_text)
        if not (final and run.spec.check):
            return run.transcript.reply_text
        value, tool = final.value, run.tools.known.get(final.tool)
        return tool.read_result(value) if tool else value

    def _send_back(self, to_the_model: str, to_the_host: str) -> bool:
        self._wrong += 1
        if self._wrong > self._run.spec.config.max_output_retries:
            self._run.fail(ErrorKind.INVALID_OUTPUT, to_the_host)
        else:
            self._run.add_note(to_the_model)
        return False
