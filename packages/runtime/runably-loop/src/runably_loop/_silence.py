"""Ends a stream that has gone quiet."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from runably_loop._control import UntilCancelled
from runably_models import Clock, Retrying, StreamEvent
from runably_tool import Cancellation


class SilentStreamError(Exception):
    pass


async def limit_silence(
    stream: AsyncGenerator[StreamEvent, None], seconds: float, clock: Clock
) -> AsyncGenerator[StreamEvent, None]:
    """The same events, unless `seconds` pass without one. A client's back-off does not count."""
    allowed = seconds
    async with aclosing(stream):
        while True:
            silence = Cancellation()
            timer = clock.call_later(allowed, silence.cancel)
            event = None
            try:
                with UntilCancelled(silence):
                    event = await anext(stream)
            except StopAsyncIteration:
                return
            finally:
                timer.cancel()
            if event is None:
                raise SilentStreamError(f"The model sent nothing for {seconds:g} s.")
            allowed = seconds + event.delay if isinstance(event, Retrying) else seconds
            yield event
