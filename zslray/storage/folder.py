"""A folder on a local disk or in an object store."""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyarrow import fs


@dataclass(frozen=True)
class Folder:
    """Files are written whole: a reader finds the old content or the new, never a part."""

    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str | Path) -> "Folder":
        """The folder at a path or a pyarrow URI."""
        if "://" in str(location):
            filesystem, path = fs.FileSystem.from_uri(location)
            return cls(filesystem, path.rstrip("/"))
        return cls(fs.LocalFileSystem(), Path(location).expanduser().resolve().as_posix())

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.filesystem, self._path(name))

    def __repr__(self) -> str:
        # Never the URI, which may hold credentials.
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def has(self, name: str) -> bool:
        return bool(self.filesystem.get_file_info(self._path(name)).type != fs.FileType.NotFound)

    def names(self) -> list[str]:
        """The files and folders directly inside, sorted, without hidden ones."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(info.base_name for info in found if not info.base_name.startswith("."))

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self._path(name), compression=None) as stream:
            try:
                return bytes(stream.read())
            except OSError:
                # S3 reports a file that was deleted since its opening as an internal failure.
                if not self.has(name):
                    raise FileNotFoundError(f"{self}/{name}") from None
                raise

    def write(self, name: str, content: bytes) -> None:
        # An object store publishes a file when it is closed; a disk needs a rename for that.
        draft = f".{uuid.uuid4().hex}" if self.is_local else name
        if self.is_local:
            self.filesystem.create_dir(self.path)
        with self.filesystem.open_output_stream(self._path(draft), compression=None) as stream:
            stream.write(content)
        if self.is_local:
            self.filesystem.move(self._path(draft), self._path(name))

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1, allow_nan=False).encode())

    def copy_to(self, name: str, target: "Folder") -> None:
        """Stream one file, of any size, into another folder."""
        if target.is_local:
            target.filesystem.create_dir(target.path)
        fs.copy_files(
            self._path(name),
            target._path(name),
            source_filesystem=self.filesystem,
            destination_filesystem=target.filesystem,
        )

    def delete(self, name: str) -> None:
        """Delete one file, if it is there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self._path(name))

    def remove(self) -> None:
        """Delete this folder and all in it, if it is there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)

    def _path(self, name: str) -> str:
        return f"{self.path}/{name}"
