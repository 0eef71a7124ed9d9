"""Small repositories, made in the current folder, for the scripts in tools/ to work on."""

import json
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).parent.parent


def write(path, text=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def manifest(name, *dependencies, version="0.1.0", more=""):
    return (
        f'[project]\nname = "{name}"\nversion = "{version}"\nrequires-python = ">=3.11"\n'
        f"dependencies = {json.dumps(dependencies)}\n{more}"
    )


def wheel(place, *siblings, libraries=(), code="", more=""):
    """A well-shaped wheel. `wheel("ports/llm", "models")` depends on runably-models."""
    layer, name = place.split("/")
    folder = Path("packages", layer, f"runably-{name}")
    package = folder / "src" / folder.name.replace("-", "_")
    pins = [f"runably-{sibling}==0.1.0" for sibling in siblings]
    write(folder / "pyproject.toml", manifest(folder.name, *pins, *libraries, more=more))
    write(folder / "README.md")
    write(folder / "tests/test_it.py")
    write(package / "py.typed")
    write(package / "__init__.py", code)
    return folder


def workspace():
    """Two wheels that uv can lock with no index."""
    members = '[tool.uv.workspace]\nmembers = ["packages/*/*"]\n'
    sources = "[tool.uv.sources]\nrunably-llm.workspace = true\nrunably-models.workspace = true\n"
    write("pyproject.toml", manifest("root", "runably-llm", more=members + sources))
    wheel("kernel/models")
    wheel("ports/llm", "models")


def run_tool(script, *arguments, stdin=b""):
    """The exit status, the output and the errors of one script."""
    done = subprocess.run(
        [sys.executable, TOOLS / script, *arguments], input=stdin, capture_output=True
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()
