"""Compressed files, by Hadoop's codecs or the usual tools, read a piece at a time.

Most of the libraries' own readers would not do: `bz2.open` takes a damaged later stream for
trailing garbage and silently stops there, and none knows Hadoop's blocks.
"""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from mr_canopy.errors import DataError

_PIECE_BYTES = 1 << 18
_LARGEST_BLOCK = 256 << 20
_LZ4_FRAME, _SNAPPY_FRAME = b"\x04\x22\x4d\x18", b"\xff\x06\0\0sNaPpY"

Pieces = Iterator[bytes]


class Decompressed(io.RawIOBase):
    """The content of a compressed file. To seek backwards, it starts again."""

    def __init__(self, raw: IO[bytes], suffix: str) -> None:
        self._raw, self._suffix = raw, suffix
        self._restart()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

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
            self._restart()
        while target > self._position and self._next(target - self._position):
            pass
        return self._position

    def _restart(self) -> None:
        self._pieces, self._held, self._position = pieces_of(self._raw, self._suffix), b"", 0

    def _next(self, most: int) -> Any:
        held = memoryview(self._held or next(self._pieces, b""))
        self._held = held[most:]  # type: ignore[assignment]
        self._position += min(most, len(held))
        return held[:most]


def pieces_of(raw: IO[bytes], suffix: str) -> Pieces:
    """The content, in pieces of bounded size that are never empty."""
    kind, decode = CODECS[suffix]
    try:
        yield from filter(None, decode(raw))
    except EOFError:
        raise DataError(f"the {kind} data is truncated") from None
    except Exception as error:  # each library has its own
        if isinstance(error, ImportError | MemoryError) or getattr(error, "errno", None):
            raise
        raise DataError(f"the {kind} data is corrupt ({error})") from None


def _streams(new: Callable[[], Any], raw: IO[bytes]) -> Pieces:
    """Any number of streams in a row, by decompressors with the interface of bz2's."""
    data = raw.read(_PIECE_BYTES)
    while data:
        stream = new()
        while True:
            yield stream.decompress(data, _PIECE_BYTES)
            if stream.eof:
                break
            data = raw.read(_PIECE_BYTES) if stream.needs_input else b""
            if stream.needs_input and not data:
                raise EOFError
        data = stream.unused_data or raw.read(_PIECE_BYTES)


def _gzip(raw: IO[bytes]) -> Pieces:
    with gzip.open(raw) as content:
        yield from iter(partial(content.read, _PIECE_BYTES), b"")


class _Inflater:
    def __init__(self) -> None:
        self._stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # zlib's header or gzip's

    def decompress(self, data: bytes, most: int) -> bytes:
        content = self._stream.decompress(self._stream.unconsumed_tail + data, most)
        self.eof, self.unused_data = self._stream.eof, self._stream.unused_data
        self.needs_input = len(content) < most
        return content


def _zstd(raw: IO[bytes]) -> Pieces:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return _streams(zstd.ZstdDecompressor, raw)


def _lz4(raw: IO[bytes]) -> Pieces:
    from lz4 import block, frame

    if _starts_with(raw, _LZ4_FRAME):
        return _streams(frame.LZ4FrameDecompressor, raw)
    return _hadoop_blocks(raw, lambda chunk, most: block.decompress(chunk, uncompressed_size=most))


def _snappy(raw: IO[bytes]) -> Pieces:
    from cramjam import snappy

    def unpacked(chunk: bytes, most: int) -> bytes:
        if snappy.decompress_raw_len(chunk) > most:
            raise ValueError("a block is longer than it says")
        return bytes(snappy.decompress_raw(chunk))

    if not _starts_with(raw, _SNAPPY_FRAME):
        yield from _hadoop_blocks(raw, unpacked)
    while head := raw.read(4):
        chunk = _exactly(raw, int.from_bytes(head[1:], "little"))
        yield bytes(snappy.decompress(_SNAPPY_FRAME + head + chunk))


def _hadoop_blocks(raw: IO[bytes], unpacked: Callable[[bytes, int], bytes]) -> Pieces:
    """Each block is its size, and then as many sized chunks as make that up."""
    while head := raw.read(4):
        owed = _size(head + _exactly(raw, 4 - len(head)))
        while owed:
            piece = unpacked(_exactly(raw, _size(_exactly(raw, 4))), owed)
            owed -= len(piece)
            yield piece


def _size(field: bytes) -> int:
    if (size := int.from_bytes(field)) > _LARGEST_BLOCK:
        raise ValueError("it has neither Hadoop's blocks nor standard frames")
    return size


def _exactly(raw: IO[bytes], size: int) -> bytes:
    if len(data := raw.read(size)) < size:
        raise EOFError
    return data


def _starts_with(raw: IO[bytes], magic: bytes) -> bool:
    found = raw.read(len(magic)) == magic
    raw.seek(0)
    return found


CODECS: dict[str, tuple[str, Callable[[IO[bytes]], Pieces]]] = {
    ".gz": ("gzip", _gzip),
    ".bz2": ("bzip2", partial(_streams, bz2.BZ2Decompressor)),
    ".deflate": ("deflate", partial(_streams, _Inflater)),
    ".xz": ("xz", partial(_streams, lzma.LZMADecompressor)),
    ".zst": ("zstd", _zstd),
    ".lz4": ("LZ4", _lz4),
    ".snappy": ("Snappy", _snappy),
}
_MAGIC = {
    b"\x1f\x8b\x08": ".gz",
    b"BZh91AY": ".bz2",
    b"\xfd7zXZ\0": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
    _LZ4_FRAME: ".lz4",
    _SNAPPY_FRAME: ".snappy",
}


def suffix_for(head: bytes) -> str:
    """The suffix of the codec whose files start with these bytes, or "" if there is none."""
    head = b"BZh9" + head[4:] if head.startswith(b"BZh") else head  # whatever its block size
    return next((suffix for magic, suffix in _MAGIC.items() if head.startswith(magic)), "")
