"""Checks on the environment that runs this script. `check-installs` makes the environments."""

import sys
from importlib import import_module
from importlib.metadata import distribution, distributions
from importlib.resources import files


def origins() -> None:
    """Only a package that came from a file or a repository records its address."""
    for found in distributions():
        if found.name.startswith("runably") and not found.read_text("direct_url.json"):
            sys.exit(f"{found.name} came from an index.")


def wheel(name: str) -> None:
    """Every export loads, and the wheel carries its licence and its marker for type checkers."""
    origins()
    module = import_module(name)
    for export in getattr(module, "__all__", ()):
        getattr(module, export)
    if not distribution(name).read_text("licenses/LICENSE"):
        sys.exit(f"{name} carries no licence.")
    if not files(module).joinpath("py.typed").is_file():
        sys.exit(f"{name} carries no py.typed.")
    print(f"{name} imports with only what it declares.")


def only(*names: str) -> None:
    found = {found.name.replace("-", "_") for found in distributions()}
    if found != set(names):
        sys.exit(f"Expected only {sorted(names)}, but these are installed: {sorted(found)}")


if __name__ == "__main__":
    check, *arguments = sys.argv[1:]
    {"origins": origins, "wheel": wheel, "only": only}[check](*arguments)
