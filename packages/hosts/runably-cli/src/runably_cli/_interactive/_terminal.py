"""The bottom of the screen: what is under way, the line being typed, and a footer.

All else is printed above it, once, so the terminal's own scrollback, search and copying work.
"""

import asyncio
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TextIO, cast

from prompt_toolkit import ANSI, Application
from prompt_toolkit.completion import Completer
from prompt_toolkit.data_structures import Size
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import CompletionsMenu, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar, TextArea
from rich.text import Text

from runably_cli._console import console_on
from runably_cli._streams import Streams

_ROWS_KEPT = 3
"""For the line and the footer, however much is under way."""
_STYLE = Style.from_dict(
    {
        "prompt": "bold ansicyan",
        "completion-menu": "bg:default default",
        "completion-menu.completion.current": "bg:default ansicyan bold noreverse",
        "completion-menu.meta.completion": "bg:default default dim",
        "completion-menu.meta.completion.current": "bg:default default nodim",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
    }
)


class Owner(Protocol):
    def draw_above(self) -> list[Text]:
        """Called once for each frame. What it prints is part of that frame."""
        ...

    def draw_footer(self) -> Text: ...

    def before_key(self) -> None: ...

    def typed_first(self, key: str) -> None: ...

    def entered(self, text: str) -> None: ...

    def interrupted(self) -> None: ...


class _Output(Vt100_Output):
    """Writes a frame in one piece, or erasing and drawing again would flicker."""

    in_frame = False

    def flush(self) -> None:
        if not self.in_frame:
            super().flush()


class Terminal:
    _owner: Owner

    def __init__(self, streams: Streams, history: History) -> None:
        self.console = console_on(streams.out)
        self._streams = streams
        self._unprinted: list[Text] = []
        self._above = self._footer = ANSI("")
        self._frame_ended = asyncio.Event()
        self._output = _Output(
            cast(TextIO, streams.out), _size, enable_bell=False, enable_cpr=False
        )
        search = SearchToolbar()
        self._editor = TextArea(
            history=history,
            search_field=search,
            dont_extend_height=True,
            get_line_prefix=lambda line, wraps: [("class:prompt", "  " if line or wraps else "» ")],
        )
        rows = [
            Window(FormattedTextControl(lambda: self._above), dont_extend_height=True),
            self._editor,
            search,
            CompletionsMenu(max_height=10),
            Window(FormattedTextControl(lambda: self._footer), height=1),
        ]
        self._app = Application[None](
            Layout(HSplit(rows), self._editor),
            style=_STYLE,
            key_bindings=self._bindings(),
            color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None,
            erase_when_done=True,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            output=self._output,
        )
        self._app.key_processor.before_key_press += self._before_key

    async def run(self, owner: Owner, completer: Completer) -> None:
        """Until `close`, Ctrl-D or the end of input."""
        self._owner, self._editor.completer = owner, completer
        with suppress(EOFError):
            await self._app.run_async(set_exception_handler=False)

    def close(self) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit()

    def print(self, text: Text) -> None:
        if self._app.is_running:
            self._unprinted.append(text)
            self.redraw()
        else:
            self.console.print(text)

    def redraw(self) -> None:
        self._app.invalidate()

    async def written(self) -> None:
        """Wait until the terminal has all that was printed."""
        while self._unprinted:
            await self._frame_ended.wait()
        await asyncio.wrap_future(self._streams.written())

    @property
    def text(self) -> str:
        return self._editor.text

    def clear(self) -> None:
        self._editor.buffer.reset()
        self.redraw()

    def put_back(self, lines: list[str]) -> None:
        """Ahead of whatever has been typed since."""
        if lines:
            self._editor.buffer.document = Document("\n".join(filter(None, [*lines, self.text])))

    def remember(self, text: str) -> None:
        self._editor.buffer.history.append_string(text)

    def _bindings(self) -> KeyBindings:
        handlers: dict[str, Callable[[KeyPressEvent], None]] = {
            "<any>": self._type,
            "enter": self._enter,
            "escape enter": lambda key: key.current_buffer.newline(copy_margin=False),
            "c-c": lambda _: self._owner.interrupted(),
            "<sigint>": lambda _: self._owner.interrupted(),
            "c-d": self._delete_or_leave,
            "c-z": lambda _: None,
        }
        bindings = KeyBindings()
        for keys, handler in handlers.items():
            bindings.add(*keys.split(), filter=has_focus(self._editor))(handler)
        return bindings

    def _before_key(self, _: object) -> None:
        self._owner.before_key()

    def _type(self, key: KeyPressEvent) -> None:
        key.current_buffer.insert_text(key.data)
        if self.text == key.data:
            self._owner.typed_first(key.data)

    def _enter(self, key: KeyPressEvent) -> None:
        buffer = key.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            # Bytes that are not UTF-8 could be neither stored nor sent.
            self._owner.entered(buffer.text.encode(errors="replace").decode().rstrip())
            self.clear()

    def _delete_or_leave(self, key: KeyPressEvent) -> None:
        if self.text:
            key.current_buffer.delete()
        else:
            self.close()

    def _begin_frame(self, app: Application[None]) -> None:
        try:
            self._above = self._ansi(self._owner.draw_above())
            self._footer = self._ansi([self._owner.draw_footer()])
        except Exception as error:
            if app.is_done:
                raise
            app.exit(exception=error)  # Or the agent would work on behind a frozen screen.
        self._output.in_frame = True
        if self._unprinted:
            app.renderer.erase()
            self._output.write_raw(self._encoded(self._unprinted) + "\n")
            self._unprinted.clear()

    def _end_frame(self, _: Application[None]) -> None:
        self._output.in_frame = False
        self._output.flush()
        self._frame_ended.set()
        self._frame_ended.clear()

    def _ansi(self, texts: list[Text]) -> ANSI:
        """As much of their end as there is room for."""
        rows, columns = _size()
        lines = [
            line
            for text in texts
            for line in text.wrap(
                self.console, columns, overflow="ellipsis" if text.no_wrap else "fold"
            )
        ]
        return ANSI(self._encoded(lines[-max(rows - _ROWS_KEPT, 1) :]))

    def _encoded(self, lines: list[Text]) -> str:
        with self.console.capture() as captured:
            self.console.print(Text("\n").join(lines), end="")
        return captured.get()


def _size() -> Size:
    columns, rows = shutil.get_terminal_size()
    return Size(rows, columns)
