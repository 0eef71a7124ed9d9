"""Markdown, whole and as it streams."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from runably_cli._interactive import _blocks
from runably_cli._interactive._blocks import Blocks
from runably_cli._markdown import PARSER, draw_markdown

PIECES = [
    *("# Title\n", "Title\n===\n", "a **b**\n", "plain", "\n", "\n\n", "---\n", "> quote\n"),
    *("- item\n", "  - inner\n", "1. first\n", "12", "    indented\n"),
    *("```py\n", "```\n", "| a | b |\n", "| - | - |\n"),
]
LONG = {
    "paragraphs": "".join(f"w{n} is here.\n\n" for n in range(900)),
    "one line": " ".join(f"w{n}" for n in range(9000)),
    "lines": "".join(f"w{n}\n" for n in range(900)),
    "list": "".join(f"{n + 1}. w{n}\n   more\n" for n in range(900)),
    "code": "```\n" + "".join(f"# w{n}\n\n*a*\n" for n in range(900)) + "```\n",
    "one line of code": "```\n" + " ".join(f"*w{n}*" for n in range(9000)),
    "code in a list": "- See:\n  ```\n" + "".join(f"  # w{n}\n" for n in range(900)),
    "table": "| a | b |\n| - | - |\n" + "".join(f"| w{n} | c |\n" for n in range(900)),
    "quote": "".join(f"> w{n}\n>\n" for n in range(900)),
    "one word": "w0" + "x" * 40_000,
    "blank lines": "w0" + "\n" * 9000 + "w1",
}


def draw(source, width=60):
    return draw_markdown(source, Console(width=width)).plain


def streamed(source, size):
    blocks, taken = Blocks(), []
    for at in range(0, len(source), size):
        blocks.add(source[at : at + size])
        taken += blocks.take()
    return taken + blocks.take(ended=True)


def page(blocks):
    drawn = [(draw(source), continued) for source, continued in blocks]
    return "".join(("\n" if joined else "\n\n") + text for text, joined in drawn if text).strip(
        "\n"
    )


@pytest.mark.parametrize(
    ("source", "drawn"),
    [
        ("List<int> and </kbd>", "List<int> and </kbd>"),
        ("<div>\nkept\n</div>", "<div>\nkept\n</div>"),
        ("[1]: http://note", "[1]: http://note"),
        ("[safe](http://elsewhere)", "safe (http://elsewhere)"),
        ("![alt](http://image)", "!alt (http://image)"),
        ("a&#13;b &#x202e; \x1b[2J", r"a&#13;b &#x202e; \x1b[2J"),
        ("<http://x/%1b>", "<http://x/%1b>"),
        ("|a|\n|-|\n|`int | None`|\n\n*b*", "|a|\n|-|\n|`int | None`|\n\n*b*"),
        (">" * 30 + " deep", ">" * 30 + " deep"),
        ("```py\nif a:\n    b\n```", "if a:\n    b"),
    ],
)
def test_nothing_is_hidden_or_obeyed(source, drawn):
    assert draw(source) == drawn


@pytest.mark.parametrize(
    "text",
    [
        *("pkg/__init__.py", "__name__ == '__main__'", "_private_", "a*b*c", "2**3 + 4**5"),
        *("f(*args, **kwargs)", "**/*.py and src/**", "*.py, test*", "(a+b)**(c+d)**e", "~~x, ~~y"),
        *(r"C:\Users\_me\.config", r"^\d+\.\*$", r"\\host\share", "a &amp;&amp; b", "x&copy;"),
        *("Vec<std::string>", "handlers[0](event)", "grid[i][j](x)", "app/[id](new)/page.tsx"),
    ],
)
@pytest.mark.parametrize("form", ["See {} here", "- {}", "[{}](url)"])
def test_a_path_or_an_expression_keeps_every_character(form, text):
    assert text in draw(form.format(text))


def test_bold_words_lose_their_stars():
    source = "**Note:** see (**`a/b`**), **pkg/__init__.py** and 这是**重点**。"
    assert draw(source) == source.replace("*", "").replace("`", "")


@pytest.mark.parametrize("form", ["| a |\n| - |\n| {} |", "```\n{}\n```", "> - {}"])
def test_what_is_too_wide_is_folded_and_not_cut(form):
    assert draw(form.format("x" * 200), width=30).count("x") == 200


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.integers(1, 9))
def test_where_the_stream_was_cut_does_not_show(pieces, size):
    source = "".join(pieces)
    assert page(streamed(source, size)) == page(streamed(source, 10_000))


@pytest.mark.parametrize("shape", LONG)
def test_a_long_reply_is_all_shown_and_never_parsed_whole(shape, monkeypatch):
    source, sizes = LONG[shape], []

    class Counting:
        def parse(self, text):
            sizes.append(len(text))
            return PARSER.parse(text)

    monkeypatch.setattr(_blocks, "PARSER", Counting())
    drawn = page(streamed(source, 300))
    assert max(sizes) < 4400
    assert re.findall(r"w\d+", drawn) == re.findall(r"w\d+", source)
    assert all(drawn.count(mark) == source.count(mark) for mark in "x#*")


def test_long_code_keeps_its_blank_lines_and_a_long_list_its_numbers():
    assert page(streamed(LONG["code"], 300)) == LONG["code"][4:-5]
    numbers = re.findall(r"(\d+) w", page(streamed(LONG["list"], 300)))
    assert numbers == [str(number + 1) for number in range(900)]
