"""A scenario: one agent makes payments through a service on the loopback, and reconciles them.

The service ignores idempotency, so a payment that is sent twice is made twice. Nobody ever looks
whether one went through. Some need an approval, and some a result from outside.
"""

import json
import multiprocessing
from collections import defaultdict
from functools import cache
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from typing import Any, ClassVar

from audit import Effect, Snapshot, Truth, calls_in
from children import Parent, expect
from phases import Phase

from runably_sdk import (
    Answer,
    ConversationStatus,
    ErrorKind,
    ExitReason,
    LlmRequest,
    MockLlmClient,
    RunablySDK,
    SDKBuilder,
    ToolContext,
    ToolSuccess,
    Turn,
    Wait,
    tool,
    verify_protocol_invariants,
)

_CONVERSATION = "payments"
_PROMPT = "Pay the invoices."


class _Bank(BaseHTTPRequestHandler):
    """A POST to /ACCOUNT/INVOICE/KEY pays. Either method returns all that the account has paid."""

    ledgers: ClassVar[dict[str, list[list[str]]]] = defaultdict(list)

    def do_POST(self) -> None:
        account, *payment = self.path.split("/")[1:]
        self.ledgers[account].append(payment)
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.ledgers[self.path.split("/")[1]]).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(HTTPServer):
    """It takes requests in order, so a dead process's is dealt with before the next one asks."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Its clients are killed all the time."""


@cache
def _start_bank() -> int:
    with _Server(("127.0.0.1", 0), _Bank) as server:
        forking = multiprocessing.get_context("fork")
        forking.Process(target=server.serve_forever, daemon=True).start()
        return server.server_port


class Payments:
    def __init__(self, random: Random) -> None:
        self._port = _start_bank()
        self._account = str(random.getrandbits(64))
        self._invoices = {f"invoice-{n}": random.randint(1, 100) for n in range(12)}

    def _ask_bank(self, method: str, *path: str) -> list[list[str]]:
        connection = HTTPConnection("127.0.0.1", self._port)
        try:
            connection.request(method, "/".join(["", self._account, *path]))
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        def receipt(invoice: str, ctx: ToolContext[Any]) -> str:
            if not truth.has_happened(invoice):
                parent.tell(Effect(invoice, ctx.part, ctx.idempotency_key))
            return f"Paid {invoice}."

        def find_payment(invoice: str, ctx: ToolContext[Any]) -> str | None:
            paid = [invoice, ctx.idempotency_key] in self._ask_bank("GET")
            parent.tell(Phase.RECOVERY)
            return receipt(invoice, ctx) if paid else None

        def is_large(cents: int) -> bool:
            return cents > 80

        @tool(approval=is_large, reconcile=find_payment)
        def pay(invoice: str, cents: int, ctx: ToolContext[Any]) -> str:
            parent.tell(Phase.IN_EFFECT)
            self._ask_bank("POST", invoice, ctx.idempotency_key)
            result = receipt(invoice, ctx)
            parent.tell(Phase.IN_EFFECT)
            return result

        @tool(external=True)
        def confirm(invoice: str) -> str: ...

        return builder.with_toolsets([pay, confirm]).with_model(MockLlmClient(default=self._reply))

    def _reply(self, request: LlmRequest) -> Turn:
        """It makes each call until it has seen it succeed."""
        verify_protocol_invariants(request.messages)
        calls = calls_in(request.messages)
        done = [(c.name, c.arguments) for c in calls if isinstance(c.result, ToolSuccess)]
        wanted: list[tuple[str, dict[str, Any]]] = []
        for invoice, cents in self._invoices.items():
            wanted += [("confirm", {"invoice": invoice})] if cents < 20 else []
            wanted.append(("pay", {"invoice": invoice, "cents": cents}))
        turn = Turn().text("I will ", "see ", "to it.")
        for name, arguments in [call for call in wanted if call not in done][:3]:
            turn = turn.tool_call(name, arguments, chunk_size=8)
        return turn

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        session = next(iter(await sdk.list_sessions()), None) or await sdk.create_session()
        if await sdk.list_conversations() and (await sdk.state(_CONVERSATION)).messages:
            match random.choice(["resume", "resume_due", "prompt", "interrupt"]):
                case "resume_due":
                    await sdk.resume_due()
                case "prompt":
                    await sdk.send(session, "Any news?", conversation=_CONVERSATION)
                case "interrupt":
                    await sdk.interrupt(_CONVERSATION)
                case _:
                    pass
            run = await sdk.resume(_CONVERSATION)
        else:
            run = await sdk.send(session, _PROMPT, conversation=_CONVERSATION)
        while run.exit is not ExitReason.COMPLETED:  # An interrupt outlasts a kill.
            expect(not run.error or run.error.kind is ErrorKind.CRASH_LOOP, f"{run.error}")
            run = await sdk.resume(_CONVERSATION, [_answer(wait) for wait in run.waits])

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None:
        (state,) = snapshot.states
        expect(state.status is ConversationStatus.IDLE, f"The work ended as {state.status}.")
        unknown = [call for call in snapshot.calls if call.ended_unseen]
        expect(not unknown, f"A payment's outcome is unknown: {unknown}.")
        ledger = self._ask_bank("GET")
        paid = sorted(invoice for invoice, _ in ledger)
        expect(paid == sorted(self._invoices), f"A payment was doubled or lost: {paid}.")
        succeeded = [call for call in snapshot.calls if isinstance(call.result, ToolSuccess)]
        told = [[c.arguments["invoice"], c.idempotency_key] for c in succeeded if c.name == "pay"]
        expect(told == ledger, f"The model was told of {told}, and the bank has {ledger}.")
        for call in snapshot.calls:
            for given in (each.answer for each in call.answered if each.answer.result):
                expect(call.result == given.result, f"An outside result was lost: {call}.")


def _answer(wait: Wait) -> Answer:
    return Answer.returned(wait.id, wait.id) if wait.kind == "result" else Answer.allow(wait.id)
