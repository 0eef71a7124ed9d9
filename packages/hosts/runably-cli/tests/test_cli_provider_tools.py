"""The provider's own tools, as the command offers and shows them."""

from cli_support import cli as cli

from runably_cli._activity import news
from runably_cli._speakers import ROOT
from runably_cli._transcripts._as_html import _part
from runably_cli._transcripts._as_text import _draw_aside
from runably_sdk import ImagePart, Message, ProviderCall, ProviderResult, ProviderToolCalled, Role

CITED = {"url": "https://example.org/a", "title": "A\x1b[2J <b>page"}


def test_sources_are_shown_beside_the_answer_and_in_the_transcript(cli):
    cli.server.reply("So.", {"annotations": [{"url_citation": CITED}]})
    done = cli.run()
    assert (done.out.strip(), "\x1b[2J" in done.err) == ("So.", False)
    assert "<b>page https://example.org/a" in done.err
    assert "https://example.org/a" in cli("show", "c").out
    assert "&lt;b&gt;page https://example.org/a" in cli("show", "c", "--html").out


def test_the_json_result_has_the_sources(cli):
    cli.server.reply("So.", {"annotations": [{"url_citation": CITED}]})
    assert cli.run("--json").result["sources"] == [CITED]


def test_the_setting_offers_a_tool(cli):
    cli.settings('provider_tools = ["web_search"]')
    done = cli.run()
    assert (done.status, "cannot run WebSearch()" in done.err) == (1, True)


def test_a_call_and_an_attachment_by_url_are_drawn():
    call, reply = ProviderCall("s", "web_search", {"query": "<q>"}), Message("m", Role.ASSISTANT)
    assert "<q>" in news(ProviderToolCalled("c", "m", call), ROOT).plain
    assert "<q>" in _draw_aside(call, reply).plain
    assert "&lt;q&gt;" in _part(None, reply, call)
    assert "&lt;r&gt;" in _part(None, reply, ProviderResult("s", "<r>"))
    image = ImagePart.from_url("https://example.org/a.png")
    assert image.url in _draw_aside(image, reply).plain
    assert _part(None, reply, image) == f"<p>{image.url} (image/png)</p>"
