"""Fail when code crosses a layer boundary or a wheel is out of shape.

Run it from the repository's root: uv run tools/check_boundaries.py
"""

import sys
import tomllib
from collections.abc import Iterable, Iterator, Set
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Any

from layers import LAYER_OF, LAYERS, may_depend_on, may_require_library
from mentions import Mention, dependencies, imports, read, requirements
from packaging.utils import canonicalize_name

_ROOT_MANIFEST = Path("pyproject.toml")
_STANDARD_LIBRARY = sys.stdlib_module_names | {"_typeshed"}
_SDK = LAYERS["sdk"]
_BESIDE_THE_SDK = {
    # An adapter is written against its port.
    Path("docs/reference/adapters.md"): LAYERS["kernel"] | LAYERS["ports"],
    Path("docs/how-to/adapter.md"): LAYERS["kernel"] | LAYERS["ports"],
    # These hosts are libraries too.
    Path("docs/how-to/use-chat.md"): {"runably-http"},
    Path("docs/how-to/fleet.md"): {"runably-temporal"},
    Path("docs/reference/web.md"): {"runably-http"},
    Path("tests-integration/test_reference.py"): {"runably-temporal"},
    Path("tests-integration/test_temporal.py"): {"runably-temporal"},
}


def problems() -> Iterator[str]:
    wheels = sorted(manifest.parent for manifest in Path().glob("packages/*/*/pyproject.toml"))
    if not wheels:
        sys.exit("There is no wheel under packages/. Run this from the repository's root.")
    version = _project(Path())["version"]
    for wheel in wheels:
        if wheel.name not in LAYER_OF:
            yield f"{wheel}: is not in the layer table. Add it to tools/layers.py."
            continue
        yield from _shape(wheel, version)
        yield from _requirements(wheel, version, present={other.name for other in wheels})
        yield from _source(wheel)

    adapters = sorted(Path().glob("docs/examples/*-adapter/"))
    for adapter in adapters:
        yield from _example_adapter(adapter)

    # The root's dependencies are those of the integration tests, which run the hosts' commands.
    yield from _beyond(_SDK | LAYERS["hosts"], dependencies(_ROOT_MANIFEST))
    for file in [*Path().glob("README.md"), *_files(Path("docs"), Path("tests-integration"))]:
        if not any(file.is_relative_to(adapter) for adapter in adapters):
            yield from _beyond(_SDK.union(_BESIDE_THE_SDK.get(file, ())), _mentions(file))


def _shape(wheel: Path, version: str) -> Iterator[str]:
    project, manifest = _project(wheel), wheel / "pyproject.toml"
    if (layer := LAYER_OF[wheel.name]) != wheel.parent.name:
        yield f"{wheel}: belongs in packages/{layer}."
    if project.get("name") != wheel.name:
        yield f"{manifest}: the name must be {wheel.name}, like its folder."
    if project.get("version") != version:
        yield f"{manifest}: the version must be {version}. Run tools/set_version.py."
    package = f"src/{wheel.name.replace('-', '_')}"
    for needed in "README.md", f"{package}/__init__.py", f"{package}/py.typed", "tests/test_*.py":
        if not any(wheel.glob(needed)):
            yield f"{wheel}: has no {needed}."


def _requirements(wheel: Path, version: str, present: Set[str]) -> Iterator[str]:
    project, manifest = _project(wheel), wheel / "pyproject.toml"
    for requirement in requirements(project):
        name = canonicalize_name(requirement.name)
        if not _is_ours(name):
            required = requirement in requirements(project, extras=False)
            if required and not may_require_library(wheel.name, name):
                yield f"{manifest}: requires {name}, but this layer may require only msgspec."
        elif name not in present:
            yield f"{manifest}: requires {name}, which is not in this repository."
        elif name != wheel.name and requirement.specifier != f"=={version}":
            yield f"{manifest}: must pin {name}=={version}."


def _source(wheel: Path) -> Iterator[str]:
    """A wheel's own tests are free to import anything, so only `src` is read."""
    declared = dependencies(wheel / "pyproject.toml")
    code = [file for file in _files(wheel / "src") if file.suffix in (".py", ".pyi")]
    imported = [mention for file in code for mention in imports(file)]
    others = [mention for mention in [*declared, *imported] if mention.distribution != wheel.name]
    yield from _beyond(may_depend_on(wheel.name), others)
    yield from _undeclared(wheel, imported, own={wheel.name.replace("-", "_")})


def _example_adapter(adapter: Path) -> Iterator[str]:
    """Its code names one port. Its tests and its pages may also plug it into the SDK."""
    manifest = adapter / "pyproject.toml"
    declared = _declared(adapter) if manifest.exists() else set[str]()
    port = {name for name in declared if _is_ours(name)}
    if len(port) != 1 or not port <= LAYERS["ports"]:
        yield f"{manifest}: must depend on one port, and on no other Runably wheel."
        return
    files = _files(adapter)
    own = {part for file in files for part in file.relative_to(adapter).with_suffix("").parts}
    for file in files:
        is_test = "tests" in file.parts or file.name.startswith(("test_", "conftest."))
        if file.suffix == ".py" and not is_test:
            yield from _beyond(port, _mentions(file))
            yield from _undeclared(adapter, imports(file), own)
        else:
            yield from _beyond(port | _SDK, _mentions(file))


def _beyond(allowed: Set[str], mentions: Iterable[Mention]) -> Iterator[str]:
    choice = f"only {', '.join(sorted(allowed))}" if allowed else "no other wheel"
    for mention in mentions:
        if _is_ours(mention.distribution) and mention.distribution not in allowed:
            yield f"{mention.place}: names {mention.distribution}, but may name {choice}."


def _undeclared(folder: Path, imported: Iterable[Mention], own: Set[str]) -> Iterator[str]:
    declared = _declared(folder)
    for mention in imported:
        if mention.name in own or mention.name in _STANDARD_LIBRARY:
            continue
        providers = [mention.name, *_installed().get(mention.name, [])]
        if declared.isdisjoint(map(canonicalize_name, providers)):
            yield f"{mention.place}: imports {mention.name}, which {folder.name} does not declare."


def _mentions(file: Path) -> Iterator[Mention]:
    if file.suffix != ".md":
        yield from dependencies(file)
    if file.suffix != ".toml":
        yield from imports(file, in_strings=True)


def _files(*folders: Path) -> list[Path]:
    """The code, pages and manifests under these folders, leaving out such as `.venv`."""
    return sorted(
        file
        for folder in folders
        for pattern in ("*.py", "*.pyi", "*.md", "pyproject.toml")
        for file in folder.rglob(pattern)
        if not any(part.startswith(".") or part == "node_modules" for part in file.parts)
    )


def _is_ours(distribution: str) -> bool:
    return distribution.startswith("runably-")


def _project(folder: Path) -> dict[str, Any]:
    return tomllib.loads(read(folder / "pyproject.toml")).get("project", {})


def _declared(folder: Path) -> set[str]:
    return {canonicalize_name(needed.name) for needed in requirements(_project(folder))}


# Which distribution gives a module whose name differs from its own, as google-re2 gives re2.
_installed = cache(packages_distributions)


def main() -> None:
    if found := list(problems()):
        sys.exit("\n".join(found))
    print("Every boundary holds.")


if __name__ == "__main__":
    main()
