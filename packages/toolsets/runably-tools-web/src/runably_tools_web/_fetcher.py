"""One call: download, convert and shorten, within one deadline."""

import asyncio
import time
from typing import Any

from runably_models import ToolData, ToolSuccess, Url
from runably_tool import ToolContext, run_in_thread
from runably_tools_web._download import Downloader, Elsewhere
from runably_tools_web._errors import FetchError
from runably_tools_web._guard import Guard
from runably_tools_web._overflow import shortened
from runably_tools_web._page import Page
from runably_tools_web._settings import Settings
from runably_tools_web._urls import parse_url


class Fetcher:
    def __init__(self, guard: Guard, settings: Settings) -> None:
        self._downloader = Downloader(guard, settings)
        self._settings = settings

    def resource(self, url: str) -> Url | None:
        try:
            return Url(str(parse_url(url)))
        except FetchError:
            return None

    async def fetch(self, url: str, ctx: ToolContext[Any]) -> ToolSuccess:
        timeout = self._settings.timeout
        deadline = time.monotonic() + timeout
        try:
            async with asyncio.timeout(timeout):
                found = await self._downloader.download(parse_url(url))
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

    def _present(self, page: Page, ctx: ToolContext[Any], deadline: float) -> ToolSuccess:
        def checkpoint() -> None:
            if ctx.cancellation.cancelled:
                raise asyncio.CancelledError
            if time.monotonic() > deadline:
                raise TimeoutError

        whole = page.text(self._settings.max_bytes, checkpoint)
        folder = ctx.scratch if ctx.root else None  # With no workspace there is no `read`.
        text, path = shortened(whole, self._settings.max_characters, folder)
        return ToolSuccess(
            text if whole.strip() else "[The page has no text. It may need scripts to show any.]",
            ToolData("page", {"url": page.url, "media_type": page.media_type, "path": path}),
        )
