"""Prompts that a user starts by name."""

import os
from pathlib import Path

import pytest
from skill_support import manifest, write

from runably_models import InvalidInputError, NotFoundError
from runably_tool import ToolContext
from runably_tools_skill import SkillTool, expand_template, find_skills, find_templates


def find(root):
    return find_templates(root, root / "home", lambda path: "secret" not in path.name)


async def test_templates_and_skills_are_listed_and_the_nearest_wins(tmp_path):
    write(
        Path.home(), {".claude/commands/fix.md": "Mine.", ".agents/prompts/git/Tag.MD": "# Tag it"}
    )
    files = {
        ".claude/commands/fix.md": "\ufeff---\r\ndescription: Fix: one\r\n"
        "argument-hint: [id] [why]\r\n---\r\nFix.",
        ".claude/commands/README.md": "Not one.",
        ".agents/skills/pdf/SKILL.md": manifest("description: PDFs."),
        ".agents/skills/lore/SKILL.md": manifest("description: Lore.", "user-invocable: false"),
    }
    found = await find(root := write(tmp_path, files))
    assert [(each.name, each.description, each.argument_hint) for each in found.templates] == [
        ("fix", "Fix: one", "[id] [why]"),
        ("git:tag", "Tag it", ""),
        ("pdf", "PDFs.", ""),
    ]
    assert found.problems == ()
    prompt = await expand_template(found, "PDF", "merge them")
    assert f"start from {root}/.agents/skills/pdf\n" in prompt
    assert prompt.endswith("\n\nmerge them")
    with pytest.raises(NotFoundError):
        await expand_template(found, "lore", "")
    (root / ".claude/commands/fix.md").unlink()
    with pytest.raises(InvalidInputError, match="not a file"):
        await expand_template(found, "fix", "")


@pytest.mark.parametrize(
    ("text", "arguments", "prompt"),
    [
        ("Do $ARGUMENTS.", r"it's $1 C:\new", r"Do it's $1 C:\new."),
        ("$2, $1", '"a b" don\'t', "don't, a b"),
        ("$1 of $2 for $1.50", "one", "one of $2 for $1.50"),
        ("Only $1", "one two", "Only one\n\none two"),
        ("```\nawk '$1' $ARGUMENTS\n```", "log", "```\nawk '$1' log\n```"),
        ("Plain.", "", "Plain."),
    ],
)
async def test_no_argument_is_lost_or_expanded_twice(tmp_path, text, arguments, prompt):
    found = await find(write(tmp_path, {".runably/commands/a.md": text}))
    assert await expand_template(found, "a", arguments) == prompt


async def test_what_is_skipped_is_named_with_its_cause(tmp_path):
    files = {
        "big.md": "x" * 50_001,
        "empty.md": "\n",
        "secret.md": "x",
        "wide.md": "x".encode("utf-16"),
    }
    folder = write(tmp_path / "repo/.claude/commands", files)
    os.mkfifo(folder / "pipe.md")
    (folder / "link.md").symlink_to(write(tmp_path, {"private": "x"}) / "private")
    (folder.parent / "prompts").symlink_to(tmp_path)
    write(tmp_path / "repo/home/commands", {f"{n}.md": "x" for n in range(501)})
    found = await find(folder.parents[1])
    causes = [
        "50,000",
        "no text",
        "outside",
        "not a file",
        "rules",
        "UTF-8",
        "outside",
        "first 500",
    ]
    assert all(cause in each for cause, each in zip(causes, found.problems, strict=True))
    assert len(found.templates) == 500


async def test_loading_a_skill_reads_no_other_and_finds_one_that_has_moved(tmp_path):
    files = {
        f".agents/skills/{name}/SKILL.md": manifest("description: x", f"name: {name}")
        for name in "ab"
    }
    root, read = write(tmp_path, files), set()
    for other in range(70):  # More workspaces than are remembered.
        await find_skills(root / str(other), None)
    await find_skills(root, None)
    ctx = ToolContext(context=None, root=root, may_read=lambda path: not read.add(path.parent.name))
    assert (await SkillTool().invoke({"name": "a"}, ctx)).text.startswith("The skill a.")
    assert read == {"a"}
    (root / ".agents/skills/a").rename(root / ".agents/skills/moved")
    assert "skills/moved" in (await SkillTool().invoke({"name": "a"}, ctx)).text
