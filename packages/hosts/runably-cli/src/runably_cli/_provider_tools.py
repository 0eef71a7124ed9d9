"""How the work of a provider's own tools is drawn."""

import json

from rich.text import Text

from runably_cli._drawing import draw_running
from runably_cli._text import one_line
from runably_sdk import ProviderCall, Source


def draw_provider_call(call: ProviderCall) -> Text:
    label = json.dumps(call.arguments, ensure_ascii=False)
    return draw_running(call.tool, label, detail="run by the provider")


def draw_source(source: Source) -> Text:
    return Text(one_line(" ".join(f"Source: {source.title} {source.url}".split())), "dim")
