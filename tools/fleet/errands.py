"""The conversations: what each is asked to do, the person who answers it, and the audit."""

import asyncio
import json
from collections import Counter
from random import Random

from application import ANSWER, Plan
from cluster import expect

from runably_sdk import (
    AbortReason,
    Answer,
    ConflictError,
    ConversationStatus,
    Role,
    RunablySDK,
    Session,
    StorageError,
    ToolAborted,
    ToolSuccess,
    verify_protocol_invariants,
)
from runably_temporal import Fleet


class Errands:
    def __init__(self, sdk: RunablySDK, fleet: Fleet, session: Session, random: Random) -> None:
        self.finished: set[str] = set()
        self.approvals = 0
        self._sdk = sdk
        self._fleet = fleet
        self._session = session
        self._random = random
        self._effects: set[str] = set()
        self._conversations = 0

    def plan(self, name: str, depth: int = 0) -> str:
        """Two effects, one of which needs approval. A root has two children, and some have one."""
        own = [("write", {"name": f"{name}/write"}), ("pay", {"name": f"{name}/pay"})]
        self._random.shuffle(own)
        self._effects.update(arguments["name"] for _, arguments in own)
        self._conversations += 1
        children = 2 if depth == 0 else int(depth == 1 and self._random.random() < 0.2)
        prompts = [self.plan(f"{name}/{child}", depth + 1) for child in range(children)]
        plan: Plan = [own, [("agent", {"agent": "helper", "prompt": each}) for each in prompts]]
        self._random.shuffle(plan)
        return json.dumps(plan)

    async def see_through(self, name: str, prompt: str) -> None:
        """As a web server would: after a failure it repeats its key, or asks where things stand."""
        answers: list[Answer] | None = None
        while True:
            try:
                if answers is None:
                    run = await self._fleet.send(self._session, prompt, conversation=name, key="k")
                else:
                    run = await self._fleet.resume(name, answers)
            except (ConflictError, StorageError):
                answers = None if answers is None else []
                await asyncio.sleep(0.2)
                continue
            if not (answers := [Answer.allow(wait.id) for wait in run.waits]):
                break
            self.approvals += len(answers)
        expect(not run.error, f"{name} failed: {run.error}")
        expect(run.text.endswith(ANSWER), f"{name} ended with {run.partial_text!r}.")
        self.finished.add(name)

    async def audit(self, effects: list[str]) -> str:
        """Holds the record against the plans, and against what the tools really did."""
        happened = Counter(effects)
        twice = [name for name, times in happened.items() if times > 1]
        expect(not twice, f"These effects happened twice: {twice}.")
        conversations = await self._sdk.list_conversations()
        expect(len(conversations) == self._conversations, "A subagent is missing, or began twice.")
        done: set[str] = set()
        unknown: set[str] = set()
        for conversation in conversations:
            state = await self._sdk.state(conversation.id)
            verify_protocol_invariants(state.messages)
            prompts = [m for m in state.messages if m.role is Role.USER and not m.synthetic]
            expect(len(prompts) == 1, f"{conversation.id} has {len(prompts)} prompts.")
            expect(state.status is ConversationStatus.IDLE, f"{conversation.id} is {state.status}.")
            for call in (call for message in state.messages for call in message.calls):
                match call.name, call.result:
                    case "agent", ToolSuccess(text) if text.endswith(ANSWER):
                        pass
                    case "write" | "pay", ToolSuccess():
                        done.add(str(call.arguments["name"]))
                    case "write" | "pay", ToolAborted(reason=AbortReason.OUTCOME_UNKNOWN):
                        unknown.add(str(call.arguments["name"]))
                    case _:
                        expect(False, f"A call ended in the wrong way: {call}.")
        expect(done | unknown == self._effects, "The calls are not those that were planned.")
        expect(done == happened.keys() - unknown, "The record and the effects disagree.")
        return (
            f"{len(self.finished)} conversations finished, with "
            f"{len(conversations) - len(self.finished)} subagents and {self.approvals} approvals.\n"
            f"{len(effects)} effects, none twice. {len(unknown)} calls were settled as outcome "
            f"unknown, of which {len(unknown & happened.keys())} had had their effect."
        )
