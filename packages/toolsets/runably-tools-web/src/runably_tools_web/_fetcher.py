"""One call: download, convert and shorten, within one deadline."""

import asyncio
import time
from typing import Any

import httpx
from msgspec.structs import replace

from runably_disk import set_aside
from runably_models import Question, ToolData, ToolSuccess, Url
from runably_tool import ToolContext, run_in_thread
from runably_tools_web._download import Downloader, Elsewhere
from runably_tools_web._errors import FetchError
from runably_tools_web._guard import Guard
from runably_tools_web._page import Page
from runably_tools_web._settings import Settings
from runably_tools_web._urls import host_of, parse_url


class Fetcher:
    def __init__(self, guard: Guard, settings: Settings) -> None:
        self._downloader = Downloader(guard, settings)
        self._guard = guard
        # A proxy's localhost is another machine.
        self._local = Downloader(guard.with_loopback(), replace(settings, proxy=None))
        self._settings = settings

    def resource(self, url: str) -> Url | None:
        try:
            return Url(str(parse_url(url)))
        except FetchError:
            return None

    async def fetch(self, url: str, ctx: ToolContext[Any]) -> ToolSuccess:
        parsed = parse_url(url)
        downloader = (
            self._local if await self._may_reach_dev_server(parsed, ctx) else self._downloader
        )
        timeout = self._settings.timeout
        deadline = time.monotonic() + timeout
        try:
            async with asyncio.timeout(timeout):
                found = await downloader.download(parsed)
            match found:
                case Page():
                    return await run_in_thread(lambda: self._present(found, ctx, deadline))
                case Elsewhere(target):
                    return ToolSuccess(
                        f"The page redirects to another site, which was not contacted: {target}\n"
                        "To go there, fetch that URL.",
                        ToolData("redirect", {"url": target}),
                    )
        except TimeoutError as error:
            raise FetchError(
                f"It took more than {timeout:g} seconds. Try again later, or try another URL."
            ) from error

    async def _may_reach_dev_server(self, url: httpx.URL, ctx: ToolContext[Any]) -> bool:
        """Only a person can say so: no rule or mode opens this machine's services to a page's lure.

        With no workspace, the person is a customer and the machine is the application's.
        """
        if not (ctx.root and self._guard.keeps_out_as_local(host_of(url))):
            return False
        question = Question(f"May the agent fetch {url} from this machine?", ("yes", "no"))
        reply = "yes" if ctx.approved else await ctx.ask(question) or ""
        if reply.strip().lower() not in ("y", "yes"):
            raise FetchError(
                f"{host_of(url)} is not on the public internet, and no person approved this call, "
                "so it was not contacted. The application can allow it, with `allow_private`."
            )
        return True

    def _present(self, page: Page, ctx: ToolContext[Any], deadline: float) -> ToolSuccess:
        def checkpoint() -> None:
            if ctx.cancellation.cancelled:
                raise asyncio.CancelledError
            if time.monotonic() > deadline:
                raise TimeoutError

        whole = page.text(self._settings.max_bytes, checkpoint)
        text, path = set_aside(whole, ctx.scratch, self._settings.max_characters, 0)
        return ToolSuccess(
            text if whole.strip() else "[The page has no text. It may need scripts to show any.]",
            ToolData("page", {"url": page.url, "media_type": page.media_type, "path": path}),
        )
