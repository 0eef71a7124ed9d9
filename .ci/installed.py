"""Checks on the environment that runs this script. `check-installs` makes the environments."""

import json
import subprocess
import sys
import sysconfig
from importlib import import_module
from importlib.metadata import distribution, distributions
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path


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


def light(most: str, megabytes: str) -> None:
    """How many distributions of others are installed, and the size of all, without bytecode."""
    others = sorted(found.name for found in distributions() if not found.name.startswith("runably"))
    paths = Path(sysconfig.get_path("purelib")).rglob("*")
    size = sum(path.stat().st_size for path in paths if path.is_file() and path.suffix != ".pyc")
    print(f"It brings {len(others)} other distributions, and has {size / 1e6:.1f} MB in all.")
    if len(others) > int(most) or size > int(megabytes) * 1e6:
        sys.exit(f"The limits are {most} and {megabytes} MB. It brings {', '.join(others)}.")


def keyring(wanted: str) -> None:
    if bool(find_spec("keyring")) != (wanted == "yes"):
        sys.exit(f"Should keyring be installed in {sys.prefix}? {wanted.title()}.")


def offers(name: str) -> None:
    origins()
    getattr(import_module("runably_sdk"), name)


def lacks(name: str, extra: str) -> None:
    """Without its extra, a name says what to install."""
    sdk = import_module("runably_sdk")
    try:
        getattr(sdk, name)
    except sdk.ConfigurationError as error:
        if f"[{extra}]" not in str(error):
            raise
    else:
        sys.exit(f"{name} is installed without the extra {extra}.")


def hosts() -> None:
    """`runably serve` and `runably acp` answer a handshake."""
    for command, version in {"serve": "protocol_version", "acp": "protocolVersion"}.items():
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {version: 1}}
        program = [Path(sys.executable).with_name("runably"), command]
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
            host.stdin.write(json.dumps(request).encode() + b"\n")
            host.stdin.flush()
            response = json.loads(host.stdout.readline())
        if response.get("result", {}).get(version) != 1:
            sys.exit(f"runably {command} answered {response}.")


if __name__ == "__main__":
    check, *arguments = sys.argv[1:]
    checks = origins, wheel, only, light, keyring, offers, lacks, hosts
    {function.__name__: function for function in checks}[check](*arguments)
