"""Show the runs in MLflow's dashboard."""

from collections.abc import Iterator
from contextlib import contextmanager

from zslray.storage import Workspace
from zslray.tracking.location import tracking_uri, without_credentials


@contextmanager
def ui(*, port: int = 5000) -> Iterator[str]:
    """Serve the dashboard on loopback while the block lasts, and yield its address.

    If MLFLOW_TRACKING_URI is a server already, that server's address is yielded.
    """
    workspace = Workspace.from_environment()
    uri = tracking_uri(workspace)
    if uri.startswith(("http://", "https://")):
        yield without_credentials(uri)
        return
    from zslray.tracking.server import serve

    with serve(workspace, port) as address:
        yield address
