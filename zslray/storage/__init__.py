"""The workspace, on any pyarrow file system."""

from zslray.storage.folder import Folder, user_path, write_whole
from zslray.storage.formats import Format
from zslray.storage.workspace import Workspace, check_name

__all__ = ["Folder", "Format", "Workspace", "check_name", "user_path", "write_whole"]
