"""Where the command starts. Nothing heavy loads until the arguments are known to be good."""

from contextlib import redirect_stdout
from importlib import import_module

from runably_cli._arguments import parse_arguments
from runably_cli._collector import loading
from runably_cli._interrupts import Interrupts
from runably_cli._status import Status
from runably_cli._streams import Streams


def main() -> int:
    """Run the command in `sys.argv`, and return its exit status. It takes over the signals."""
    interrupts = Interrupts()
    with Streams(on_broken=interrupts.request) as streams:
        with loading():
            with redirect_stdout(streams.out):
                arguments = parse_arguments()

            from runably_cli._dispatch import dispatch

            command = import_module(f"runably_cli._commands.{arguments.command}").main
        status = dispatch(command, arguments, streams, interrupts)
    return Status.FAILED if streams.out.failed else status
