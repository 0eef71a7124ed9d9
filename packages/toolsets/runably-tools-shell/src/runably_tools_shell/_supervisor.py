"""The program that stands between the host and one command, and outlasts all that it starts.

A host that is killed cannot clean up, and a library must not make its host adopt orphans. So this
process does both. Its standard input is a socket, on which the host sends what to run and gets one
report a line. When the host's end closes, for whatever reason, every process below is stopped.

It starts once per command, so it imports little, and nothing but the standard library.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
import time

_HOST = 0
_LINUX = sys.platform == "linux"
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36

# In seconds. The last two together stay within the time that the loop gives a cancelled call.
_HEARTBEAT = 1.0
_LINGER = 1.0
_TERM_GRACE = 2.0
_KILL_GRACE = 1.5


class _Supervisor:
    def __init__(self, host: int, argv: list[str], environment: dict[str, str]) -> None:
        self._host = host
        self._shell_ended = False
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda _number, _frame: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if _LINUX:
            prctl = ctypes.CDLL(None).prctl
            prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
            prctl(_PR_SET_NAME, b"runably-supervisor")
        self._shell = os.posix_spawn(
            argv[0],
            argv,
            environment,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,  # A command's `kill 0` must not reach this process.
            setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
        )
        _report(f"started {self._shell}")

    def watch(self, timeout: float) -> None:
        """Return once nothing is left, or what is left must be stopped."""
        deadline = time.monotonic() + timeout
        while self._reap() and not self._shell_ended:
            if time.monotonic() >= deadline:
                _report("timed_out")
                return
            if not self._wait(deadline):
                return
        deadline = time.monotonic() + _LINGER
        while self._reap() and self._wait(deadline):
            if time.monotonic() >= deadline:
                _report("lingering")
                deadline = float("inf")

    def stop(self) -> None:
        deadline = time.monotonic() + _TERM_GRACE
        self._signal(signal.SIGTERM)
        while self._reap() and time.monotonic() < deadline:
            time.sleep(0.01)
        deadline = time.monotonic() + _KILL_GRACE
        # Again and again, since a process may fork between being found and being killed.
        while self._signal(signal.SIGKILL):
            if time.monotonic() >= deadline:
                _report("survivors")
                return
            time.sleep(0.01)

    def _wait(self, deadline: float) -> bool:
        """Sleep until something happens. False if it is time to stop."""
        seconds = max(0, min(deadline - time.monotonic(), _HEARTBEAT))
        ready = select.select([_HOST, self._signals], [], [], seconds)[0]
        terminated = self._signals in ready and signal.SIGTERM in os.read(self._signals, 4096)
        # A fork of the host can hold the socket open after the host has died.
        return not (terminated or _HOST in ready or os.getppid() != self._host)

    def _reap(self) -> bool:
        """Collect the children that have ended. Whether any is left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._shell and not self._shell_ended:
                    self._shell_ended = True
                    code = os.waitstatus_to_exitcode(child[1])
                    _report(f"exited {code if code >= 0 else 128 - code}")
        except ChildProcessError:
            return False
        return True

    def _signal(self, number: int) -> bool:
        """Signal all that can be found. Whether any child was left."""
        left = self._reap()
        # Elsewhere no orphan comes back to this process, so the shell's group is all it knows.
        for target in (_descendants() if left else []) if _LINUX else [-self._shell]:
            try:
                os.kill(target, number)
            except (ProcessLookupError, PermissionError):
                continue
        return left


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except OSError:  # It has just ended.
            continue
        children.setdefault(parent, []).append(int(name))
    family = [os.getpid()]
    for member in family:
        family += children.pop(member, ())
    return family[1:]


def _report(line: str) -> None:
    try:
        os.write(_HOST, f"{line}\n".encode())
    except OSError:  # The host is gone, and there is still work to do.
        return


def _main() -> None:
    try:
        host, argv, environment, timeout = marshal.load(sys.stdin.buffer)
    except EOFError:  # Stopped before it began.
        return
    try:
        supervisor = _Supervisor(host, argv, environment)
    except OSError as error:
        sys.exit(str(error))
    try:
        supervisor.watch(timeout)
    finally:
        supervisor.stop()


if __name__ == "__main__":
    _main()
