"""Pretrained models, from the Hugging Face hub or a folder. Needs the `images` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from zslray.errors import InputError


class Pretrained(NamedTuple):
    model: Any
    name: str
    """The hub's name for it, or its folder's absolute path."""
    revision: str | None


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """The transformers module, kept quiet, with its failures to load `name` put plainly."""
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError(
            "Pretrained models need the images extra. In zslray's folder: pip install '.[images]'"
        ) from None
    logs = transformers.utils.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    try:
        yield transformers
    except InputError:
        raise
    except Exception as error:  # The hub, the config and the weights each have their own errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {name!r} can't be loaded: {cause}\n"
            "Name a model on the Hugging Face hub, or a folder, that has safetensors weights."
        ) from None
    finally:
        logs.set_verbosity(verbosity)


def load_pretrained(name: str, revision: str | None = None) -> Pretrained:
    """A model's body in float32. Neither pickled weights nor a repository's own code is loaded."""
    if (folder := Path(name).expanduser()).is_dir():
        name = str(folder.resolve())
    with loading(name) as transformers:
        transformers.utils.logging.disable_progress_bar()
        if not folder.is_dir():
            # The hub's cache keeps a file in a folder named after its commit.
            config = transformers.utils.cached_file(name, "config.json", revision=revision)
            revision = Path(config).parent.name
        model, report = transformers.AutoModel.from_pretrained(
            name,
            revision=revision,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    # transformers fills what a file lacks with random numbers.
    unused = ("pooler", "num_batches_tracked", "mask_token")
    if missing := sorted(
        key for key in report["missing_keys"] if not any(u in key for u in unused)
    ):
        raise InputError(f"The model {name!r} lacks {len(missing)} weights, such as {missing[0]}.")
    return Pretrained(model.eval().requires_grad_(False), name, revision)
