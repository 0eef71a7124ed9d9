"""The command line's grammar. It imports no part of the SDK, so `--help` is quick.

Each subcommand here has a module of the same name in `_commands`.
"""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

_MODES = ("default", "accept-edits", "read-only", "bypass")
_STATUSES = (
    "Exit status: 0 completed, 1 failed or hit a limit, 2 bad usage, 3 waiting for input, "
    "4 busy or already answered, 130 interrupted."
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="runably",
        description="Run an agent that asks before it acts, and carries on after any crash. "
        "To see it work, with no key and no network: runably demo",
        epilog=_STATUSES,
        allow_abbrev=False,
    )
    parser.set_defaults(max_turns=None, max_retries=None)
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    def add(name: str, summary: str, declare: Callable[[ArgumentParser], None]) -> None:
        description = f"{summary.capitalize()}."
        declare(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )

    add("run", "give an agent a task in a folder", _run)
    add("answer", "answer what a conversation is waiting for, and go on", _answer)
    add("resume", "carry on after a crash or an interrupt", _conversation)
    add("demo", "watch an agent fix a bug in a temporary project", _model)
    return parser


def _run(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("prompt", metavar="PROMPT", help="what to do")
    _model(parser)
    option("-C", dest="folder", metavar="DIR", type=_filled, help="the workspace (default: here)")
    option("-a", "--agent", type=_filled, help="the agent (default: code)")
    option("-c", "--conversation", type=_id, help="go on with this conversation, or start it")
    option("--mode", choices=_MODES, help="what may happen without asking")
    option("--max-turns", metavar="N", type=int, help="stop after this many model requests")
    option("--max-retries", metavar="N", type=int, help="retries of a failed request; 0 for none")
    _json(parser)


def _answer(parser: ArgumentParser) -> None:
    def answer(flag: str, *values: str, help: str) -> None:
        parser.add_argument(
            flag, action="append", default=[], nargs=len(values), metavar=values, help=help
        )

    answer("--allow", "WAIT", help="let a call run, or try it again")
    answer("--deny", "WAIT", help="refuse a call, or decline a question")
    answer("--reply", "WAIT", "TEXT", help="answer a question, or name the option to retry with")
    parser.add_argument(
        "--allow-all", action="store_true", help="allow every other waiting call or retry"
    )
    _conversation(parser)


def _model(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("-m", "--model", metavar="PROVIDER/MODEL", type=_filled, help="as in ollama/qwen3")
    option("--base-url", metavar="URL", type=_filled, help="where the provider is reached")


def _conversation(parser: ArgumentParser) -> None:
    parser.add_argument("conversation", metavar="CONVERSATION", type=_id, help="its id")
    _json(parser)


def _json(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one event per line, and then the result"
    )


def _filled(value: str) -> str:
    """A shell variable that was never set must not pass for an option that was left out."""
    if not value.strip():
        raise ArgumentTypeError("it is empty")
    return value


def _id(value: str) -> str:
    """An id is printed in the commands that go on with it, so it must be fit to paste."""
    if _filled(value).startswith("-") or not value.isprintable():
        raise ArgumentTypeError("an id is printable text that does not start with '-'")
    return value
