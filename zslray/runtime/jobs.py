"""A cluster's jobs, through Ray's Jobs API. `address` is the URL of the cluster's dashboard."""

import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

from zslray.errors import InputError, TrainingError, unknown
from zslray.runtime import job_files
from zslray.runtime.session import environment
from zslray.tracking.location import without_credentials

DEFAULT_ADDRESS = "http://127.0.0.1:8265"
POLL_SECONDS = 1.0
# After `jobs stop`, a driver needs more than Ray's three seconds to end its MLflow runs.
JOB_VARIABLES = {"RAY_JOB_STOP_WAIT_TIME_S": "60", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class JobInfo:
    id: str
    state: str
    """pending, running, succeeded, failed or stopped."""
    command: str
    started: datetime | None
    exit_status: int | None
    """0 only if the job succeeded; None until it ends."""
    message: str | None
    """Ray's account of the state."""


def start_job(
    arguments: Sequence[str], code: list[Path], variables: dict[str, str], address: str | None
) -> str:
    """Run zslray from `code`, which comes before what is installed, and return the job's id."""
    for talker in ("ray._private.runtime_env.packaging", "ray.dashboard.modules.dashboard_sdk"):
        logging.getLogger(talker).setLevel(logging.WARNING)
    # Otherwise Ray leaves out whatever a .gitignore among the job's files names.
    with _connect(address) as client, environment({"RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1"}):
        return client.submit_job(
            entrypoint=shlex.join(["python", "-P", "-m", "zslray", *arguments]),
            runtime_env={
                "py_modules": list(map(str, code)),
                "worker_process_setup_hook": f"{job_files.__name__}.enter",
                "env_vars": JOB_VARIABLES | variables,
            },
        )


def list_jobs(*, address: str | None = None) -> list[JobInfo]:
    """A cluster's jobs, oldest first."""
    with _connect(address) as client:
        jobs = [job for job in client.list_jobs() if job.submission_id]
    return [_info(job) for job in sorted(jobs, key=lambda job: job.start_time or 0)]


def job_logs(
    job: str,
    *,
    address: str | None = None,
    follow: bool = False,
    on_log: Callable[[str], object] | None = None,
) -> str:
    """A job's output so far or, with `follow`, at its end. `on_log` gets each piece as it comes."""

    def outputs() -> Iterator[str]:
        """A generator, so that an error in `on_log` is not taken for the cluster's."""
        with _connect(address, job) as client:
            while follow and not client.get_job_status(job).is_terminal():
                yield client.get_job_logs(job) if on_log else ""
                time.sleep(POLL_SECONDS)
            yield client.get_job_logs(job)

    shown = ""
    for output in outputs():
        shown += (new := output[len(shown) :])
        if on_log and new:
            on_log(new)
    return shown


def stop_job(job: str, *, address: str | None = None) -> bool:
    """Ask a job to end, and return whether it was still running. Its runs can be resumed."""
    with _connect(address, job) as client:
        return client.stop_job(job)


@contextmanager
def _connect(address: str | None, job: str | None = None) -> Iterator[JobSubmissionClient]:
    """A client of a cluster that has this `job`. Ray finds the token itself."""
    urls = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    address = address or next((url for url in urls if url.startswith("http")), DEFAULT_ADDRESS)
    shown = without_credentials(address)
    if not address.startswith(("http://", "https://")):
        raise InputError(
            f"--address is the dashboard's URL, such as {DEFAULT_ADDRESS}, not {shown!r}."
        )
    # The client prefers this variable, and RAY_ADDRESS, to its argument.
    with _talking(shown, InputError), environment({"RAY_API_SERVER_ADDRESS": address}):
        # The client would ask for a token before it finds that nothing listens.
        requests.head(address, timeout=60)
        client = JobSubmissionClient(address)
        known = [each.submission_id for each in client.list_jobs() if each.submission_id]
    if job is not None and job not in known:
        raise unknown("job", job, known)
    with _talking(shown, TrainingError):
        yield client


@contextmanager
def _talking(address: str, error_type: type[Exception]) -> Iterator[None]:
    try:
        yield
    except AuthenticationError:
        raise error_type(
            f"Put the token of the cluster at {address} in RAY_AUTH_TOKEN or in "
            "~/.ray/auth_token. If it has none, set RAY_AUTH_MODE=disabled."
        ) from None
    except OSError:
        raise error_type(
            f"No Ray dashboard answers at {address}.\n"
            "To start a cluster on this machine: ray get-auth-token --generate > /dev/null && "
            "ray start --head\n"
            "For a remote cluster, forward its port: ray dashboard cluster.yaml"
        ) from None
    except (RuntimeError, ValueError) as error:
        reason = without_credentials(str(error))
        raise error_type(f"The cluster at {address} refused: {reason}") from None


def _info(job: JobDetails) -> JobInfo:
    state = job.status.value.lower()
    status = 0 if state == "succeeded" else max(1, job.driver_exit_code or 1)
    return JobInfo(
        id=str(job.submission_id),
        state=state,
        command=re.sub("^python (-P )?-m ", "", job.entrypoint),
        started=datetime.fromtimestamp(job.start_time / 1000, UTC) if job.start_time else None,
        exit_status=status if job.status.is_terminal() else None,
        message=job.message,
    )
