"""The files that came with a job.

They travel as one of its `py_modules`. Ray's own `working_dir` would be deleted under the
running processes, and unpacked anew, whenever a node that shares their disk joined.
"""

import os
import sys
from pathlib import Path

FOLDER = "zslray-job-files"


def enter() -> None:
    """Let the driver or a worker find them, by relative paths and by import."""
    for place in sys.path:
        if (folder := Path(place, FOLDER).absolute()).is_dir():
            os.chdir(folder)
            sys.path.insert(0, str(folder))
            return
