"""Joining the user's Ray, or starting a private one that stays on this machine."""

import gc
import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from textwrap import shorten
from typing import Any

import psutil
import ray

from zslray.errors import InputError, TrainingError
from zslray.runtime import internals

log = logging.getLogger(__name__)

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
# Where Ray keeps sockets, whose paths are limited to about 100 characters.
SHORT_FOLDER = "/tmp" if len(tempfile.gettempdir()) > 20 else None
NO_CLUSTER = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
PRIVATE = "zslray-private"
"""The label of a private Ray's node."""


@contextmanager
def ray_session(classes: Iterable[type] = (), remedy: str = "") -> Iterator[None]:
    """Use the Ray that is initialised, else the one at RAY_ADDRESS, else a private one.

    A cluster's nodes are sent the packages of `classes`, where those are the user's own. `remedy`
    is what the command can do instead, if Ray does not start.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            internals.divert_notices(stack, _notice)
            address = os.environ.get("RAY_ADDRESS") or "local"
            if address == "local":
                _start(stack, remedy or "Run the same command again.")
            else:
                _join(stack, address, classes)
        yield


def is_private() -> bool:
    return any(PRIVATE in node["Labels"] for node in ray.nodes())


def is_job() -> bool:
    """Whether this driver was started by Ray's Jobs API."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which a Ray node listens on loopback and contacts nothing else."""
    # Ray asks the clouds' metadata addresses where it runs, unless its home holds this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        NO_CLUSTER: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        # `ray start` would send one report to say that reports are off, so it gets no real URL.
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


def _start(stack: ExitStack, remedy: str) -> None:
    # Imported here, so that the commands that only talk to a cluster don't wait for PyTorch.
    from zslray.hardware import usable_cpus, usable_gpus

    scratch = stack.enter_context(tempfile.TemporaryDirectory("", "zslray-", SHORT_FOLDER, True))
    internals.stay_on_loopback(stack)
    earlier = set(psutil.Process().children())
    # Workers import what the driver can, and find its credentials and caches.
    for_workers = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
    # An address that Ray can't use keeps Ray Train from waiting 12 seconds for a dashboard.
    for_workers["RAY_API_SERVER_ADDRESS"] = "no.dashboard://here"
    # Workers started ahead would lack those variables, and so go unused.
    leaner = dict.fromkeys(["RAY_prestart_worker_first_driver", "RAY_enable_worker_prestart"], "0")
    try:
        with environment(private_environment(Path(scratch)) | leaner | {"TMPDIR": scratch}):
            _init(
                stack,
                "local",
                num_cpus=usable_cpus(),
                # Ray would also count an Apple GPU, or one beside a CPU build of PyTorch.
                num_gpus=usable_gpus(),
                labels={PRIVATE: "true"},
                include_dashboard=False,
                runtime_env={"env_vars": for_workers},
                _temp_dir=scratch,
            )
    # Ray raises plain Exceptions, as when a busy machine makes it time out.
    except Exception as error:
        raise TrainingError(f"Ray did not start. {remedy} {error}") from error
    stack.callback(_end_offspring, set(psutil.Process().children()) - earlier)
    if not ip_address(address := ray.util.get_node_ip_address()).is_loopback:
        log.warning(f"Ray listens on {address}. For loopback alone, set {NO_CLUSTER}=0.")


def _join(stack: ExitStack, address: str, classes: Iterable[type]) -> None:
    if address.startswith("ray://"):
        raise InputError("zslray does not run through Ray Client. Send it a job: zslray submit")
    packages = {each.__module__.partition(".")[0] for each in classes} - {"zslray", "__main__"}
    # A job has brought its code along already.
    shipped = [] if is_job() else [sys.modules[package] for package in packages]
    places = [getattr(module, "__path__", [module.__file__])[0] for module in shipped]
    try:
        _init(stack, address, runtime_env={"py_modules": places} if places else None)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Can't join the Ray at RAY_ADDRESS={address}: {error}") from None


def _init(stack: ExitStack, address: str, **options: Any) -> None:
    """Start Ray, but keep our SIGTERM handler: Ray's aborts the process with every run open."""
    on_kill = signal.getsignal(signal.SIGTERM)
    stack.callback(_shut_down)
    ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
    if threading.current_thread() is threading.main_thread():
        stack.callback(signal.signal, signal.SIGTERM, on_kill or signal.SIG_DFL)
        signal.signal(signal.SIGTERM, on_kill or (lambda number, _: sys.exit(128 + number)))


def _shut_down() -> None:
    # A reference that another thread collects while Ray shuts down ends the whole process.
    collecting = gc.isenabled()
    gc.disable()
    ray.shutdown()
    if collecting:
        gc.enable()


def _end_offspring(daemons: set[psutil.Process]) -> None:
    """Ray's agents and workers outlive its shutdown by seconds, unless they are ended."""
    offspring = [child for d in daemons if d.is_running() for child in d.children(recursive=True)]
    _shut_down()
    for process in offspring:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _notice(text: str) -> None:
    # The autoscaler's notices carry a prefix; `Waiting` tells what they would.
    if not text.startswith((":event_summary:", "Tip: ")):
        log.warning("Ray: %s", shorten(text.partition(". ")[0], 200, placeholder=" …"))
