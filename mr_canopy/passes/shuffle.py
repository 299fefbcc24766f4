"""A pass whose mappers send values to its reducers, under whole numbers as keys."""

import base64
import io
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from mr_canopy.formats.packing import pack, unpack, unpack_all
from mr_canopy.passes.task import Pass, Summary, Task

Groups = Iterator[tuple[int, Iterator[Any]]]


class ShufflePass(Pass[Summary]):
    """A cluster carries them as lines. On one machine they go by files, with no sort."""

    def send(self, task: Task, key: int, value: object) -> None:
        place, task.sent = task.input.all_splits[0].place, task.sent + 1
        if task.exchange:
            with (task.exchange.folder / f"{key:08}-{place}").open("ab") as file:
                pack(value, file)
        else:
            pack(value, packed := io.BytesIO())
            order = f'"{key}"\t{place}-{task.sent:012}\t'.encode()
            task.out.writelines([order, base64.b64encode(packed.getbuffer()), b"\n"])

    def receive(self, task: Task, groups: Groups) -> Summary:
        """What a reducer does. The values of a key come in input order."""
        raise NotImplementedError

    def reduce(self, task: Task, lines: Iterator[bytes]) -> Summary:
        if task.exchange:
            paths = groupby(sorted(task.exchange.folder.iterdir()), lambda path: int(path.name[:8]))
            number = task.exchange.reducer
            return self.receive(
                task, ((key, _in_files(own)) for key, own in paths if key % self.reducers == number)
            )
        cells = groupby((line.split(b"\t") for line in lines), lambda cells: int(cells[0][1:-1]))
        return self.receive(task, ((key, map(_in_line, own)) for key, own in cells))


def _in_files(paths: Iterator[Path]) -> Iterator[Any]:
    for path in paths:
        with path.open("rb") as file:
            yield from unpack_all(file)
        path.unlink()


def _in_line(cells: list[bytes]) -> Any:
    return unpack(io.BytesIO(base64.b64decode(cells[2])))
