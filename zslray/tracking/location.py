"""Where MLflow keeps its runs, known without importing it."""

import os
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

from zslray.storage import Workspace


def default_database(workspace: Workspace) -> Path | None:
    """The SQLite file in ZSLRAY_HOME, unless MLFLOW_TRACKING_URI names another store."""
    return None if os.environ.get("MLFLOW_TRACKING_URI") else workspace.home / "mlflow.db"


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(workspace.home / "mlflow.db")


def sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


def is_on_disk(uri: str) -> bool:
    return not is_databricks(uri) and urlsplit(uri).scheme in ("", "file", "sqlite")


def is_databricks(uri: str) -> bool:
    return uri.partition(":")[0] == "databricks"


def without_credentials(text: str) -> str:
    """Text in which no URI has a user or a password."""
    return re.sub(r"(?<=://)\S*@", "", text)
