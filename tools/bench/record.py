"""The file that `--json` keeps, and the page that is filled in from it."""

import os
import platform
import re
import sys
from pathlib import Path
from typing import Self

import msgspec
from compare.results import Results
from compare.tables import medians
from verdicts import Verdict, figure_table

_MARKED = re.compile(r"(?ms)^(<!-- measured: (\w+) -->)$.*?^(<!-- end -->)$")


class Section(msgspec.Struct):
    text: str
    """For the manual, so it names no target."""
    verdicts: list[Verdict]


class Record(msgspec.Struct):
    """Each command replaces its own part, so that one file can hold the whole set."""

    compare: Results | None = None
    sections: dict[str, Section] = {}

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            sys.exit(f"Give a file that `--json` wrote. {path}: {error}")

    def save(self, path: Path | None) -> None:
        if path:
            path.write_bytes(msgspec.json.format(msgspec.json.encode(self), indent=1))

    def add_figures(self, name: str, verdicts: list[Verdict]) -> None:
        self.sections[name] = Section(figure_table(verdicts), verdicts)
        self.sections["machine"] = Section(f"Measured on {machine()}, with {python()}.", [])

    def fill_in(self, page: str) -> str:
        """A marked part for which there are no figures here stays as it is."""
        texts = {name: section.text for name, section in self.sections.items()}
        if self.compare:
            texts["compare"] = medians(self.compare)

        def filled(part: re.Match[str]) -> str:
            start, name, end = part.groups()
            return f"{start}\n\n{texts[name]}\n\n{end}" if name in texts else part[0]

        return _MARKED.sub(filled, page)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{platform.system()}, {os.cpu_count()} cores of {processor}"


def python() -> str:
    return f"Python {platform.python_version()}"
