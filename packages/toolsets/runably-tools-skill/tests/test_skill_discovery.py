import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from skill_support import CLEAN, manifest, write

from runably_tools_skill import FoundSkills, Skill, describe_skills, find_skills
from runably_tools_skill._manifest import read_header


def summary(found):
    return {skill.name: skill.description for skill in found.skills}


async def test_skills_come_from_three_places_and_the_nearest_wins(tmp_path, caplog):
    places = ["repo/.runably/skills", "repo/.agents/skills", "home/skills"]
    for place, own in zip(places, "cba", strict=True):
        described = manifest(f"description: {place}")
        base = write(tmp_path, {f"{place}/{name}/SKILL.md": described for name in (own, "same")})
    found = await find_skills(base / "repo", base / "home")
    assert list(summary(found).items()) == [
        *zip("abc", reversed(places), strict=True),
        ("same", places[0]),
    ]
    assert [f"taken by {base / places[0]}" in problem for problem in found.problems] == [True] * 2
    assert caplog.messages == list(found.problems)


async def test_nowhere_has_no_skills_and_no_section(tmp_path):
    assert await find_skills(None, None) == FoundSkills((), ())
    assert await find_skills(tmp_path, tmp_path / "absent") == FoundSkills((), ())
    assert describe_skills([]) == ""


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        (": ", ":\xa0"),
        ("---\nname", "\ufeff\n--- \n\nname"),
        ("name: pdf", "Name: PDF"),
        ("name: pdf\n", ""),
        ("name: pdf", "name:pdf"),
        ("name: pdf", "name: pdf # Mine\nallowed-tools: Bash(git:*)\nmetadata:\n  name: other"),
        ("name: pdf", "name: pdf # Mine\nlicense: [file] [page]"),
        ("name: pdf", "name: 'pdf'\nmetadata:\n\tversion: 1"),
        ("description: Fills in forms.", "description: >-\n  Fills in\n\n  forms."),
        ("description: Fills in forms.", "description: |\n\tFills in\n\tforms."),
        ("description: Fills in forms.", "description: Fills in\nforms."),
        ("description: Fills in forms.", 'description: "Fills in forms." # Mine\nx: @y'),
    ],
)
async def test_a_skill_is_the_same_however_it_was_typed(tmp_path, clean, typed):
    home = write(tmp_path, {"skills/pdf/skill.MD": CLEAN.replace(clean, typed)})
    assert await find_skills(None, home) == FoundSkills(
        (Skill("pdf", "Fills in forms.", home / "skills/pdf", "skill.MD"),), ()
    )


@pytest.mark.parametrize(
    "prose",
    [
        "Use when: a form comes",
        "[Beta] Fills forms",
        "[Beta]",
        '"Fill" or "sign"',
        "`pdf` and *.pdf: both",
        "yes",
        "[" * 600,
    ],
    ids=lambda prose: prose[:20],
)
async def test_a_description_that_is_not_yaml_is_taken_as_written(tmp_path, prose):
    home = write(tmp_path, {"skills/a/SKILL.md": manifest(f"description: {prose}", "name: b")})
    assert summary(await find_skills(None, home)) == {"b": prose}


@given(st.text(" \t\n:-[]{}&*!|>'\"#\\uUdF8\x01", max_size=30))
def test_any_front_matter_gives_single_lines_that_can_be_sent(text):
    for value in read_header(f'description: {text}\nname: "\\ud800{text}"\n').values():
        assert b"\n" not in value.encode()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad/SKILL.md", "# Just text", "needs front matter"),
        ("bad/SKILL.md", "---\ndescription: Never closed.", "needs front matter"),
        ("bad/SKILL.md", manifest("name: bad"), "no `description`"),
        ("bad/SKILL.md", manifest(), "no `description`"),
        ("bad/SKILL.md", manifest("name: ../x", "description: x"), "its name '../x'"),
        ("bad/SKILL.md", manifest("description: " + "x" * 16_000), "passes 16,000"),
        ("bad/SKILL.md", CLEAN.encode("utf-16"), "not UTF-8"),
        ("bad/SKILL.md", CLEAN.encode("utf-16-le"), "not UTF-8"),
        ("bad/SKILL.md.txt", CLEAN, "has no SKILL.md"),
        ("bad.md", CLEAN, "a skill is a folder"),
    ],
    ids=lambda value: ascii(value[:30]),
)
async def test_a_malformed_skill_is_named_and_the_others_load(tmp_path, name, content, cause):
    others = {"pdf/SKILL.md": CLEAN, "README.md": "Mine.", "LICENSE": "", ".git/HEAD": ""}
    write(tmp_path / "skills", {name: content, **others})
    found = await find_skills(None, tmp_path)
    [problem] = found.problems
    assert problem.startswith(f"Skipped the skill {tmp_path}/skills/bad")
    assert cause in problem
    assert list(summary(found)) == ["pdf"]


@pytest.mark.parametrize(
    "link", [".agents", ".agents/skills", ".agents/skills/pdf", ".agents/skills/pdf/SKILL.md"]
)
async def test_a_repositorys_link_may_not_lead_outside(tmp_path, link):
    outside = write(tmp_path / "repo-private", {".agents/skills/pdf/SKILL.md": CLEAN})
    root = outside.with_name("repo")
    (root / link).parent.mkdir(parents=True)
    (root / link).symlink_to(outside / link)
    found = await find_skills(root, None)
    assert found.skills == ()
    assert "leads outside" in found.problems[0]


async def test_links_inside_the_workspace_and_the_users_own_are_followed(tmp_path):
    base = write(tmp_path, {"repo/.agents/skills/pdf/SKILL.md": CLEAN})
    write(base, {"dotfiles/mine/SKILL.md": manifest("description: Mine."), "home/skills/.keep": ""})
    (base / "repo/.runably").symlink_to(".agents")
    (base / "home/skills/mine").symlink_to(base / "dotfiles/mine")
    found = await find_skills(base / "repo", base / "home")
    assert (list(summary(found)), found.problems) == (["mine", "pdf"], ())


async def test_pipes_loops_and_refused_files_are_reported(tmp_path):
    folder = write(tmp_path / ".agents/skills", {"refused/SKILL.md": CLEAN, "pipe/x": ""})
    os.mkfifo(folder / "pipe/SKILL.md")
    (folder / "loop").symlink_to("loop")
    found = await find_skills(tmp_path.resolve(), None, lambda path: False)
    loop, pipe, refused = found.problems
    assert "cannot be read" in loop
    assert "no file 'SKILL.md'" in pipe
    assert "permission rules" in refused
    assert found.skills == ()


async def test_everything_is_bounded_and_says_so(tmp_path):
    files = {f"skills/s{n:03}/SKILL.md": manifest("description: " + "x" * 2000) for n in range(501)}
    found = await find_skills(None, write(tmp_path, files))
    assert [len(skill.description) for skill in found.skills] == [1024] * 500
    assert "Only the first 500" in found.problems[0]
    assert "was cut at 1,024" in found.problems[1]
    _, *listed, note = describe_skills(found.skills).splitlines()
    assert len("".join(listed)) <= 30_000
    assert note.startswith(f"[{500 - len(listed)} more did not fit.")
