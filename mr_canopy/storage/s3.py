"""Amazon S3, through boto3. A folder is only the common prefix of some keys."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from mr_canopy.errors import UsageError
from mr_canopy.storage.interface import Entry, Sized, Storage, StorageError, is_hidden, join
from mr_canopy.storage.seeking import Ranges

_RANGE_BYTES = 1 << 20
_CLIENT_SETTINGS = {
    "aws_access_key_id": "aws_access_key_id",
    "aws_secret_access_key": "aws_secret_access_key",
    "aws_session_token": "aws_session_token",
    "s3_endpoint": "endpoint_url",
    "region": "region_name",
}


class S3Storage(Storage):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = {
            to: settings[key] for key, to in _CLIENT_SETTINGS.items() if settings.get(key)
        }

    def files(self, path: str) -> list[Entry] | None:
        found = [entry for entry in self._objects(path) if _is_at_or_below(entry.path, path)]
        return [entry for entry in found if _is_file(entry)] if found else None

    def glob(self, pattern: str) -> list[Entry]:
        parts = pattern.split("/")
        return [
            entry
            for entry in self._objects(re.split(r"[*?\[]", pattern)[0])
            if _is_file(entry)
            and len(own := entry.path.split("/")) >= len(parts)
            and all(map(fnmatchcase, own, parts))
            and not is_hidden("/".join(own[len(parts) - 1 :]))
        ]

    def children(self, folders: Sequence[str]) -> list[Entry]:
        return [
            entry
            for folder in folders
            for entry in self._objects(folder + "/", Delimiter="/")
            if _is_file(entry) or entry.kind == "folder"
        ]

    def open(self, path: str) -> IO[bytes]:
        with self._client() as client:
            size = client.head_object(**_address(path))["ContentLength"]

        def read(start: int, stop: int) -> bytes:
            with self._client() as client:
                reply = client.get_object(**_address(path), Range=f"bytes={start}-{stop - 1}")
                return bytes(reply["Body"].read())

        return io.BufferedReader(Ranges(read, size), _RANGE_BYTES)

    def fetch(self, files: Sequence[Sized], folder: Path) -> list[Path]:
        folder.mkdir(parents=True, exist_ok=True)
        copies = [folder / f"{at}{Path(file.path).suffix}" for at, file in enumerate(files)]
        with self._client() as client:
            for file, copy in zip(files, copies, strict=True):
                client.download_file(**_address(file.path), Filename=str(copy))
        return copies

    def write(self, path: str, content: bytes) -> None:
        with self._client() as client:
            client.put_object(**_address(path), Body=content, IfNoneMatch="*")

    def put(self, source: Path, path: str) -> None:
        with self._client() as client:
            for file in sorted(filter(Path.is_file, [source, *source.rglob("*")])):
                target = join(path, *file.relative_to(source).parts)
                client.upload_file(str(file), **_address(target))

    def remove(self, paths: Sequence[str]) -> None:
        with self._client() as client:
            for path in paths:
                keys = [
                    {"Key": _address(entry.path)["Key"]}
                    for entry in self._objects(path)
                    if _is_at_or_below(entry.path.removesuffix("_$folder$"), path)
                ]
                for start in range(0, len(keys), 1000):
                    batch = {"Objects": keys[start : start + 1000]}
                    reply = client.delete_objects(Bucket=_address(path)["Bucket"], Delete=batch)
                    if failures := reply.get("Errors"):
                        raise StorageError(f"cannot remove {path}: {failures[0]['Message']}")

    def promote(self, paths: Sequence[str], folder: str) -> None:
        with self._client() as client:
            for path in paths:
                for entry in self.files(path) or ():
                    client.copy(
                        _address(entry.path), **_address(folder + entry.path[path.rindex("/") :])
                    )

    def _objects(self, prefix: str, **options: str) -> list[Entry]:
        bucket, key = _address(prefix).values()
        root, found = f"s3://{bucket}/", []
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=bucket, Prefix=key, **options):
                for item in page.get("Contents", ()):
                    found.append(Entry(root + item["Key"], item["Size"]))
                for item in page.get("CommonPrefixes", ()):
                    found.append(Entry(root + item["Prefix"].removesuffix("/"), 0, "folder"))
        return found

    @contextmanager
    def _client(self) -> Iterator[Any]:
        client = self._connection
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield client
        except (ClientError, BotoCoreError, Boto3Error) as error:
            code = getattr(error, "response", {}).get("Error", {}).get("Code")
            kinds = dict.fromkeys(("NoSuchKey", "404"), FileNotFoundError) | {
                "PreconditionFailed": FileExistsError
            }
            raise kinds.get(code, StorageError)(f"S3: {error}") from None

    @cached_property
    def _connection(self) -> Any:
        try:
            import boto3
        except ModuleNotFoundError:
            raise UsageError("s3:// paths need boto3: pip install boto3") from None
        return boto3.client("s3", **self._settings)


def _address(path: str) -> dict[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


def _is_at_or_below(path: str, top: str) -> bool:
    return path == top or path.startswith(top + "/")


def _is_file(entry: Entry) -> bool:
    return not entry.path.endswith(("/", "_$folder$"))  # how consoles and Hadoop mark folders
