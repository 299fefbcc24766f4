"""Seekable files, from a stream or from a service that gives ranges of bytes."""

import io
import math
from collections.abc import Callable
from typing import IO, Any

_PIECE_BYTES = 1 << 20


class Ranges(io.RawIOBase):
    """`read` gives the bytes from one offset up to another."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        end = self._reach(math.inf) if whence == io.SEEK_END else 0
        self._position = offset + (0, self._position, end)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._next(math.inf)

    def _next(self, most: float) -> bytes:
        stop = self._reach(self._position + most)
        content = self._read(self._position, stop) if stop > self._position else b""
        self._position += len(content)
        return content

    def _reach(self, offset: float) -> int:
        """That offset, or the end of the file if that comes first."""
        return int(min(offset, self._size))


class Rewindable(Ranges):
    """A stream, of which all that has been read is `kept` in a file."""

    def __init__(self, stream: IO[bytes], kept: IO[bytes]) -> None:
        super().__init__(self._kept_range, 0)
        self._stream, self._kept = stream, kept

    def _kept_range(self, start: int, stop: int) -> bytes:
        self._kept.seek(start)
        return self._kept.read(stop - start)

    def _reach(self, offset: float) -> int:
        self._kept.seek(self._size)
        while self._size < offset and (piece := self._stream.read(_PIECE_BYTES)):
            self._size += self._kept.write(piece)
        return super()._reach(offset)
