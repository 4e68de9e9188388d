"""The workspace, on any pyarrow file system."""

from zslray.storage.folder import Folder
from zslray.storage.formats import Format
from zslray.storage.workspace import Workspace, check_name

__all__ = ["Folder", "Format", "Workspace", "check_name"]
