"""Pretrained models, from the hub, a folder or `finetune`. Needs the `images` extra."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from zslray.data import tuned
from zslray.errors import InputError, TrainingError
from zslray.storage import Workspace, user_path


@contextmanager
def loading(name: str, *libraries: str) -> Iterator[Any]:
    """The transformers module, kept quiet, with its failures to load `name` put plainly."""
    if not all(map(find_spec, ("transformers", *libraries))):
        raise InputError(
            "Pretrained models need the images extra. In zslray's folder: pip install '.[images]'"
        )
    import transformers

    logs = transformers.utils.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    try:
        with enough_memory(name):
            yield transformers
    except (InputError, TrainingError):
        raise
    except Exception as error:  # The hub, the config and the weights each have their own errors.
        raise InputError(f"The model {name!r} can't be loaded: {_explained(error)}") from None
    finally:
        logs.set_verbosity(verbosity)


@contextmanager
def enough_memory(name: str) -> Iterator[None]:
    """A lack of memory for this model is no fault of the model's name, nor of the samples."""
    import torch

    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        # PyTorch has no type of error for the CPU's memory.
        if not (on_gpu or isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)):
            raise
        remedy = "Free some, or choose a smaller model."
        if on_gpu:
            remedy += " Put fewer workers on a GPU with a larger --gpus, or none with --gpus 0."
        raise TrainingError(
            f"The model {name!r} ran out of {'GPU ' * on_gpu}memory. {remedy}"
        ) from error


def _explained(error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError

    cause = str(error).strip().partition("\n")[0]
    if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
        return "it is gated.\nAccept its terms on its page of the hub, and run: hf auth login"
    if "safetensors" in cause and isinstance(error, OSError):
        return (
            "it has no safetensors weights, and zslray never loads pickled ones.\n"
            "If you trust it, convert it, and name the new folder: in Python, with "
            "from_pretrained and save_pretrained of AutoModel and of AutoProcessor."
        )
    if isinstance(error, RuntimeError):
        return cause
    if isinstance(error, LocalEntryNotFoundError):
        cause = "a file is not on this machine, and the hub was not reached, or refused it."
    return f"{cause}\nName a model on the Hugging Face hub, or a folder, and check the connection."


def locate(name: str, revision: str | None = None) -> tuple[str, str | None]:
    """A model's name and revision, pinned: a folder's path, a tuned one's, or the hub's commit."""
    folder, workspace = user_path(name), Workspace.from_environment()
    if tuned.is_tuned(revision):
        return name, revision
    # A folder of pictures may well have the same name.
    if not (revision or (folder / "config.json").exists()) and name in tuned.BACKBONES.names(
        workspace
    ):
        return name, tuned.BACKBONES.fingerprint(tuned.BACKBONES.find(workspace, name))
    if folder.is_dir():
        return str(folder.resolve()), revision
    if (config := model_file(name, revision, "config.json")) is None:
        raise InputError(
            f"{name!r} has no config.json, so transformers can't load it. Choose another model."
        )
    # The hub's cache keeps a file in a folder named after its commit.
    return name, config.parent.name


def files_of(name: str, revision: str | None) -> dict[str, Any]:
    """What tells any `from_pretrained` where a located model is."""
    if tuned.is_tuned(revision):
        name, revision = str(tuned.find(Workspace.from_environment(), name, str(revision))), None
    return {"pretrained_model_name_or_path": name, "revision": revision, "trust_remote_code": False}


def model_file(name: str, revision: str | None, file: str) -> Path | None:
    """One of a model's files, or None if it is known to have none. Not knowing is an error."""
    if (folder := Path(files_of(name, revision)["pretrained_model_name_or_path"])).is_dir():
        return path if (path := folder / file).is_file() else None
    with loading(name):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

        try:
            return Path(hf_hub_download(name, file, revision=revision))
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError:
            # The cache remembers the hub's answer that there is no such file.
            if try_to_load_from_cache(name, file, revision=revision) is None:
                raise
            return None


def model_json(name: str, revision: str | None, file: str) -> Any:
    with loading(name):
        return json.loads(path.read_bytes()) if (path := model_file(name, revision, file)) else None


def describe_files(name: str) -> list[tuple[str, int, int]]:
    """What shows that a model in a folder has changed. The hub's have revisions for that."""
    files = sorted([*Path(name).glob("*.safetensors"), *Path(name).glob("config.json")])
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def load_pretrained(name: str, revision: str | None, pooler: bool = False) -> Any:
    """A located model's body in float32. It may lack its `pooler`, unless that is needed.

    Neither pickled weights nor a repository's own code is loaded.
    """
    with loading(name) as transformers:
        transformers.utils.logging.disable_progress_bar()
        model, report = transformers.AutoModel.from_pretrained(
            **files_of(name, revision),
            dtype="float32",
            use_safetensors=True,
            output_loading_info=True,
        )
    # transformers fills what a file lacks with random numbers.
    optional = ["num_batches_tracked", "mask_token"] + ["pooler"] * (not pooler)
    if missing := sorted(k for k in report["missing_keys"] if not any(o in k for o in optional)):
        raise InputError(f"The model {name!r} lacks {len(missing)} weights, such as {missing[0]}.")
    return model.eval().requires_grad_(False)
