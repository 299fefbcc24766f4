"""Reads a bzip2 file of several streams.

`bz2.open` takes a damaged stream after the first for trailing garbage, and silently stops there.
"""

import bz2
import io
import sys
from typing import IO, Any

_PIECE_BYTES = 1 << 16


class Bzip2Streams(io.RawIOBase):
    def __init__(self, raw: IO[bytes]) -> None:
        self._raw, self._stream, self._position = raw, bz2.BZ2Decompressor(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self.seek(sys.maxsize)
        target = offset if whence == io.SEEK_SET else self._position + offset
        if target < self._position:
            self._raw.seek(0)
            self._stream, self._position = bz2.BZ2Decompressor(), 0
        while self._next(min(target - self._position, _PIECE_BYTES)):
            pass
        return self._position

    def _next(self, most: int) -> bytes:
        """Some more of the content; nothing at its end."""
        content = b""
        while most > 0 and not content:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data or self._raw.read(_PIECE_BYTES)
                if not data:
                    break
                self._stream = bz2.BZ2Decompressor()
            elif self._stream.needs_input and not (data := self._raw.read(_PIECE_BYTES)):
                raise EOFError
            content = self._stream.decompress(data, most)
        self._position += len(content)
        return content
