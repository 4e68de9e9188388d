"""zslray runs, methods and ui."""

import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Context, Option, Typer

import zslray
from zslray.cli.options import Json
from zslray.cli.output import print_json, print_table

app = Typer(help="List, show or remove runs and searches.")

Trials = Annotated[bool, Option("--trials", help="List searches' trials too.")]


@app.callback(invoke_without_command=True)
def _default(context: Context, trials: Trials = False, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_runs(trials, as_json)


@app.command("list")
def list_runs(trials: Trials = False, as_json: Json = False) -> None:
    """List runs and searches, oldest first."""
    runs = zslray.list_runs(trials=trials)
    if as_json:
        print_json({"runs": [asdict(run) | {"started": run.started.isoformat()} for run in runs]})
        return
    wanted = ("test/zsl", "test/harmonic", "val/zsl")
    metrics = [name for name in wanted if any(name in run.metrics for run in runs)]
    rows = [
        [run.name, run.kind, run.method, run.data, run.state]
        + [run.metrics.get(name) for name in metrics]
        + [f"{run.started.astimezone():%Y-%m-%d %H:%M}"]
        for run in runs
    ]
    print_table(["name", "kind", "method", "data", "state", *metrics, "started"], rows)


@app.command()
def show(
    run: Annotated[str, Argument(help="A run, a trial, a group of seeds or a search.")],
    as_json: Json = False,
) -> None:
    """Show a run's settings, what it ran on, and the command that repeats it."""
    about = asdict(zslray.show_run(run))
    if as_json:
        return print_json(about)
    command, notes, settings, metrics = map(about.pop, ("command", "notes", "settings", "metrics"))
    about |= about.pop("versions") | {"seeds": ", ".join(map(str, about["seeds"]))}
    title = ["run", about.pop("name")]
    print_table(title, [(key, str(value)) for key, value in about.items() if value is not None])
    print_table(["setting", "value"], [(k, str(v)) for k, v in settings.items()], title=" ")
    print_table(["metric", "value"], metrics.items(), title=" ")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    print(f"\nTo repeat it:\n{command}" if command else "\nNo command can repeat it.")


@app.command()
def remove(
    run: Annotated[str, Argument(help="A run, a group of seeds, a search or a sweep.")],
    as_json: Json = False,
) -> None:
    """Delete a run, a group of seeds, or a search or a sweep with its runs."""
    removed = zslray.remove_run(run)
    if as_json:
        print_json({"removed": removed})
    else:
        print(f"Removed {run}" + (f" and its {len(removed) - 1} runs." if removed[1:] else "."))


def methods(
    names: Annotated[list[str] | None, Argument(help="Only these methods.")] = None,
    as_json: Json = False,
) -> None:
    """List the methods, with their settings and recipes."""
    found = zslray.list_methods(*names or [])
    if as_json:
        print_json({"methods": [asdict(method) for method in found]})
        return
    for method in found:
        rows = []
        for name, setting in method.settings.items():
            star = " *" if setting.refit else ""
            choices = f" [{'|'.join(setting.choices)}]" if setting.choices else ""
            rows.append([name + star, str(setting.default), setting.description + choices])
        title = f"{method.name}: {method.description}"
        print_table(["setting", "default", "meaning"], rows, title=title)
        print(f"Features: {method.features}. Recipes: {', '.join(method.recipes) or 'none'}.\n")
    print("* zslray evaluate can change it without training again.")


def ui(port: Annotated[int, Option(help="The port, on 127.0.0.1.")] = 5000) -> None:
    """Serve the MLflow dashboard on this machine."""
    with zslray.ui(port=port) as address, suppress(KeyboardInterrupt):
        print(f"The dashboard is at {address} (Ctrl-C to end)", flush=True)
        threading.Event().wait()
