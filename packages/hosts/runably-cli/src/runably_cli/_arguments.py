"""The command line's grammar. It imports no part of the SDK, so `--help` is quick.

Each subcommand here has a module of the same name in `_commands`.
"""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

_MODES = ("default", "accept-edits", "read-only", "bypass")
EFFORTS = ("none", "minimal", "low", "medium", "high", "max")
_COMMAND_WORD = re.compile("[a-z][a-z-]*")
_ABILITIES = ("images", "pdfs", "reasoning", "structured_output", "temperature", "tools")
_STATUSES = (
    "Exit status: 0 completed, 1 failed or hit a limit, 2 bad usage, 3 waiting for input, "
    "4 busy or already answered, 130 interrupted."
)


def parse_arguments() -> Namespace:
    parser = _build_parser()
    # These are caught before the parser can repeat them, in case one is a key.
    if sys.argv[1:2] == ["login"] and (
        any(word.startswith("--api-key=") for word in sys.argv) or parser.parse_known_args()[1]
    ):
        parser.error(
            "login takes no such argument. A key is typed or piped in, since arguments are seen "
            "by other users and kept in the shell's history."
        )
    words = sys.argv[1:]
    if words and (_COMMAND_WORD.fullmatch(words[0]) or words[0] in ("-h", "--help")):
        return parser.parse_args(words)
    arguments = parser.parse_args(["chat", *words])
    if _COMMAND_WORD.fullmatch(arguments.prompt):  # A command must not be sent to a model.
        parser.error("a command comes before its options, as in: runably chat -m MODEL PROMPT")
    return arguments


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="runably",
        description="Run an agent that asks before it acts, and carries on after any crash. "
        'With no command, it starts a session as chat does: runably "fix the bug". '
        "To see it work, with no key and no network: runably demo",
        epilog=_STATUSES,
        allow_abbrev=False,
    )
    parser.set_defaults(max_turns=None, max_retries=None, effort=None, latest=False)
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    def add(name: str, summary: str, declare: Callable[[ArgumentParser], None]) -> None:
        description = f"{summary[0].upper()}{summary[1:]}."
        declare(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )

    add("chat", "work with an agent in an interactive session (the default)", _chat)
    add("run", "give an agent a task in a folder", _run)
    add("answer", "answer what a conversation is waiting for, and go on", _answer)
    add("resume", "carry on after a crash or an interrupt", _conversation)
    add("sessions", "list the conversations, newest first", _sessions)
    add("show", "print a conversation as text, JSON or an HTML page with a timeline", _show)
    add("replay", "find what would go differently today in stored conversations", _replay)
    add("redo", "bring back what a conversation's last undo took away", _one_id)
    add("delete", "delete a conversation and all that is kept for it", _one_id)
    add("workflow", "list the workflows, run one, or carry one on", _workflow)
    add("serve", "serve the runtime as JSON-RPC on stdio, or to web front ends over HTTP", _serve)
    add("web", "open a page in the browser, to chat and to read stored conversations", _web)
    add("acp", "be an editor's agent, over the Agent Client Protocol on stdio", _acp)
    add("copy", "copy a SQLite store into the PostgreSQL at RUNABLY_DATABASE_URL", _copy)
    add("login", "store a provider's key, or sign in to a subscription", _login)
    add("logout", "remove what login stored", _provider)
    add("models", "list models, with their limits, prices and abilities", _models)
    add("trust", "let a folder's own rules and agents count", _trust)
    add("doctor", "show what is set up, and how to mend what is not", _doctor)
    add("demo", "watch an agent fix a bug in a temporary project", _model)
    return parser


def _chat(parser: ArgumentParser) -> None:
    parser.set_defaults(json=False, output_schema=None, on_ask=None)
    _task(parser, "the first message")
    parser.add_argument(
        "-r", "--resume", dest="pick", action="store_true", help="pick a conversation to reopen"
    )


def _run(parser: ArgumentParser) -> None:
    _task(parser, "what to do; piped input is added to it")
    parser.add_argument(
        "--output-schema", metavar="FILE", type=_filled, help="print JSON that fits this schema"
    )
    parser.add_argument(
        "--on-ask", choices=("pause", "deny"), help="when a call needs approval (default: pause)"
    )
    _json(parser)


def _task(parser: ArgumentParser, prompt: str) -> None:
    option = parser.add_argument
    option("prompt", metavar="PROMPT", nargs="?", default="", help=prompt)
    option("-a", "--agent", type=_filled, help="the agent (default: code)")
    either = parser.add_mutually_exclusive_group().add_argument
    either("-c", "--conversation", type=_id, help="go on with this conversation, or start it")
    either(
        "--continue", dest="latest", action="store_true", help="go on with the workspace's latest"
    )
    _run_options(parser)


def _workflow(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("workflow", metavar="WORKFLOW", nargs="?", type=_filled, help="a name, or FILE.py:NAME")
    option("--input", metavar="JSON", type=_filled, help="its input, or - to read that from a pipe")
    option("--id", metavar="RUN", type=_id, help="carry on this run, or start it")
    option("--concurrency", metavar="N", type=int, help="agents at work at once (default: 3)")
    _run_options(parser)
    _json(parser)


def _sessions(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("-C", dest="folder", metavar="DIR", type=_filled, help="only those of this workspace")
    option("-n", dest="limit", metavar="N", type=_count, default=20, help="how many (default: 20)")
    option("--json", action="store_true", help="print one conversation per line")


def _one_id(parser: ArgumentParser) -> None:
    parser.add_argument("conversation", metavar="CONVERSATION", type=_id, help="its id")


def _show(parser: ArgumentParser) -> None:
    _one_id(parser)
    either = parser.add_mutually_exclusive_group().add_argument
    either("--json", action="store_true", help="print it whole, as one JSON object")
    either("--html", action="store_true", help="print one self-contained page")
    either("--requests", action="store_true", help="print each request's body, a line each")
    either("--export", action="store_true", help="print it as a file that can be replayed")


def _replay(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("conversations", metavar="CONVERSATION", nargs="+", type=_id, help="an id, or a file")
    _model(parser)
    option(
        "-C", dest="folder", metavar="DIR", type=_filled, help="a file's workspace (default: here)"
    )
    _mcp_config(parser)
    option("--json", action="store_true", help="print one conversation per line")


def _run_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    _model(parser)
    option("-C", dest="folder", metavar="DIR", type=_filled, help="the workspace (default: here)")
    option("--mode", choices=_MODES, help="what may happen without asking")
    _limits(parser)
    _mcp_config(parser)


def _host(parser: ArgumentParser) -> None:
    _model(parser)
    _limits(parser)
    _mcp_config(parser)


def _serve(parser: ArgumentParser) -> None:
    option = parser.add_argument
    _host(parser)
    option("--http", metavar="HOST:PORT", type=_address, help="listen there, with RUNABLY_TOKEN")
    option("-C", dest="folder", metavar="DIR", type=_filled, help="its workspace (default: here)")
    option("--origin", action="append", default=[], metavar="URL", help="a site that may call it")


def _web(parser: ArgumentParser) -> None:
    option = parser.add_argument
    _host(parser)
    option("-C", dest="folder", metavar="DIR", type=_filled, help="new chats' workspace")
    option("--port", type=_port, default=0, help="the port on 127.0.0.1 (default: any free one)")
    option("--no-browser", action="store_true", help="only print the address")


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise ArgumentTypeError("give a number from 0 to 65535")
    return int(text)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ArgumentTypeError("give a host and a port, as in 127.0.0.1:8000")
    return host.strip("[]"), int(port)


def _acp(parser: ArgumentParser) -> None:
    _host(parser)
    parser.add_argument("--login", action="store_true", help="only ask for a provider's key")


def _limits(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("--effort", choices=EFFORTS, type=str.lower, help="how hard the model reasons")
    option("--max-turns", metavar="N", type=int, help="stop after this many model requests")
    option("--max-retries", metavar="N", type=int, help="retries of a failed request; 0 for none")


def _copy(parser: ArgumentParser) -> None:
    parser.add_argument(
        "store", metavar="FILE", nargs="?", type=_absolute, help="default: the one in RUNABLY_HOME"
    )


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


def _login(parser: ArgumentParser) -> None:
    _provider(parser)
    either = parser.add_mutually_exclusive_group().add_argument
    either("--api-key", action="store_true", help="ask for a key, or read one from a pipe")
    either("--client-id", metavar="ID", type=_filled, help="the OAuth client to sign in with")
    parser.add_argument("--keyring", action="store_true", help="encrypt it with the OS keyring")


def _provider(parser: ArgumentParser) -> None:
    parser.add_argument("provider", metavar="PROVIDER", help="as in openai, or mcp:SERVER")
    _mcp_config(parser)


def _models(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("words", metavar="TEXT", nargs="*", help="only those whose name has this")
    option("-p", "--provider", type=_filled, help="only this provider's")
    option(
        "--ability",
        action="append",
        default=[],
        choices=_ABILITIES,
        type=lambda name: name.lower().replace("-", "_"),
        help="only those that have it; may be repeated",
    )
    option("--refresh", action="store_true", help="fetch the catalog first")
    option("--json", action="store_true", help="print one model per line")


def _trust(parser: ArgumentParser) -> None:
    _folder(parser)
    parser.add_argument("--revoke", action="store_true", help="stop trusting it")


def _doctor(parser: ArgumentParser) -> None:
    _folder(parser)
    _mcp_config(parser)


def _folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", default=".", type=_filled, help="default: here"
    )


def _model(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("-m", "--model", metavar="PROVIDER/MODEL", type=_filled, help="as in ollama/qwen3")
    option("--base-url", metavar="URL", type=_filled, help="where the provider is reached")


def _conversation(parser: ArgumentParser) -> None:
    parser.add_argument("conversation", metavar="CONVERSATION", type=_id, help="its id")
    _mcp_config(parser)
    _json(parser)


def _mcp_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--mcp-config", metavar="FILE", type=_absolute, help="MCP servers, as mcpServers JSON"
    )


def _json(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one event per line, and then the result"
    )


def _filled(value: str) -> str:
    """A shell variable that was never set must not pass for an option that was left out."""
    if not value.strip():
        raise ArgumentTypeError("it is empty")
    return value


def _count(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise ArgumentTypeError("it must be a whole number, 1 or more")
    return int(value)


def _absolute(path: str) -> str:
    return str(Path(_filled(path)).absolute())


def _id(value: str) -> str:
    """An id is printed in the commands that go on with it, so it must be fit to paste."""
    if _filled(value).startswith("-") or not value.isprintable():
        raise ArgumentTypeError("an id is printable text that does not start with '-'")
    return value
