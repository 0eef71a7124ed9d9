"""New text for a file, with what `read` hid of the old: its BOM and its line ends."""

from codecs import BOM_UTF8
from io import BytesIO

from runably_tools_core._matching import replacements


def in_style_of(old: bytes, new: bytes) -> bytes:
    """If `new` has a CRLF, the caller is spelling line ends out, and they stay as they are."""
    bom = BOM_UTF8 if old.startswith(BOM_UTF8) else b""
    old, new = old.removeprefix(bom), new.removeprefix(bom)
    if b"\r\n" in new or b"\r\n" not in old:
        return bom + new
    if old.count(b"\r\n") == old.count(b"\n"):
        return bom + new.replace(b"\n", b"\r\n")
    return bom + _mixed(list(BytesIO(old)), list(BytesIO(new)))


def _mixed(old: list[bytes], new: list[bytes]) -> bytes:
    """A line that stays keeps its end, and a new one ends like the line whose place it takes."""
    last_ended = len(old) - (1 if old[-1].endswith(b"\n") else 2)
    lines: list[bytes] = []
    copied = 0
    for change in replacements([line.replace(b"\r\n", b"\n") for line in old], new):
        lines += old[copied : change.old.start]
        for offset, index in enumerate(change.new):
            like = old[max(0, min(change.old.start + offset, change.old.stop - 1, last_ended))]
            lines.append(new[index].replace(b"\n", b"\r\n" if like.endswith(b"\r\n") else b"\n"))
        copied = change.old.stop
    return b"".join([*lines, *old[copied:]])
