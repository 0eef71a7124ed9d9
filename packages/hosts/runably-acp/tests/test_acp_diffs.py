"""Whatever a file holds, the hunks that an editor gets are pieces of it."""

from hypothesis import given
from hypothesis import strategies as st

from runably_acp._diffs import hunks_of
from runably_tools_core._diff import unified_diff

LINES = ["a\n", "b\r\n", "\n", "+\n", "--- a\n", "@@ -1,1 +1,1 @@\n", "\\ No\n", "\u2028\x0c\n"]
TEXTS = st.builds(
    lambda lines, last: "".join(lines) + last,
    st.lists(st.sampled_from(LINES), max_size=25),
    st.sampled_from(["", "end", "\\"]),
)


@given(TEXTS, TEXTS, st.sampled_from(["a.txt", "a\n@@ -1,1 +1,1 @@\n+b"]))
def test_the_hunks_turn_the_old_text_into_the_new(old, new, path):
    text = old
    for hunk in hunks_of(unified_diff(path, old.encode(), new.encode()).diff, path):
        *before, rest = text.split("\n", hunk.line - 1)
        assert rest.startswith(hunk.old or "")
        text = "\n".join([*before, hunk.new + rest.removeprefix(hunk.old or "")])
    assert text == new
