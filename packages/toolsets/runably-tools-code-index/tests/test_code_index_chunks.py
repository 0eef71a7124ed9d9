"""Where files are cut, and what the pieces are called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runably_tools_code_index import _chunks
from runably_tools_code_index._chunks import CHUNK_CHARACTERS, split
from runably_tools_code_index._words import has_words, words


def outline(path, text):
    return [(chunk.first_line, chunk.last_line, chunk.name) for chunk in split(path, text)]


def test_a_definition_comes_with_its_comments_and_decorators():
    text = (
        "import os  # Not about the class.\nclass Uploader:\n    limit = 3\n\n"
        "    # About retry.\n    @logged(\n        True\n    )\n    def retry(self):\n"
        "        def inner():\n            pass\n\n    def stop(self):\n        pass\n\nLAST = 1\n"
    )
    assert outline("a.PY", text) == [
        (1, 1, ""),
        (2, 3, "Uploader"),
        (5, 11, "Uploader.retry"),
        (13, 14, "Uploader.stop"),
        (16, 16, ""),
    ]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.c", "int x;\n/* Doc. */\nchar *run(int a) {\n  return 0;\n}\n", (2, 5, "run")),
        ("a.cpp", "int x;\ntemplate <class T>\nT A::run() {\n}\n", (2, 4, "A::run")),
        ("a.cs", "class A {\n  [Fact]\n  void Run() {\n  }\n}\n", (2, 4, "A.Run")),
        ("a.go", "package a\n\n// Doc.\nfunc (a A) Run() {\n}\n", (3, 5, "Run")),
        ("a.java", "class A {\n  /** Doc. */\n  void run() {\n  }\n}\n", (2, 4, "A.run")),
        ("a.js", "let x;\n// Doc.\nexport const run = () => {\n};\n", (2, 4, "run")),
        ("a.js", "(function () {\n  function run() {\n  }\n})();\n", (2, 3, "run")),
        ("a.rb", "module A\n  # Doc.\n  def run\n  end\nend\n", (2, 4, "A.run")),
        ("a.rs", "impl A {\n  /// Doc.\n  #[inline]\n  fn run() {\n  }\n}\n", (2, 5, "A.run")),
        ("a.ts", "let x;\nexport interface Run {\n  a: 1;\n}\n", (2, 4, "Run")),
        ("a.tsx", "let x;\nfunction Run() {\n  return <a />;\n}\n", (2, 4, "Run")),
    ],
)
def test_each_language_is_cut_at_its_definitions(path, text, expected):
    assert expected in outline(path, text)


def test_a_long_function_is_cut_between_its_statements():
    statement = "    call(\n        first_argument,\n        second_argument,\n    )\n"
    chunks = split("a.py", f"def long():\n{statement * 100}")
    assert len(chunks) > 3
    assert {(chunk.name, chunk.text[-5:]) for chunk in chunks} == {("long", "    )")}


def test_other_text_is_cut_between_its_paragraphs():
    chunks = split("notes", "First line\nand its end.\n\n" * 200)
    assert len(chunks) > 2
    assert {(chunk.text[:5], chunk.text[-4:]) for chunk in chunks} == {("First", "end.")}


def test_deep_nesting_and_a_slow_parse_lose_no_line(monkeypatch):
    assert split("a.js", "x = " + "[\n" * 5000 + "needle" + "]\n" * 5000)[-1].text.count("needle")
    monkeypatch.setattr(_chunks, "_PARSE_SECONDS", -1)
    assert outline("a.py", "def f():\n    pass\n") == [(1, 2, "")]


PARTS = ["def f():", "class A {", "fn g() {", "}", "\n", "\n\n", "  ", "# c", "@d", "é😀", "\r"]


@given(
    st.sampled_from(["a.py", "a.ts", "a.rs", "a.rb", "a.txt"]),
    st.lists(st.sampled_from([*PARTS, "\f", "long " * 90 + "\n"]), max_size=60).map("".join),
)
def test_every_line_with_a_word_is_in_one_chunk_under_its_own_number(path, text):
    lines, chunks = text.split("\n"), split(path, text)
    shown = [each for c in chunks for each in enumerate(c.text.split("\n"), c.first_line)]
    numbers = [number for number, _ in shown]
    assert numbers == [n for c in chunks for n in range(c.first_line, c.last_line + 1)]
    assert numbers == sorted(set(numbers))
    assert {n for n, line in enumerate(lines, 1) if has_words(line[:500])} <= set(numbers)
    assert all(lines[n - 1][:500].rstrip() == x.removesuffix("…").rstrip() for n, x in shown)
    assert all(len(chunk.text) <= CHUNK_CHARACTERS for chunk in chunks)


def test_names_are_split_into_words():
    assert " ".join(words("parseHTTPDate(max_size, utf8Text, URLs)")) == (
        "parse HTTP Date max size utf8 Text URLs"
    )
