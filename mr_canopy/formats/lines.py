"""Whole lines from a stream of bytes, by the rules of Hadoop's LineRecordReader.

A line ends in LF, CR or CRLF. A split skips its first line, unless it starts the file, and reads
on through the line in which it stops.
"""

import codecs
import math
import re
from collections.abc import Callable
from typing import IO

from mr_canopy.errors import DataError
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split

BOM = codecs.BOM_UTF8
MAX_LINE_BYTES = 64 << 20
NOT_UTF8 = "the text is not UTF-8; name its encoding, such as --encoding cp1252"
_LINE_END = re.compile(rb"\r\n?|\n")


class LineReader:
    def __init__(self, read: Callable[[int], bytes], label: str, length: float = math.inf) -> None:
        self._read, self._label, self._left = read, label, length
        self._held = b""

    @classmethod
    def of_stream(
        cls, read: Callable[[int], bytes], label: str, options: ReadOptions
    ) -> "LineReader":
        return cls(read if options.is_utf8 else _as_utf8(read, options.encoding, label), label)

    @classmethod
    def of_split(cls, file: IO[bytes], split: Split, options: ReadOptions) -> "LineReader":
        label = split.file.label
        if not options.is_utf8 or (split.start == 0 and split.stop is None):
            return cls.of_stream(file.read, label, options)
        start = line_after(file, split.start) if split.start else 0
        stop = math.inf if split.stop is None else line_after(file, split.stop)
        file.seek(start)
        return cls(file.read, label, stop - start)

    def read(self, size: int) -> bytes:
        """About `size` bytes of whole lines, each ending in LF; nothing at the end."""
        pieces, total = [self._held], len(self._held)
        self._held = b""
        while piece := self._read(int(min(size, self._left))):
            self._left -= len(piece)
            # A CR in last place may be half of a CRLF, so it cannot end a chunk yet.
            end = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r", 0, -1) + 1)
            if total + len(piece) > MAX_LINE_BYTES and _is_too_long([*pieces, piece]):
                raise DataError(
                    f"{self._label}: a line is longer than {MAX_LINE_BYTES >> 20} MiB; "
                    "the input must have one record on each line"
                )
            if end:
                self._held = piece[end:]
                return _normalised(b"".join([*pieces, memoryview(piece)[:end]]))
            pieces.append(piece)
            total += len(piece)
        rest = _normalised(b"".join(pieces))
        return rest if not rest or rest.endswith(b"\n") else rest + b"\n"

    def give_back(self, text: bytes) -> None:
        """Have the next read start with these lines."""
        self._held = text + self._held


def line_after(file: IO[bytes], position: int) -> int:
    """Where the first line that starts after `position` starts."""
    file.seek(position)
    while piece := file.read(1 << 16):
        if found := _LINE_END.search(piece):
            cut_in_two = found.end() == len(piece) and found[0] == b"\r" and file.read(1) == b"\n"
            return position + found.end() + cut_in_two
        position += len(piece)
    return position


def lines_before(file: IO[bytes], split: Split) -> int:
    """How many lines of the file belong to earlier splits."""
    earlier = LineReader.of_split(file, Split(split.file, 0, split.start), ReadOptions())
    return sum(text.count(b"\n") for text in iter(lambda: earlier.read(1 << 22), b""))


def _is_too_long(pieces: list[bytes]) -> bool:
    """Whether the line that runs into the last piece is past the limit."""
    first_end = _LINE_END.search(pieces[-1])
    length = first_end.start() if first_end else len(pieces[-1])
    for piece in reversed(pieces[:-1]):
        if (last_end := max(piece.rfind(b"\n"), piece.rfind(b"\r"))) >= 0:
            return length + len(piece) - last_end - 1 > MAX_LINE_BYTES
        length += len(piece)
    return length > MAX_LINE_BYTES


def _normalised(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _as_utf8(read_raw: Callable[[int], bytes], encoding: str, label: str) -> Callable[[int], bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()

    def read(size: int) -> bytes:
        try:
            piece = read_raw(size)
            return decoder.decode(piece, final=len(piece) < size).encode()
        except UnicodeError as error:
            raise DataError(f"{label}: the text is not {encoding} ({error})") from None

    return read
