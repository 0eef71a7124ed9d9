"""All that is being approved can be seen."""

import pytest

from runably_cli._drawing import draw_wait
from runably_sdk import Approval, Command, ToolData, ToolSuccess, Wait, WritePath


def asking_to_run(text):
    return Wait("w", "c", "p", "bash", {"command": text}, Approval("code", Command(text)))


def asking_to_write(text):
    diff = ToolData("diff", {"diff": f"--- a\n+++ b\n+{text}\n", "note": None})
    request = Approval("code", WritePath("/a"), preview=ToolSuccess("", data=diff))
    return Wait("w", "c", "p", "write", {}, request)


def asking_to_name(text):
    return Wait("w", "c", "p", "write", {"path": text}, Approval("code", WritePath(text)))


@pytest.mark.parametrize("asking", [asking_to_run, asking_to_write, asking_to_name])
def test_characters_with_no_shape_are_spelled_out(asking):
    drawn = draw_wait(asking("é漢\u200b\u200f\xa0\u3164\U000e0041\U000e0100\x1b.")).plain
    assert r"é漢\u200b\u200f\xa0\u3164\U000e0041\U000e0100\x1b." in drawn


@pytest.mark.parametrize("asking", [asking_to_run, asking_to_write])
@pytest.mark.parametrize("padding", ["\n" * 50, " " * 4000, "\t" * 500], ids=["lf", "space", "tab"])
def test_padding_cannot_push_the_start_off_the_screen_unremarked(asking, padding):
    assert "Read it from its start" in draw_wait(asking(f"rm x;{padding}ls")).plain.split("\n")[-1]
    assert "Read it" not in draw_wait(asking("rm x;\nls")).plain
