"""Argument parsing and printing."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from zslray import __version__
from zslray.cli.options import Command
from zslray.errors import InputError, TrainingError

# Each command's function, or its group's Typer, in the order that --help shows.
COMMANDS: dict[str, str] = {
    "demo": "train:demo",
    "label": "label:label",
    "review": "review:review",
    "data": "data:app",
    "finetune": "finetune:finetune",
    "backbones": "finetune:app",
    "train": "train:train",
    "tune": "tune:tune",
    "sweep": "sweep:sweep",
    "evaluate": "train:evaluate",
    "predict": "predict:predict",
    "count": "predict:count",
    "compare": "sweep:compare",
    "report": "report:report",
    "reproduce": "report:reproduce",
    "submit": "jobs:submit",
    "jobs": "jobs:app",
    "runs": "runs:app",
    "methods": "runs:methods",
    "ui": "runs:ui",
    "bench": "bench:bench",
}


class _StandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Zero-shot learning on Ray, Optuna and MLflow. Start with: zslray demo"""
    if version:
        print(f"zslray {__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
    app.callback(invoke_without_command=True)(_root)
    for name, place in COMMANDS.items():
        command = resolve_name(f"zslray.cli.{place}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    _parse_alike(app)
    return app


def _parse_alike(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance
        _parse_alike(group.typer_instance)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0, with 1 if work failed, 2 for a mistake in the input, or 130 after Ctrl-C."""
    log, handler = logging.getLogger("zslray"), _StandardError()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # A plain kill, as from a scheduler, then ends runs and servers as tidily as Ctrl-C.
    on_kill = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Python's last garbage collections, through PyTorch, Ray and MLflow, would take seconds.
    atexit.register(gc.freeze)
    # Importing them makes millions of objects that live on, which each collection would visit.
    gc.set_threshold(100_000, 50, 50)
    try:
        build_app()(args=arguments, prog_name="zslray")
    # An OSError is a full disk or a storage that can't be reached, which no traceback explains.
    except (InputError, TrainingError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        signal.signal(signal.SIGTERM, on_kill)
        log.removeHandler(handler)
