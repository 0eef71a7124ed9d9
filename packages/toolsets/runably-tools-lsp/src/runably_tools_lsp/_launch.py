"""Finding a server's program, and what it is started with. All of it blocks."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from runably_tools_lsp._errors import NoServerError
from runably_tools_lsp._table import LanguageServer

# A list of what is passed on, since no list of secrets is ever complete.
_VARIABLES = (
    *("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "TMPDIR", "USER"),
    *("SSL_CERT_DIR", "SSL_CERT_FILE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("ASDF_DATA_DIR", "MISE_DATA_DIR", "PYENV_ROOT", "VOLTA_HOME"),
)


class Launch(Struct, frozen=True):
    server: LanguageServer
    program: str
    environment: Mapping[str, str]


def find(servers: Sequence[LanguageServer], root: Path | None) -> Launch:
    """The first of the servers that is installed."""
    folders = [each for each in os.get_exec_path() if _is_outside(each, root)]
    for server in servers:
        if program := _program(server.command[0], folders, root):
            names = (*_VARIABLES, *server.variables)
            environment = {name: os.environ[name] for name in names if name in os.environ}
            # A script's interpreter is looked up too. An empty PATH would mean the workspace.
            environment["PATH"] = os.pathsep.join(folders) or os.devnull
            return Launch(server, program, environment)
    missing = (f"{each.command[0]} was not found.{how_to_install(each)}" for each in servers)
    raise NoServerError(f"{' '.join(missing)} PATH is searched only outside the workspace.")


def how_to_install(server: LanguageServer) -> str:
    return server.install and f" To install it: `{server.install}`."


def _program(name: str, folders: Sequence[str], root: Path | None) -> str | None:
    if os.sep in name:  # Spelled out by the host, so wherever it leads is no accident.
        return shutil.which(str((root or Path()) / name))
    found = (shutil.which(name, path=folder) for folder in folders)
    return next((each for each in found if each and _is_outside(each, root)), None)


def _is_outside(name: str, root: Path | None) -> bool:
    """Neither it nor any folder on the way to it is the workspace's, whatever links are used."""
    path = Path(name)
    steps = (Path(os.path.realpath(step)) for step in (path, *path.parents))
    return path.is_absolute() and not (root and any(step.is_relative_to(root) for step in steps))
