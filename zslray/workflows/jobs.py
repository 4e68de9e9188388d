"""Run zslray commands as jobs on a Ray cluster."""

import logging
import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, field_validator

import zslray
from zslray.errors import InputError
from zslray.experiment.commit import commit_variable
from zslray.runtime import job_files
from zslray.runtime.jobs import JobInfo as JobInfo
from zslray.runtime.jobs import Jobs
from zslray.storage import user_path
from zslray.storage.documents import parse_document, read_yaml
from zslray.tracking.location import without_credentials

log = logging.getLogger(__name__)

DEFAULT_ADDRESS = "http://127.0.0.1:8265"
MAX_BYTES = 100 << 20
POLL_SECONDS = 1.0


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
    parsed.files = [(folder / user_path(path)).resolve() for path in parsed.files]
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
    jobs = _connect(address)
    variables = parsed.env | commit_variable(parsed.files)
    with TemporaryDirectory() as folder:
        job_id = jobs.submit(parsed.command[1:], _pack(parsed, Path(folder)), variables)
    log.info("Submitted %s. It runs on without this command; zslray jobs stop ends it.", job_id)
    return jobs.info(job_id) if detach else _follow(jobs, job_id, on_log)


def list_jobs(*, address: str | None = None) -> list[JobInfo]:
    """A cluster's jobs, oldest first."""
    return _connect(address).all()


def job_logs(
    job: str,
    *,
    address: str | None = None,
    follow: bool = False,
    on_log: Callable[[str], object] | None = None,
) -> str:
    """A job's output so far or, with `follow`, at its end. `on_log` gets each piece as it comes."""
    jobs = _connect(address, job)
    if follow:
        _follow(jobs, job, on_log)
    text = jobs.logs(job)
    if on_log and not follow:
        on_log(text)
    return text


def stop_job(job: str, *, address: str | None = None) -> bool:
    """Ask a job to end, and return whether it was still running. Its runs can be resumed."""
    return _connect(address, job).stop(job)


def _connect(address: str | None, job: str | None = None) -> Jobs:
    known = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    jobs = Jobs(address or next((url for url in known if url.startswith("http")), DEFAULT_ADDRESS))
    if job is not None:
        jobs.check(job)
    return jobs


def _follow(jobs: Jobs, job: str, on_log: Callable[[str], object] | None) -> JobInfo:
    shown = 0
    while True:
        # Asked first, so that the output of a job that has ended is whole.
        info = jobs.info(job)
        if on_log and (text := jobs.logs(job)[shown:]):
            on_log(text)
            shown += len(text)
        if info.exit_status is not None:
            return info
        time.sleep(POLL_SECONDS)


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
