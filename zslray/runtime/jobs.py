"""Ray's Jobs API."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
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


class Jobs:
    """The jobs of the cluster whose dashboard is at an address. Ray finds the token itself."""

    def __init__(self, address: str) -> None:
        self.address = without_credentials(address)
        if not address.startswith(("http://", "https://")):
            raise InputError(
                f"--address is the dashboard's URL, such as http://127.0.0.1:8265, "
                f"not {self.address!r}."
            )
        # The client prefers this variable, and RAY_ADDRESS, to its argument.
        with self._talking(InputError), environment({"RAY_API_SERVER_ADDRESS": address}):
            # The client would ask for a token before it finds that nothing listens.
            requests.head(address, timeout=60)
            self._client = JobSubmissionClient(address)
            self._client.list_jobs()

    def submit(self, arguments: Sequence[str], code: list[Path], variables: dict[str, str]) -> str:
        """Run zslray from `code`, which comes before what is installed."""
        for talker in ("ray._private.runtime_env.packaging", "ray.dashboard.modules.dashboard_sdk"):
            logging.getLogger(talker).setLevel(logging.WARNING)
        # Otherwise Ray leaves out whatever a .gitignore among the job's files names.
        with self._talking(), environment({"RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1"}):
            return self._client.submit_job(
                entrypoint=shlex.join(["python", "-P", "-m", "zslray", *arguments]),
                runtime_env={
                    "py_modules": list(map(str, code)),
                    "worker_process_setup_hook": f"{job_files.__name__}.enter",
                    "env_vars": JOB_VARIABLES | variables,
                },
            )

    def all(self) -> list[JobInfo]:
        with self._talking():
            jobs = [job for job in self._client.list_jobs() if job.submission_id]
        return [_info(job) for job in sorted(jobs, key=lambda job: job.start_time or 0)]

    def check(self, job: str) -> None:
        if job not in (known := [info.id for info in self.all()]):
            raise unknown("job", job, known)

    def info(self, job: str) -> JobInfo:
        with self._talking():
            return _info(self._client.get_job_info(job))

    def logs(self, job: str) -> str:
        with self._talking():
            return self._client.get_job_logs(job)

    def stop(self, job: str) -> bool:
        with self._talking():
            return self._client.stop_job(job)

    @contextmanager
    def _talking(self, error_type: type[Exception] = TrainingError) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise error_type(
                f"Put the token of the cluster at {self.address} in RAY_AUTH_TOKEN or in "
                "~/.ray/auth_token. If it has none, set RAY_AUTH_MODE=disabled."
            ) from None
        except OSError:
            raise error_type(
                f"No Ray dashboard answers at {self.address}.\n"
                "To start a cluster on this machine: ray get-auth-token --generate > /dev/null && "
                "ray start --head\n"
                "For a remote cluster, forward its port: ray dashboard cluster.yaml"
            ) from None
        except (RuntimeError, ValueError) as error:
            reason = without_credentials(str(error))
            raise error_type(f"The cluster at {self.address} refused: {reason}") from None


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
