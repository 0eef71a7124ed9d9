from contextlib import asynccontextmanager

from runably_llm.conformance import LlmClientSuite, ScriptedReply
from runably_models import ErrorKind
from runably_provider_mock import MockLlmClient, RecordingClient, Turn


class TestTheMock(LlmClientSuite):
    @asynccontextmanager
    async def open_client(self, reply):
        text, (first, second) = Turn().created().text(*self.TEXT), self.CALLS
        turns = {
            ScriptedReply.TEXT: text,
            ScriptedReply.PARALLEL_CALLS: Turn().tool_call_early(*first).tool_call(*second),
            ScriptedReply.FAILURE_AT_OPEN: Turn().error(),
            ScriptedReply.BROKEN_STREAM: text.error(ErrorKind.NETWORK),
            ScriptedReply.NEVER_FINISHING: text.hang(),
        }
        self.mock = MockLlmClient(default=turns[reply])
        yield self.mock

    def open_requests(self, client):
        return self.mock.open_streams


class TestTheRecorder(TestTheMock):
    @asynccontextmanager
    async def open_client(self, reply):
        async with super().open_client(reply) as mock:
            yield RecordingClient(mock)
