"""Fine-tune a backbone on a data set's training images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap

from zslray.background import ahead
from zslray.data import BACKBONE, store, tuned
from zslray.data.dataset import Dataset, Source
from zslray.data.files import check_room
from zslray.encoders.images import ImageEncoder, with_backbone
from zslray.encoders.pixels import Preprocessor
from zslray.errors import InputError
from zslray.experiment.model_files import CARRIED
from zslray.experiment.record import RunRecord
from zslray.hardware import usable_cpus
from zslray.methods.finetuning.config import FinetuningConfig
from zslray.methods.finetuning.trainer import parted
from zslray.methods.registry import FINETUNING
from zslray.progress import progress
from zslray.readers.samples.folders import match_images
from zslray.storage import Folder, Workspace, user_path
from zslray.storage.shelf import scratch
from zslray.workflows import execute
from zslray.workflows.results import RunResult, run_result
from zslray.workflows.settings import resolve_settings, starting_from
from zslray.workflows.train import places_of, plan_runs


def finetune(
    data: str,
    *,
    images: str | Path,
    name: str,
    backbone: str | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    gpus: float | None = None,
    in_process: bool = False,
    validate: bool = False,
) -> RunResult:
    """Tune a backbone on the training images, and store it under `name`, which `backbone=` takes.

    The run has that name too, so giving it again resumes. Its model is `prototypes` on the tuned
    features. With `validate`, the validation classes are left out of training, and it is scored on
    them. The other arguments are as in `train` and `extract_features`.
    """
    workspace = Workspace.from_environment()
    execute.check_request(gpus, workers=workers)
    execute.check_owner_name(workspace, "run", name)
    if len(name) > execute.NAME_LENGTH:
        raise InputError(f"A backbone's name has up to {execute.NAME_LENGTH} characters.")
    stored = record.spec if (record := RunRecord.find(workspace, name)) else None
    workers = workers or (stored.workers if stored else 1)
    execute.check_placement(gpus, workers, in_process)
    given = resolve_settings(workspace, FINETUNING, recipe, settings, name=name)
    config = FinetuningConfig.parse(settings := starting_from(stored, FINETUNING, given))
    if config.shots:
        raise InputError("Fine-tuning reads no sample of an unseen class: drop shots.")
    dataset, packed = store.open_dataset(workspace, data), f"{name}-pixels"
    if dataset.image_paths is None:
        raise InputError(f"{data} doesn't record its images. Use: zslray data import images")
    if not (record and record.finished):
        tuned.BACKBONES.check_free(workspace, name)
    if backbone is None:
        backbone = _base_of(workspace, record) if record else BACKBONE
    source = with_backbone(dataset.source, backbone)
    parted(ImageEncoder(source), config)
    request = {"data": packed, "workers": workers, "fold": 0 if validate else None}
    with scratch(workspace) as directory:
        pixels = _decoded(dataset, data, user_path(images), source, directory)
        places = places_of(workspace, name, seed, 1)
        specs = plan_runs(workspace, FINETUNING, pixels, None, settings, places, **request)
        store.save_dataset(workspace, packed, pixels)
    uploads = execute.run_all(workspace, specs, gpus=gpus, in_process=in_process)
    _publish(workspace, name, uploads[0].record.model_folder / CARRIED)
    store.remove_dataset(workspace, packed)
    return run_result(uploads, name)


def _base_of(workspace: Workspace, record: RunRecord) -> str:
    """The backbone that a run started from. Its pixels are stored only until it has finished."""
    if record.spec.method != FINETUNING:
        raise InputError(f"{record.spec.name!r} names another kind of run. Choose another name.")
    if record.finished:
        return str(tuned.BACKBONE.read(record.model_folder / CARRIED)["base"])
    return str(store.open_dataset(workspace, record.spec.data).source.backbone)


def _decoded(dataset: Dataset, data: str, images: Path, source: Source, directory: Path) -> Dataset:
    """The training split alone, as pixels. Workers get it as they get any data set."""
    rows, recorded = dataset.splits["train"], dataset.image_paths or ()
    paths = match_images([recorded[row] for row in rows], images)
    return Dataset(
        class_names=dataset.class_names,
        class_vectors=dataset.class_vectors,
        attribute_names=dataset.attribute_names,
        unseen_classes=dataset.unseen_classes,
        validation_classes=dataset.validation_classes,
        labels=dataset.labels[rows],
        splits={"train": np.arange(len(rows))},
        pixels=_pixels(paths, Preprocessor.of(source), directory),
        source=source,
        origin={"data": data},
    )


def _pixels(paths: Sequence[Path], preprocess: Preprocessor, directory: Path) -> Any:
    """Each image's centre, before the backbone's own crop."""
    preprocess = replace(preprocess, size=preprocess.resize or preprocess.size)
    shape = (len(paths), preprocess.size, preprocess.size, 3)
    check_room(directory, int(np.prod(shape)), "set ZSLRAY_HOME to a larger disk")
    pixels = open_memmap(directory / "pixels.npy", "w+", np.uint8, shape)
    with progress("Decoding images", len(paths)) as update:
        for row, image in enumerate(ahead(preprocess.load, paths, usable_cpus())):
            pixels[row] = image
            update(row + 1)
    pixels.flush()
    return pixels


def _publish(workspace: Workspace, name: str, carried: Folder) -> None:
    shelf = tuned.BACKBONES
    shelf.check_free(workspace, name, shelf.fingerprint(carried))
    with shelf.publishing(workspace, shelf.home(workspace, name)) as draft:
        tuned.BACKBONE.copy(carried, Folder.at(draft), "Storing the backbone")
    shelf.push(workspace, name)
