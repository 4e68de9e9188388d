"""Send a zslray command, with its files, to a Ray cluster as a job."""

import logging
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, field_validator

import zslray
from zslray.errors import InputError
from zslray.experiment.commit import commit_variable
from zslray.runtime import job_files
from zslray.runtime.jobs import JobInfo, job_logs, list_jobs, start_job
from zslray.storage import user_path
from zslray.storage.documents import parse_document, read_yaml
from zslray.tracking.location import without_credentials

log = logging.getLogger(__name__)

MAX_BYTES = 100 << 20


class Job(BaseModel):
    command: list[str]
    """A zslray command line, as text or as a list of words."""
    files: list[Path] = []
    """Files and folders, relative to the job's file, to put in the job's working folder."""
    env: dict[str, str] = {}

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: object) -> object:
        words = shlex.split(command) if isinstance(command, str) else command
        if not isinstance(words, list) or words[:1] != ["zslray"] or len(words) < 2:
            raise ValueError("give a zslray command, such as: zslray demo")
        return words

    @field_validator("env")
    @classmethod
    def _no_credentials(cls, variables: dict[str, str]) -> dict[str, str]:
        for name, value in variables.items():
            secret = name.upper().endswith(("SECRET_ACCESS_KEY", "PASSWORD", "SECRET", "TOKEN"))
            if secret or without_credentials(value) != value:
                raise ValueError(
                    f"{name} holds a credential, which Ray would keep with the job. "
                    "Set it on the cluster's nodes"
                )
        return variables


def read_job(job: str | Path | Mapping[str, Any]) -> Job:
    """A checked job, whose files are absolute paths."""
    if isinstance(job, Mapping):
        place, folder, document = "The job", Path.cwd(), job
    else:
        place, folder, document = str(job), user_path(job).parent, read_yaml(user_path(job))
    parsed = parse_document(Job, document, place)
    paths = [(folder / user_path(path)).absolute() for path in parsed.files]
    # The command knows a link by its own name.
    parsed.files = [path if path.is_symlink() else path.resolve() for path in paths]
    names, size = {"zslray"}, 0
    for path in parsed.files:
        if not path.exists():
            raise InputError(f"{place}, files: {path} does not exist.")
        if path.name in names:
            raise InputError(f"{place}, files: the job's folder already gets a {path.name!r}.")
        names.add(path.name)
        for file in path.rglob("*") if path.is_dir() else [path]:
            if (size := size + (file.stat().st_size if file.is_file() else 0)) > MAX_BYTES:
                raise InputError(
                    f"{place}, files: they are over 100 MB. Send data with: zslray data push NAME"
                )
    return parsed


def submit(
    job: str | Path | Mapping[str, Any],
    *,
    address: str | None = None,
    detach: bool = False,
    on_log: Callable[[str], object] | None = None,
) -> JobInfo:
    """Send a job, with this very zslray, and wait for it to end unless `detach`.

    Args:
        job: A YAML file, or a dictionary of the same form: `command`, `files` and `env`.
        address: The URL of the cluster's dashboard.
        detach: Return as soon as the cluster has the job.
        on_log: Called with each new piece of the job's output.
    """
    parsed = read_job(job)
    variables = parsed.env | commit_variable([path.resolve() for path in parsed.files])
    with TemporaryDirectory() as folder:
        job_id = start_job(parsed.command[1:], _pack(parsed, Path(folder)), variables, address)
    log.info("Submitted %s. It runs on without this command; zslray jobs stop ends it.", job_id)
    if not detach:
        job_logs(job_id, address=address, follow=True, on_log=on_log)
    return next(info for info in list_jobs(address=address) if info.id == job_id)


def _pack(job: Job, folder: Path) -> list[Path]:
    """This zslray and the job's files, as folders for the import path."""
    compiled = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(zslray.__file__).parent, folder / "zslray", ignore=compiled)
    (files := folder / job_files.FOLDER).mkdir()
    # Ray would leave an empty folder out.
    (files / ".zslray-job").touch()
    for path in job.files:
        if path.is_dir():
            shutil.copytree(path, files / path.name, ignore=compiled)
        else:
            shutil.copy(path, files)
    return [package, files]
