"""A small program that runs alike on the first release and on this one."""

import os
from hashlib import sha256
from pathlib import Path

import runably_sdk as r

FOLDER = "/srv/shop"
"""Where the dumps have the workspace."""
IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(70_000)


class Errands:
    name = "errands"

    async def execute(self, ctx: r.WorkflowContext, _: None) -> str:
        first = await ctx.invoke_agent("Say hello.")
        second = await ctx.invoke_agent("Refund the errand.")
        return f"{first.text} {second.text}"


def _reply(request):
    last = request.messages[-1]
    if last.calls:
        return r.Turn().text(f"Done with {last.calls[0].name}.")
    calls = {
        "Refund": ("refund", {}),
        "Delegate": ("agent", {"agent": "clerk", "prompt": "Pass it on."}),
        "Pass": ("agent", {"agent": "cashier", "prompt": "Refund it."}),
        "Charge": ("charge", {}),
        "Write": ("write", {"path": "notes.txt", "content": "The agent's."}),
    }
    call = calls.get(last.text.partition(" ")[0])
    return r.Turn().tool_call(*call) if call else "Hello."


class Shop:
    def __init__(self, store, *, dies=False):
        @r.tool(approval=True)
        def refund() -> str:
            """Refund."""
            self.effects.append("refund")
            return "Refunded."

        @r.tool
        def charge() -> str:
            """Charge."""
            self.effects.append("charge")
            return os._exit(0) if dies else "Charged."

        self.effects = []
        self.model = r.MockLlmClient(default=_reply)
        self.sdk = (
            r.RunablySDK.builder()
            .with_storage(store)
            .with_model(self.model)
            .with_toolsets(r.file_tools(), [refund, charge, r.AgentTool()])
            .with_agents(r.AgentDefinition("clerk", "Help."), r.AgentDefinition("cashier", "Pay."))
            .with_workflows(Errands())
            .build()
        )


def _undo_key(path):
    return sha256(ascii((path,)).encode()).hexdigest()[:24]


def relocate(dump: str, old: str | Path, new: str | Path) -> str:
    """Move the workspace of a dump, which has text as it is and bytes in hex."""
    keys = (_undo_key(f"{folder}/notes.txt") for folder in (old, new))
    for before, after in ((str(old), str(new)), keys):
        dump = dump.replace(before, after)
        for case in (str.lower, str.upper):
            dump = dump.replace(case(before.encode().hex()), case(after.encode().hex()))
    return dump
