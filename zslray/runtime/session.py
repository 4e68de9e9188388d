"""Joining the user's Ray, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import shorten
from types import ModuleType
from typing import Any

import psutil
import ray
from ray._private import ray_constants, worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from zslray.errors import InputError, TrainingError
from zslray.storage import Workspace

log = logging.getLogger(__name__)

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
# Where Ray keeps sockets, whose paths are limited to about 100 characters.
SHORT_FOLDER = "/tmp" if len(tempfile.gettempdir()) > 20 else None


@contextmanager
def ray_session(workspace: Workspace, *, modules: Sequence[ModuleType] = ()) -> Iterator[None]:
    """Use the Ray that is initialised, else the one at RAY_ADDRESS, else a private one.

    `modules` are the user's own, which a cluster's nodes may lack.
    """
    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS", "local") or "local"
    # Ray prints its notices, such as of a lost worker, on standard output, whatever it is told.
    printing, worker.print_to_stdstream = worker.print_to_stdstream, _notice
    try:
        with _private() if address == "local" else _joined(address, modules):
            yield
    finally:
        worker.print_to_stdstream = printing


def _notice(data: dict[str, Any], ignore_prefix: bool) -> None:
    first_sentence = " ".join(data["lines"]).partition(". ")[0]
    log.warning("Ray: %s", shorten(first_sentence, 200, placeholder=" …"))


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which a Ray node listens on loopback and contacts nothing else."""
    # Ray asks the clouds' metadata addresses where it runs, unless its home holds this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        # `ray start` reports even that its reports are off. This is no address.
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
        "GLOO_SOCKET_IFNAME": LOOPBACK,
        "NCCL_SOCKET_IFNAME": LOOPBACK,
        "RAY_worker_niceness": "0",
    }


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while. Much of Ray has no other settings."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _private() -> Iterator[None]:
    with tempfile.TemporaryDirectory("", "zslray-", SHORT_FOLDER, True) as scratch:
        variables = private_environment(Path(scratch))
        # Workers import what the driver can, and find its credentials and caches.
        for_workers = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
        earlier = set(psutil.Process().children(recursive=True))
        # Ray read this variable when it was imported, and it remembers a token.
        outward, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        AuthenticationTokenLoader.instance().reset_cache()
        daemons = set()
        try:
            with environment(variables):
                _start(scratch, for_workers)
            daemons = set(psutil.Process().children()) - earlier
            yield
        finally:
            _shut_down(daemons)
            ray_constants.ENABLE_RAY_CLUSTER = outward
            AuthenticationTokenLoader.instance().reset_cache()


def _start(scratch: str, for_workers: dict[str, str]) -> None:
    runtime_env = {"env_vars": for_workers}
    try:
        ray.init(
            "local", include_dashboard=False, runtime_env=runtime_env, _temp_dir=scratch, **QUIET
        )
    # Ray raises plain Exceptions, as when a busy machine makes it time out.
    except Exception as error:
        raise TrainingError(
            f"Ray did not start; --in-process trains without it. {error}"
        ) from error


def _shut_down(daemons: set[psutil.Process]) -> None:
    """Ray's agents and workers outlive its shutdown by seconds, unless they are ended."""
    running = [daemon for daemon in daemons if daemon.is_running()]
    offspring = [child for daemon in running for child in daemon.children(recursive=True)]
    ray.shutdown()
    for process in offspring:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def _joined(address: str, modules: Sequence[ModuleType]) -> Iterator[None]:
    if address.startswith("ray://"):
        raise InputError("zslray does not run through Ray Client. Send it a job: zslray submit")
    # A job has brought its code along already.
    shipped = [] if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else list(modules)
    places = [getattr(module, "__path__", [module.__file__])[0] for module in shipped]
    try:
        ray.init(address, runtime_env={"py_modules": places} if places else None, **QUIET)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Can't join the Ray at RAY_ADDRESS={address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()
