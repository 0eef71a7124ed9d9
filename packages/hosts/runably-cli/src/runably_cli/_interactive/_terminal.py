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
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.data_structures import Size
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    CompletionsMenu,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar, TextArea
from rich.text import Text

from runably_cli._console import console_on
from runably_cli._interactive._wrapping import wrapped
from runably_cli._streams import Streams

_ROWS_KEPT = 4
"""For the line and the footer, however much is under way."""
_ESCAPE_SECONDS = 0.1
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

    def draw_footer(self) -> list[Text]: ...

    def before_key(self) -> None: ...

    def typed_first(self, key: str) -> None: ...

    def entered(self, text: str) -> None: ...

    def pasted(self, text: str) -> str:
        """What to put on the line."""
        ...

    def interrupted(self) -> None: ...

    def escaped(self) -> None: ...

    def next_mode(self) -> None: ...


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
            Window(FormattedTextControl(lambda: self._footer), dont_extend_height=True),
            Window(height=Dimension(preferred=0, weight=100)),  # For the rows that a menu has left.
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
        # Esc also begins other keys, whose rest comes at once.
        self._app.ttimeoutlen = self._app.timeoutlen = _ESCAPE_SECONDS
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

    def offer(self, text: str) -> None:
        """Put the start of a command on the line, with its menu open."""
        self._editor.buffer.insert_text(text)

    def remember(self, text: str) -> None:
        self._editor.buffer.history.append_string(text)

    def _bindings(self) -> KeyBindings:
        handlers: dict[str, Callable[[KeyPressEvent], None]] = {
            "<any>": self._type,
            "enter": self._enter,
            "escape enter": lambda key: key.current_buffer.newline(copy_margin=False),
            "c-j": lambda key: key.current_buffer.newline(copy_margin=False),
            "escape": self._escape,
            "escape escape": self._escape,
            "escape <any>": lambda _: None,
            "tab": self._complete,
            "s-tab": lambda _: self._owner.next_mode(),
            "<bracketed-paste>": self._paste,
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
        if _file_to_complete(buffer):
            self._complete(key)
        elif buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            self._owner.entered(_storable(buffer.text).rstrip())
            self.clear()

    def _complete(self, key: KeyPressEvent) -> None:
        buffer = key.current_buffer
        if (menu := buffer.complete_state) and menu.completions:
            buffer.apply_completion(menu.current_completion or menu.completions[0])
        else:
            buffer.start_completion(select_first=True)

    def _escape(self, key: KeyPressEvent) -> None:
        if key.current_buffer.complete_state:
            key.current_buffer.cancel_completion()
        else:
            self._owner.escaped()

    def _paste(self, key: KeyPressEvent) -> None:
        text = _storable(key.data).replace("\r\n", "\n").replace("\r", "\n")
        key.current_buffer.insert_text(self._owner.pasted(text))

    def _delete_or_leave(self, key: KeyPressEvent) -> None:
        if self.text:
            key.current_buffer.delete()
        else:
            self.close()

    def _begin_frame(self, app: Application[None]) -> None:
        try:
            self._above = self._ansi(self._owner.draw_above())
            self._footer = self._ansi(self._owner.draw_footer())
        except Exception as error:
            if app.is_done:
                raise
            app.exit(exception=error)  # Or the agent would work on behind a frozen screen.
        self._output.in_frame = True
        if self._unprinted:
            app.renderer.erase()
            self._output.write_raw(self._encoded(self._wrapped(self._unprinted)) + "\n")
            self._unprinted.clear()

    def _end_frame(self, _: Application[None]) -> None:
        self._output.in_frame = False
        self._output.flush()
        self._frame_ended.set()
        self._frame_ended.clear()

    def _ansi(self, texts: list[Text]) -> ANSI:
        """As much of their end as there is room for."""
        return ANSI(self._encoded(self._wrapped(texts)[-max(_size().rows - _ROWS_KEPT, 1) :]))

    def _wrapped(self, texts: list[Text]) -> list[Text]:
        columns = _size().columns
        return [line for text in texts for line in wrapped(text, self.console, columns)]

    def _encoded(self, lines: list[Text]) -> str:
        with self.console.capture() as captured:
            self.console.print(Text("\n").join(lines), end="")
        return captured.get()


def _storable(text: str) -> str:
    """Bytes that are not UTF-8 could be neither stored nor sent."""
    return text.encode(errors="replace").decode()


def _file_to_complete(buffer: Buffer) -> bool:
    """Whether the menu offers files, and none of them has been typed out."""
    if not (menu := buffer.complete_state):
        return False
    typed = f"{menu.original_document.text_before_cursor} "
    files = [each.text for each in menu.completions if each.text.startswith("@")]
    return bool(files) and not typed.endswith(tuple(files))


def _size() -> Size:
    columns, rows = shutil.get_terminal_size()
    return Size(rows, columns)
