"""zslray submit and zslray jobs."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import zslray
from zslray.cli import build_app
from zslray.cli.options import Json
from zslray.cli.output import print_json, print_table
from zslray.errors import InputError, unknown

if TYPE_CHECKING:
    from zslray.runtime.jobs import JobInfo

app = typer.Typer(help="List, read and stop a cluster's jobs.", no_args_is_help=True)

Address = Annotated[
    str | None,
    Option(metavar="URL", help="The cluster's dashboard.", show_default="http://127.0.0.1:8265"),
]
Id = Annotated[str, Argument(metavar="ID", help="See zslray jobs list.")]


def submit(
    job: Annotated[Path, Argument(help="A job's YAML file.")],
    address: Address = None,
    detach: Annotated[bool, Option("--detach", help="Don't wait for the job.")] = False,
    as_json: Json = False,
) -> None:
    """Run a job on a Ray cluster, show its output, and exit with its status."""
    check_job(job)
    show = partial(print, end="", flush=True, file=sys.stderr if as_json else sys.stdout)
    info = zslray.submit(job, address=address, detach=detach, on_log=show)
    if as_json:
        print_json(_json(info))
    elif detach:
        print(info.id)
    if info.exit_status:
        reason = (info.message or "").partition(", last available logs")[0]
        print(f"The job {info.id} {info.state}. {reason}", file=sys.stderr)
        raise typer.Exit(info.exit_status)


def check_job(job: Path) -> None:
    """Parse a job's command here, so that a slip costs no trip to the cluster."""
    from zslray.workflows.jobs import read_job

    name, *words = read_job(job).command
    command: Any = typer.main.get_command(build_app())
    try:
        while hasattr(command, "commands") and words:
            if (name := words.pop(0)) not in command.commands:
                raise unknown("command", name, command.commands)
            command = command.commands[name]
        command.make_context(name, words)
    except InputError as error:
        raise InputError(f"{job}, command: {error}") from None
    except typer.TyperException as error:
        raise InputError(f"{job}, command: {error.format_message()}") from None


@app.command("list")
def list_jobs(address: Address = None, as_json: Json = False) -> None:
    """List the jobs, oldest first."""
    jobs = zslray.list_jobs(address=address)
    if as_json:
        print_json({"jobs": [_json(job) for job in jobs]})
        return
    rows = [
        [j.id, j.state, j.started and f"{j.started.astimezone():%Y-%m-%d %H:%M}", j.command]
        for j in jobs
    ]
    print_table(["id", "state", "started", "command"], rows)


@app.command()
def logs(
    job: Id,
    address: Address = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
) -> None:
    """Print a job's output so far."""
    zslray.job_logs(job, address=address, follow=follow, on_log=partial(print, end="", flush=True))


@app.command()
def stop(job: Id, address: Address = None) -> None:
    """Stop a job. Submitting it again resumes its named runs."""
    stopped = zslray.stop_job(job, address=address)
    print(f"Stopping {job}." if stopped else f"{job} had ended already.")


def _json(info: "JobInfo") -> dict[str, Any]:
    return asdict(info) | {"started": info.started and info.started.isoformat()}
