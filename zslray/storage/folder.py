"""A folder on a local disk or in an object store."""

import errno
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from pyarrow import fs

from zslray.errors import InputError

T = TypeVar("T")

PAUSES = (0.5, 1, 2)
"""The seconds before each further try of a read that an object store has failed."""


@dataclass(frozen=True)
class Folder:
    """Files are written whole: a reader finds the old content or the new, never a part."""

    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str | Path, called: str = "URI") -> "Folder":
        """The folder at a path or a pyarrow URI."""
        if "://" not in str(location):
            return cls(fs.LocalFileSystem(), user_path(location).resolve().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(location)
        except (OSError, ValueError):
            # pyarrow's message repeats the URI, credentials and all.
            raise InputError(
                f"pyarrow can't open the {str(location).partition(':')[0]}:// {called}. "
                "It takes one such as s3://bucket/folder?region=eu-west-1."
            ) from None
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.filesystem, self._path(name))

    def __repr__(self) -> str:
        # Never the URI, which may hold credentials.
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def has(self, name: str) -> bool:
        return bool(self._info(self._path(name)).type != fs.FileType.NotFound)

    def modified(self, name: str) -> datetime:
        moment: datetime = self._info(self._path(name)).mtime
        return moment

    def names(self) -> list[str]:
        """The files and folders directly inside, sorted, without hidden ones."""
        # In Google's store, pyarrow lists only those folders that have a marker object.
        deep = self.filesystem.type_name == "gcs"
        try:
            found = self._info(fs.FileSelector(self.path, True, deep))
        except NotADirectoryError:
            return []
        names = {info.path.removeprefix(self.path).strip("/").split("/")[0] for info in found}
        return sorted(name for name in names if name and not name.startswith("."))

    def read(self, name: str) -> bytes:
        def once() -> bytes:
            with self.filesystem.open_input_stream(self._path(name), compression=None) as stream:
                return bytes(stream.read())

        return self._patiently(once)

    def write(self, name: str, content: bytes) -> None:
        if not self.is_local:
            # An object store publishes a file when it is closed.
            with self.filesystem.open_output_stream(self._path(name), compression=None) as stream:
                stream.write(content)
            return
        draft = Path(self.path, f".{uuid.uuid4().hex}")
        with self._naming_full_disk():
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(content)
                with suppress(OSError):
                    shutil.copymode(self._path(name), draft)
                # So a manifest never reaches the disk before the files that it declares whole.
                flush(draft)
                draft.replace(self._path(name))
                flush(self.path)
            finally:
                draft.unlink(missing_ok=True)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1, allow_nan=False).encode())

    def copy_to(self, name: str, target: "Folder") -> None:
        """Stream one file, of any size, into another folder."""
        if target.is_local:
            target.filesystem.create_dir(target.path)
        with target._naming_full_disk():
            fs.copy_files(
                self._path(name),
                target._path(name),
                source_filesystem=self.filesystem,
                destination_filesystem=target.filesystem,
            )
            if target.is_local:
                flush(target._path(name), target.path)

    def delete(self, name: str) -> None:
        """Delete one file, if it is there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self._path(name))

    def remove(self) -> None:
        """Delete this folder and all in it, if it is there."""
        # Google's store refuses to delete a folder that is not there.
        found = self._info(self.path).type
        with suppress(FileNotFoundError):
            if found == fs.FileType.File:
                self.filesystem.delete_file(self.path)
            elif found != fs.FileType.NotFound:
                self.filesystem.delete_dir(self.path)

    @contextmanager
    def _naming_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            remedy = "Free some space there, and run the same command again."
            raise OSError(error.errno, f"The disk that holds {self} is full. {remedy}") from None

    def _info(self, place: str | fs.FileSelector) -> Any:
        return self._patiently(lambda: self.filesystem.get_file_info(place))

    def _patiently(self, read: Callable[[], T]) -> T:
        """Object stores fail now and then, as S3 does when a file is deleted while it is read."""
        for pause in () if self.is_local else PAUSES:
            try:
                return read()
            except (FileNotFoundError, NotADirectoryError):
                raise
            except OSError:
                time.sleep(pause)
        return read()

    def _path(self, name: str) -> str:
        return f"{self.path}/{name}"


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as a user writes it, which may start from a home folder: `~` or `~name`."""
    try:
        return Path(given).expanduser()
    except RuntimeError:
        first = Path(given).parts[0]
        if os.path.lexists(first):
            return Path(given)
        raise InputError(
            f"{given} starts in the home folder {first}, and there is none. "
            f"For a name that starts with a tilde, give the whole path: {Path(given).absolute()}"
        ) from None


def write_whole(path: Path, content: bytes) -> None:
    """Replace a user's file, or the one that it links to. A failure leaves it as it was."""
    if path.exists() and not path.is_file():
        # A pipe or a device takes the content, and must stay what it is.
        path.write_bytes(content)
        return
    real = path.resolve()
    Folder.at(real.parent).write(real.name, content)


def flush(*paths: str | Path) -> None:
    """Put files and folders on the disk, so that a power cut can't leave them shorter."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
