import os
from contextlib import asynccontextmanager

import pytest
from skill_support import CLEAN, write

from runably_models import ReadPath, SetDisplay, ToolFailure, ToolSuccess
from runably_tool import ToolContext
from runably_tool.conformance import ToolSuite
from runably_tools_skill import SkillTool

FILES = {"SKILL.md": CLEAN, "scripts/fill.py": "fill()\r\n", "forms.md": ""}


class TestSkillTool(ToolSuite):
    examples = ({"name": "pdf"}, {"name": "pdf", "file": "scripts/fill.py"})

    @asynccontextmanager
    async def open_tool(self, root):
        write(root / ".agents/skills/pdf", FILES)
        yield SkillTool()


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / ".agents/skills/pdf", FILES)


def context(folder, **options):
    return ToolContext(context=None, root=folder.parents[2], **options)


async def call(folder, file=None, name="pdf", **options):
    return await SkillTool().invoke({"name": name, "file": file}, context(folder, **options))


async def test_it_gives_the_instructions_and_names_the_files(folder):
    write(folder, {".hidden": "", ".git/HEAD": "", "node_modules/x": "", "two\nlines": ""})
    assert await call(folder, name=" PDF ") == ToolSuccess(
        f"The skill pdf. Paths in it start from {folder}\n\nUse the script.\n\n"
        "Its files, to read with `file`:\nforms.md\nscripts/fill.py"
    )
    assert SkillTool().on_early_param("name", "pdf") == SetDisplay("pdf")


async def test_it_gives_one_file_and_is_judged_as_a_read_of_it(folder):
    (folder / "link").symlink_to("scripts/fill.py")
    for file in ("scripts/fill.py", "link", str(folder / "link")):
        assert await call(folder, file) == ToolSuccess("fill()\n")
        resource = SkillTool().permission_resource({"name": "pdf", "file": file}, context(folder))
        via = str(folder / "link") if "link" in file else None
        assert await resource == ReadPath(str(folder / "scripts/fill.py"), via)
    assert await call(folder, "forms.md") == ToolSuccess("[The file is empty.]")


async def test_an_unknown_name_gets_the_known_ones(folder):
    assert await SkillTool().permission_resource({"name": ""}, context(folder)) is None
    assert await call(folder, name="") == ToolFailure(
        "Cannot load the skill '': none has that name. The skills are: pdf."
    )


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("../pdf-private/key", "leads outside"),
        ("../pdf-private/absent", "leads outside"),
        ("{folder}-private/key", "leads outside"),
        ("link", "leads outside"),
        ("linked/key", "leads outside"),
        ("loop/../link", "no file|leads outside"),
        ("scripts", "no file"),
        ("pipe", "no file"),
        ("a\0", "no file"),
        ("\ud800", "no file"),
        ("x" * 5000, "cannot be read|no file"),
        ("logo.png", "not UTF-8 text"),
    ],
    ids=lambda value: ascii(value[:30]),
)
async def test_only_text_in_the_skills_folder_is_given(folder, file, cause):
    private = write(folder.with_name("pdf-private"), {"key": "SECRET"})
    write(folder, {"logo.png": b"\x89PNG"})
    for link, target in {"link": private / "key", "linked": private, "loop": "loop"}.items():
        (folder / link).symlink_to(target)
    os.mkfifo(folder / "pipe")

    outcome = await call(folder, file.format(folder=folder))
    assert isinstance(outcome, ToolFailure)
    assert any(each in outcome.text for each in cause.split("|"))
    assert (await call(folder)).text.endswith("`file`:\nforms.md\nlogo.png\nscripts/fill.py")


async def test_what_may_not_be_read_is_neither_given_nor_named(folder):
    options = {"may_read": lambda path: path.name != "fill.py"}
    assert "permission rules" in (await call(folder, "scripts/fill.py", **options)).text
    assert (await call(folder, **options)).text.endswith(
        "forms.md\n[Files left out because reading them needs permission: 1.]"
    )


async def test_what_is_long_is_cut_and_says_how_to_get_the_rest(folder):
    long = "123456789\n" * 10_000
    write(folder, {"SKILL.md": CLEAN + long, "long": long, **{f"f{n}": "" for n in range(200)}})
    text = (await call(folder, "long")).text
    assert text.count("123456789") == 5000
    assert text.endswith(f"[Cut at 50,000 characters. Read {folder}/long from offset=5001.]")
    text = (await call(folder)).text
    assert f"Read {folder}/SKILL.md from offset=" in text
    assert text.endswith("[There are over 200. List the folder to see the rest.]")


async def test_a_database_in_use_is_not_opened(folder):
    write(folder, {"agent.db": "x" * 512, "agent.db-wal": ""})
    assert "database in use" in (await call(folder, "agent.db")).text
