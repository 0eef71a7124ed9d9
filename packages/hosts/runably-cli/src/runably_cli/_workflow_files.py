"""A user's own workflow, named as FILE.py:NAME."""

import sys
from pathlib import Path
from traceback import format_exception
from types import ModuleType
from typing import Any

from runably_cli._collector import collect_as_usual
from runably_sdk import ConfigurationError, InvalidInputError, Workflow

_MODULE = "runably_cli_workflow"


def from_anywhere(name: str) -> str:
    """The name as it is remembered, which must mean the same in any folder."""
    file, _, attribute = name.rpartition(":")
    if name.endswith(".py") or (file and not attribute):
        raise InvalidInputError("Name the workflow in that file too, as in flows.py:Digest.")
    return f"{Path(file).absolute()}:{attribute}" if file else name


def load_workflow(name: str) -> str | Workflow[Any, Any]:
    """A name with no file is left to the SDK. NAME is a workflow, or a class that makes one."""
    file, _, attribute = name.rpartition(":")
    if not file:
        return name
    if not Path(file).is_file():
        raise InvalidInputError(f"There is no file {file}. Check the path.")
    collect_as_usual()
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = file
    sys.path.append(str(Path(file).parent))  # Last, so that no file there shadows a library.
    try:
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
        found: Any = vars(module).get(attribute)
        workflow = found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise ConfigurationError(f"{file} failed to load.\n{their_traceback(error)}") from None
    if not hasattr(workflow, "execute"):
        names = ", ".join(key for key, value in vars(module).items() if hasattr(value, "execute"))
        raise ConfigurationError(
            f"{file} has no workflow {attribute!r}. It has: {names or 'none'}."
        )
    return workflow


def their_traceback(error: BaseException) -> str:
    """Without the frame that caught it, which is ours."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    return "".join(format_exception(type(error), error, frames)).rstrip()
