"""Hadoop's SequenceFile container, version 6: keys and values as raw bytes."""

import hashlib
import io
import math
import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from mr_canopy.errors import DataError
from mr_canopy.formats.compression import pieces_of

MAGIC = b"SEQ\x06"
MAX_RECORD_BYTES = 256 << 20
TEXT, INT, LONG = (
    f"org.apache.hadoop.io.{kind}" for kind in ("Text", "IntWritable", "LongWritable")
)
_SYNC_ESCAPE = b"\xff\xff\xff\xff"
_LENGTHS = struct.Struct(">ii")
# A codec writes a record or a block just as it would a file with this suffix.
_SUFFIXES = {
    "DefaultCodec": ".deflate",
    "DeflateCodec": ".deflate",
    "GzipCodec": ".deflate",  # which takes gzip too, and is quicker to start for each record
    "BZip2Codec": ".bz2",
    "SnappyCodec": ".snappy",
    "Lz4Codec": ".lz4",
    "ZStandardCodec": ".zst",
}


class Records(NamedTuple):
    keys: list[bytes]
    values: list[bytes]


def read_vint(data: bytes, at: int) -> tuple[int, int]:
    """Hadoop's variable-length integer at `at`, and where it ends."""
    first = data[at] - 256 * (data[at] > 127)
    if first >= -112:
        return first, at + 1
    stop = at + 1 + (-112 - first if first >= -120 else -120 - first)
    if stop > len(data):
        raise IndexError
    value = int.from_bytes(data[at + 1 : stop])
    return (value if first >= -120 else ~value), stop


def read_text(data: bytes) -> str:
    size, start = read_vint(data, 0)
    if start + size != len(data):
        raise IndexError
    return data[start:].decode()


def text_bytes(text: str) -> bytes:
    data = text.encode()
    if len(data) < 128:
        return bytes([len(data)]) + data
    width = (len(data).bit_length() + 7) // 8
    return bytes([256 - 112 - width]) + len(data).to_bytes(width) + data


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        if self._take(4) != MAGIC:
            raise DataError("it is not a SequenceFile of version 6")
        self.key_class, self.value_class = self._text(), self._text()
        compressed, self._in_blocks = self._take(2)
        self._suffix = _suffix_of(self._text()) if compressed else ""
        for _ in range(2 * self._size(int.from_bytes(self._take(4)))):
            self._text()
        self._sync = _SYNC_ESCAPE + self._take(16)
        if self._in_blocks and not compressed:
            raise _corrupt("its header has blocks but no codec")

    def batches(
        self, start: int = 0, stop: int | None = None, size: int = 1 << 20
    ) -> Iterator[Records]:
        """The records after each sync mark in a range, about `size` bytes of them at a time."""
        first = self._file.tell()
        if start > 0:
            found = self._next_sync(max(start, first))
            if found is None:
                return
            first = found
        end = None if stop is None else self._next_sync(max(stop, first))
        self._file.seek(first)
        try:
            yield from (
                self._blocks(end, size) if self._in_blocks else self._records(first, end, size)
            )
        except IndexError:
            raise _corrupt("the lengths in a block are wrong") from None

    def _records(self, position: int, end: int | None, size: int) -> Iterator[Records]:
        data, sync, unpack = b"", self._sync, _LENGTHS.unpack_from
        limit = math.inf if end is None else end
        # Reads double while a long record is incomplete, or joining them would take quadratic time.
        while more := self._file.read(int(min(max(size, len(data)), limit - position))):
            position += len(more)
            data += more
            keys, values, at, last = [], [], 0, len(data)
            while at + 8 <= last:
                length, key_length = unpack(data, at)
                if 0 <= key_length <= length <= MAX_RECORD_BYTES:
                    middle, stop = at + 8 + key_length, at + 8 + length
                    if stop > last:
                        break
                    keys.append(data[at + 8 : middle])
                    values.append(data[middle:stop])
                    at = stop
                elif data.startswith(sync, at):
                    at += len(sync)
                elif sync.startswith(data[at:]):
                    break
                else:
                    self._size(max(length, 0))
                    raise _corrupt(f"no record starts at byte {position - last + at:,}")
            data = data[at:]
            yield from (
                self._inflated(keys, values, size) if self._suffix else [Records(keys, values)]
            )
        if data:
            raise _corrupt("the last record is cut short")

    def _inflated(self, keys: list[bytes], values: list[bytes], size: int) -> Iterator[Records]:
        batch, held = Records([], []), 0
        for key, value in zip(keys, values, strict=True):
            batch.keys.append(key)
            batch.values.append(self._unpacked(value))
            held += len(batch.values[-1])
            if held > size:
                yield batch
                batch, held = Records([], []), 0
        yield batch

    def _blocks(self, end: int | None, size: int) -> Iterator[Records]:
        batch, held = Records([], []), 0
        while (end is None or self._file.tell() < end) and (mark := self._file.read(20)):
            if mark != self._sync:
                raise _corrupt("a block does not start with the sync mark")
            count = self._vint()
            for column in batch:
                lengths, data = (self._unpacked(self._take(self._vint())) for _ in range(2))
                column += _cut(data, lengths, count)
                held += len(data)
            if 2 * held > size:
                yield batch
                batch, held = Records([], []), 0
        yield batch

    def _next_sync(self, position: int) -> int | None:
        while True:
            self._file.seek(position)
            window = self._file.read(1 << 18)
            if (found := window.find(self._sync)) >= 0:
                return position + found
            if len(window) < 1 << 18:
                return None
            position += len(window) - len(self._sync)

    def _unpacked(self, data: bytes) -> bytes:
        pieces, size = [], 0
        for piece in pieces_of(io.BytesIO(data), self._suffix):
            pieces.append(piece)
            size = self._size(size + len(piece))
        return b"".join(pieces)

    def _take(self, size: int) -> bytes:
        data = b"".join(
            self._file.read(min(size - at, 1 << 22)) for at in range(0, self._size(size), 1 << 22)
        )
        if len(data) < size:
            raise _corrupt("it ends early")
        return data

    def _vint(self) -> int:
        first = self._take(1)
        follow = 0 if not 128 <= first[0] < 144 else (143 - first[0]) % 8 + 1
        return read_vint(first + self._take(follow), 0)[0]

    def _text(self) -> str:
        return self._take(self._vint()).decode(errors="replace")

    @staticmethod
    def _size(size: int) -> int:
        if not 0 <= size <= MAX_RECORD_BYTES:
            limit = MAX_RECORD_BYTES >> 20
            raise _corrupt(f"it claims a length of {size:,} bytes, and the limit is {limit} MiB")
        return size


class Writer:
    """Writes uncompressed records, with the sync marks that let Hadoop split the file."""

    _SYNC_INTERVAL = 100_000

    def __init__(self, file: IO[bytes], key_class: str, value_class: str) -> None:
        self._file, self._unmarked = file, 0
        classes = text_bytes(key_class) + text_bytes(value_class)
        self._sync = hashlib.sha256(classes).digest()[:16]
        file.write(MAGIC + classes + bytes(6) + self._sync)

    def write(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        for key, value in records:
            if self._unmarked > self._SYNC_INTERVAL:
                self._file.write(_SYNC_ESCAPE + self._sync)
                self._unmarked = 0
            head = _LENGTHS.pack(len(key) + len(value), len(key))
            self._unmarked += self._file.write(head + key + value)


def _cut(data: bytes, lengths: bytes, count: int) -> list[bytes]:
    parts, at, start = [], 0, 0
    while at < len(lengths):
        length, at = read_vint(lengths, at)
        if length < 0:
            raise IndexError
        parts.append(data[start : start + length])
        start += length
    if len(parts) != count or start != len(data):
        raise IndexError
    return parts


def _suffix_of(codec: str) -> str:
    if suffix := _SUFFIXES.get(codec.rpartition(".")[2]):
        return suffix
    raise DataError(
        f"its codec, {codec[:80]!r}, is not one of deflate, gzip, bzip2, Snappy, LZ4 and zstd"
    )


def _corrupt(detail: str) -> DataError:
    return DataError(f"the SequenceFile is truncated or corrupt: {detail}")
