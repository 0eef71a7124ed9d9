"""The commands that look at what is around the conversation: models, changes, costs and rules."""

from collections.abc import Mapping
from pathlib import Path

from rich.console import Console
from rich.text import Text

from runably_cli._interactive._git import draw_changes
from runably_cli._interactive._mcp_prompts import prompt_commands
from runably_cli._interactive._setup import Setup
from runably_cli._interactive._wrapping import draw_list
from runably_cli._page import Page
from runably_cli._providers import has_key
from runably_cli._tally import Tally
from runably_cli._text import one_line
from runably_cli._transcripts._record import load_record
from runably_sdk import PROVIDERS

_MODELS_LISTED = 25


class Reports:
    def __init__(self, setup: Setup, page: Page, console: Console, tally: Tally) -> None:
        self._setup = setup
        self._sdk = setup.this.sdk
        self._page = page
        self._console = console
        self._tally = tally

    async def list_models(self) -> None:
        """Those that could be used now. The menu has all the others."""
        await self._setup.learn_models()
        current = self._setup.model
        usable = {name for name, each in PROVIDERS.items() if await has_key(each)}
        usable |= {current.provider} if current else set()
        known = self._setup.models.items()
        rows = [(name, info.name) for name, info in known if info.model.provider in usable]
        if rows:
            self.table(dict(rows[:_MODELS_LISTED]), str(current))
        else:
            self.say("The catalog lists no model of your providers. To fetch it: runably models")
        if (more := len(rows) - _MODELS_LISTED) > 0:
            self.say(f"There are {more:,} more. Type /model and part of a name to search them.")

    async def diff(self) -> None:
        self._page.block(await draw_changes(self._setup.folder))

    async def cost(self) -> None:
        rows = {"Since you started": self._tally.summary or "nothing"}
        if stored := self._setup.stored:
            whole = (await load_record(self._sdk, stored.id)).tally()
            rows["This conversation"] = whole.summary or "nothing"
        if tokens := self._setup.context_tokens:
            window = f"{window:,}" if (window := self._setup.window) else "an unknown window"
            rows["Context"] = f"{tokens:,} tokens of {window}"
        self.table(rows)

    async def mcp(self) -> None:
        this, stored, folder = self._setup.this, self._setup.stored, self._setup.folder
        await this.mcp.load(stored and await self._sdk.get_session(stored.session))
        statuses = await this.mcp.status(Path(folder), await self._sdk.trusted_files(folder))
        if statuses:
            self.table({f"{'✓' if each.ok else '✗'} {each.name}": each.detail for each in statuses})
            if prompts := await prompt_commands(self._setup):
                self.table(prompts)
        else:
            self.say("There are no MCP servers. Name one in .mcp.json or in the settings.")

    async def permissions(self, unwanted: str = "") -> None:
        workspace = await self._sdk.open_workspace(self._setup.folder)
        owners: dict[str, str] = {workspace.id: "in this project"}
        if stored := self._setup.stored:
            owners[stored.session] = "in this session"
        rows: dict[str, str] = {}
        for owner, extent in owners.items():
            await self._sdk.revoke_rule(owner, unwanted)
            rows |= dict.fromkeys(await self._sdk.list_rules(owner), f"allowed {extent}")
        if rows:
            self.table(rows)
            self.say("To take one back: /permissions RULE")
        else:
            self.say("No answer of yours allows a prefix, or all edits.")

    async def stop(self) -> None:
        jobs = self._setup.this.jobs
        if not jobs.running():
            self.say("No job is running.")
        for job in jobs.running():
            await jobs.stop(job.id)

    def say(self, text: str) -> None:
        self._page.line(Text(one_line(text)))

    def table(self, rows: Mapping[str, str], current: str = "") -> None:
        self._page.block(draw_list(rows, current, self._console))
