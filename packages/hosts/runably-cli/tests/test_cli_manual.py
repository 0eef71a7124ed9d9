"""The manual's tables of commands, options and settings are whole, and have nothing more."""

import re
from argparse import _SubParsersAction
from pathlib import Path
from unittest.mock import Mock

from runably_cli._arguments import _build_parser
from runably_cli._interactive._slash import Slash
from runably_cli._settings import Settings

REFERENCE = Path(__file__).parents[4] / "docs/reference"


def rows(page, heading):
    """The cells of the first table under a heading."""
    section = (REFERENCE / page).read_text(encoding="utf-8").partition(f"# {heading}\n")[2]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    return [line.split("|")[1:-1] for line in table.splitlines()[2:]]


def names(cell):
    """The first word of each piece of code: `[agents.NAME]` is `agents`."""
    return re.findall(r"`\W*?([\w-]+)[^`]*`", cell)


def test_each_command_is_listed_with_exactly_its_options():
    [commands] = (each for each in _build_parser()._actions if isinstance(each, _SubParsersAction))
    model_options = " ".join(row[0] for row in rows("cli.md", "The model options"))
    listed = {
        names(command)[0]: names(options.replace("The model options", model_options))
        for command, _, options in rows("cli.md", "Commands")
    }
    assert listed.keys() == commands.choices.keys()
    for command, parser in commands.choices.items():
        options = parser._option_string_actions
        unlisted = {*options.values()} - {options[flag] for flag in listed[command]}
        assert unlisted == {options["--help"]}, command


def test_every_setting_is_listed():
    listed = [key for row in rows("cli.md", "Settings") for key in names(row[0])]
    assert sorted(listed) == sorted(Settings.__struct_fields__)


def test_every_command_of_a_chat_is_listed():
    listed = [names(row[0])[0] for row in rows("terminal.md", "Commands")]
    assert listed == list(Slash(Mock(), Mock(), Mock(), Mock(), Mock())._commands)
