"""An interactive session as its user sees it: a real pseudo-terminal, and an emulator of it."""

import termios

import pyte

ROWS, COLUMNS = 40, 100
CTRL_C, CTRL_D, ENTER, UP = "\x03", "\x04", "\r", "\x1b[A"
CTRL_J, DOWN, ESC, SHIFT_TAB, TAB = "\n", "\x1b[B", "\x1b", "\x1b[Z", "\t"


class Screen:
    def __init__(self, cli, *arguments, rows=ROWS, columns=COLUMNS):
        self.terminal = cli.on_terminal(*arguments, size=(rows, columns))
        self._screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.ByteStream(self._screen)
        cli.at_end(self._end)
        self.expect(" mode · ")

    @property
    def lines(self):
        """The scrollback, and then the screen."""
        rows = [
            *self._screen.history.top,
            *(self._screen.buffer[y] for y in range(self._screen.lines)),
        ]
        return ["".join(row[x].data for x in range(self._screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def footer(self):
        return self.text.rpartition("\n")[2]

    @property
    def is_raw(self):
        return not self.terminal.local_modes & termios.ICANON

    def colour_of(self, text):
        y, line = next((y, line) for y, line in enumerate(self._screen.display) if text in line)
        return self._screen.buffer[y][line.index(text)].fg

    def type(self, keys):
        self.terminal.type(keys)

    def say(self, line, then=None):
        self.type(line + ENTER)
        if then:
            self.expect(then)

    def press(self, key):
        """Answer the question, once it listens."""
        self.until(lambda: "Press a key" in self.text.rpartition("╰")[2])
        before = self._answers()
        self.type(key)
        self.until(lambda: self._answers() > before)

    def expect(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times)

    def idle(self):
        self.until(lambda: "Esc interrupts" not in self.text and " mode · " in self.footer)

    def until(self, condition):
        while not condition():
            assert self._read(), f"It ended first:\n{self.text}"

    def leave(self, keys=CTRL_D):
        self.type(keys)
        return self.wait()

    def wait(self):
        while self._read():
            pass
        return self.terminal.wait()

    def _end(self):
        """Every session must be able to end cleanly, whatever state its test left it in."""
        self.terminal.process.terminate()
        self.terminal.wait()

    def _answers(self):
        return self.text.count("╰") + self.text.count("do instead?")

    def _read(self):
        try:
            data = self.terminal.read()
        except AssertionError:
            raise AssertionError(f"Nothing more came:\n{self.text}") from None
        self._stream.feed(data)
        return data


def session(cli, *arguments, **options):
    """In conversation "c", on the loopback server."""
    return Screen(cli, "chat", "-c", "c", *cli.model, *arguments, **options)


def said(cli):
    """What the user has said, as the last request had it."""
    return [
        each["content"] for each in cli.server.requests[-1]["messages"] if each["role"] == "user"
    ]
