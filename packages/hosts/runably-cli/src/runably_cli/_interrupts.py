"""Ctrl-C, SIGTERM or a hang-up as a request to stop, kept until there is something to stop."""

import os
import signal

from runably_cli._status import Status


class Interrupts:
    """`descriptor` becomes readable with each signal, so an event loop cannot sleep through one."""

    def __init__(self) -> None:
        self.descriptor, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGINT, _let_the_next_exit)
        # A second SIGTERM is no more urgent: `timeout`, for one, sends it twice.
        signal.signal(signal.SIGTERM, lambda _number, _frame: None)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under `nohup`.
            signal.signal(signal.SIGHUP, lambda _number, _frame: None)

    def request(self) -> None:
        """Ask to stop, from any thread."""
        signal.raise_signal(signal.SIGTERM)

    def take(self) -> bool:
        """Read the next signal, and say whether it asks to stop."""
        return os.read(self.descriptor, 1)[0] in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _let_the_next_exit(*_: object) -> None:
    signal.signal(signal.SIGINT, lambda _number, _frame: os._exit(Status.INTERRUPTED))
