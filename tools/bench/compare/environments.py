"""The drivers, each with a virtual environment of its own."""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare.results import SUBJECT, DriverResults, Role
from compare.workloads import EXPECTED

_BENCH = Path(__file__).resolve().parents[1]
DRIVERS = _BENCH / "drivers"


@dataclass(frozen=True)
class Driver:
    name: str
    role: Role
    python: Path
    script: Path
    variant: str = ""
    only: tuple[str, ...] = tuple(EXPECTED)


def install_peers(names: Iterable[str] | None, cache: Path, python: str) -> list[Driver]:
    config = tomllib.loads((_BENCH / "peers.toml").read_text())
    entries: dict[str, dict[str, Any]] = {}
    for name, entry in config["drivers"].items():
        entries[name] = (entries[entry["like"]] if "like" in entry else {"venv": name}) | entry
    names = list(entries if names is None else names)
    if unknown := [name for name in names if name not in entries]:
        sys.exit(f"Unknown peer {unknown[0]!r}. Choose from {', '.join(entries)}.")
    drivers: list[Driver] = []
    for name in names:
        entry = entries[name]
        venv = cache / entry["venv"]
        stamp, wanted = venv / "bench.json", [entry["packages"], config["constraints"], python]
        if not stamp.exists() or json.loads(stamp.read_text()) != wanted:
            _install(venv, entry["packages"], config["constraints"], python)
            stamp.write_text(json.dumps(wanted))
        role = "reference" if entry.get("reference") else "peer"
        variant, only = entry.get("variant", ""), tuple(entry.get("only", EXPECTED))
        script = DRIVERS / entry["script"]
        drivers.append(Driver(name, role, _interpreter(venv), script, variant, only))
    return drivers


def install_runably(cache: Path, python: str) -> Driver:
    """`runably-sdk` with no extras, from wheels that are built from the checkout now."""
    with tempfile.TemporaryDirectory() as folder:
        build = ["uv", "build", "-q", "--all-packages", "--wheel", "--out-dir", folder]
        subprocess.run(build, cwd=_BENCH, check=True)
        # Each is pinned to its file, so that no index is asked for a wheel of ours.
        wheels = Path(folder).glob("*.whl")
        pins = [f"{wheel.name.partition('-')[0]} @ {wheel.as_uri()}" for wheel in wheels]
        _install(cache / SUBJECT, ["runably-sdk"], pins, python)
    return Driver(SUBJECT, "subject", _interpreter(cache / SUBJECT), DRIVERS / "runably.py")


def given_driver(spec: str) -> Driver:
    """From `NAME=PYTHON:SCRIPT`."""
    name, _, command = spec.partition("=")
    executable, _, script = command.partition(":")
    if not (python := shutil.which(executable)) or not Path(script).is_file():
        sys.exit(f"--driver {spec}: expected NAME=PYTHON:SCRIPT, both of which must exist.")
    role = "subject" if name == SUBJECT else "reference"
    return Driver(name, role, Path(python).absolute(), Path(script).absolute())


def footprint(driver: Driver) -> DriverResults:
    code = "import sys, sysconfig; print(sysconfig.get_path('purelib')); print(sys.version)"
    site, version = subprocess.check_output([driver.python, "-c", code], text=True).splitlines()
    packages = sorted(path.stem for path in Path(site).glob("*.dist-info"))
    return DriverResults(driver.role, version, tree_bytes(Path(site)) / 1e6, packages)


def tree_bytes(root: Path) -> int:
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sum(file.stat().st_size for file in files)


def _interpreter(venv: Path) -> Path:
    return venv / "bin" / "python"


def _install(venv: Path, packages: Sequence[str], constraints: Sequence[str], python: str) -> None:
    print(f"installing {venv.name}", file=sys.stderr)
    uv = ["uv", "-q"]
    subprocess.run([*uv, "venv", "--no-project", "--clear", "--python", python, venv], check=True)
    pins = venv / "constraints.txt"
    pins.write_text("\n".join(constraints))
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", _interpreter(venv)]
    subprocess.run([*install, "-c", pins, *packages], check=True)
