"""The drivers, each with an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare.results import SUBJECT, DriverResults, Role
from compare.workloads import EXPECTED

_BENCH = Path(__file__).resolve().parents[1]
DRIVERS = _BENCH / "drivers"
_OLDEST_NODE = (22, 19)


@dataclass(frozen=True)
class Driver:
    name: str
    role: Role
    interpreter: Path
    script: Path
    variant: str = ""
    only: tuple[str, ...] = tuple(EXPECTED)

    @property
    def on_node(self) -> bool:
        return self.script.suffix == ".mjs"

    @property
    def flags(self) -> list[str]:
        return ["--expose-gc"] if self.on_node else []


def install_peers(names: Iterable[str] | None, cache: Path, python: str, node: str) -> list[Driver]:
    config = tomllib.loads((_BENCH / "peers.toml").read_text())
    entries: dict[str, dict[str, Any]] = {}
    for name, entry in config["drivers"].items():
        entries[name] = (entries[entry["like"]] if "like" in entry else {"folder": name}) | entry
    names = list(entries if names is None else names)
    if unknown := [name for name in names if name not in entries]:
        sys.exit(f"Unknown peer {unknown[0]!r}. Choose from {', '.join(entries)}.")
    drivers: list[Driver] = []
    for name in names:
        entry = entries[name]
        folder, script = cache / entry["folder"], DRIVERS / entry["script"]
        if script.suffix == ".mjs":
            interpreter = _find_node(node)
            _once(folder, _install_on_node, entry["packages"], str(interpreter))
            for source in script, DRIVERS / "_kit.mjs":  # Node looks for packages beside them.
                shutil.copy(source, folder)
            script = folder / script.name
        else:
            _once(folder, _install, entry["packages"], config["constraints"], python)
            interpreter = _interpreter(folder)
        role = "reference" if entry.get("reference") else "peer"
        only = tuple(set(entry.get("only", EXPECTED)).difference(entry.get("skip", ())))
        drivers.append(Driver(name, role, interpreter, script, entry.get("variant", ""), only))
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
    version = _version(driver.interpreter)
    if driver.on_node:
        site = driver.script.with_name("node_modules")
        listed = json.loads((site / ".package-lock.json").read_text())["packages"]
        packages = [
            f"{path.rpartition('node_modules/')[2]}@{package['version']}"
            for path, package in listed.items()
        ]
    else:
        code = "import sysconfig; print(sysconfig.get_path('purelib'), end='')"
        site = Path(subprocess.check_output([driver.interpreter, "-c", code], text=True))
        packages = [path.stem for path in site.glob("*.dist-info")]
    runtime = f"{'Node' if driver.on_node else 'Python'} {version}"
    return DriverResults(driver.role, runtime, tree_bytes(site) / 1e6, sorted(packages))


def tree_bytes(root: Path) -> int:
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sum(file.stat().st_size for file in files)


def _version(interpreter: Path) -> str:
    printed = subprocess.check_output([interpreter, "--version"], text=True)
    return printed.split()[-1].removeprefix("v")


def _find_node(name: str) -> Path:
    if found := shutil.which(name):
        node = Path(found).absolute()
        if tuple(map(int, _version(node).split(".")[:2])) >= _OLDEST_NODE:
            return node
    oldest = ".".join(map(str, _OLDEST_NODE))
    sys.exit(f"The peers on Node need its version {oldest} or later. Name one with --node.")


def _once(folder: Path, install: Callable[..., None], *wanted: object) -> None:
    stamp = folder / "bench.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != list(wanted):
        install(folder, *wanted)
        stamp.write_text(json.dumps(wanted))


def _install_on_node(folder: Path, packages: Sequence[str], node: str) -> None:
    print(f"installing {folder.name}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    env = os.environ | {"PATH": os.pathsep.join([str(Path(node).parent), *os.get_exec_path()])}
    flags = ["--loglevel=error", "--no-audit", "--no-fund", "--ignore-scripts"]
    install = ["npm", "install", *flags, "--prefix", folder, *packages]
    subprocess.run(install, env=env, stdout=sys.stderr, check=True)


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
