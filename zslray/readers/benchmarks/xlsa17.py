"""The benchmark of Xian, Lampert, Schiele and Akata: a features file and a splits file."""

from pathlib import Path

from zslray.data.dataset import Dataset, numbered
from zslray.errors import InputError, suggest
from zslray.readers.benchmarks import variables
from zslray.readers.classes import lists
from zslray.storage import user_path


def read_xlsa17(
    directory: str | Path,
    features: str = "res101",
    semantics: str = "att",
    attribute_names: str | Path | None = None,
) -> Dataset:
    """Read FEATURES.mat and SEMANTICS_splits.mat. Either may also be a file's whole name."""
    directory = user_path(directory)
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder. Give the one that holds the .mat files.")
    samples_file = _find(directory, "--features", features, ".mat")
    splits_file = _find(directory, "--semantics", semantics, "_splits.mat")

    optional = ["allclasses_names", "train_loc", "val_loc"]
    classes = variables.read_mat(splits_file, ["att", *variables.SPLIT_KEYS.values()], optional)
    vectors = variables.matrix(splits_file, "att", classes["att"].T)
    names = numbered("class", len(vectors))
    if "allclasses_names" in classes:
        names = tuple(map(str, classes["allclasses_names"].ravel()))
    if len(names) != len(vectors):
        raise InputError(
            f"{splits_file}: 'att' has {len(vectors)} columns for {len(names)} classes. "
            "It must be attributes × classes."
        )
    attributes = numbered("attribute", vectors.shape[1])
    if attribute_names is not None:
        file = user_path(attribute_names)
        attributes = lists.attribute_names(file if file.exists() else directory / file, vectors)

    samples = variables.read_mat(samples_file, ["features", "labels"], ["image_files"])
    labels = variables.indices(samples_file, "labels", samples["labels"], len(names), first=1)
    pooled = variables.matrix(samples_file, "features", samples.pop("features").T)
    if len(pooled) != len(labels):
        raise InputError(
            f"{samples_file}: 'features' has {len(pooled)} columns for {len(labels)} labels. "
            "It must be dimensions × samples."
        )
    roles = variables.read_splits(splits_file, classes, labels, 1, "val_loc")
    images = samples.get("image_files")
    with variables.blaming(f"{samples_file} with {splits_file.name}"):
        dataset = Dataset(
            class_names=names,
            class_vectors=vectors,
            attribute_names=attributes,
            labels=labels,
            pooled=pooled,
            image_paths=None if images is None else tuple(map(str, images.ravel())),
            origin={
                "reader": "xlsa17",
                "features": samples_file.name,
                "semantics": splits_file.name,
            },
            **roles,
        )
        dataset.check_finite()
    return dataset


def _find(directory: Path, option: str, name: str, ending: str) -> Path:
    for file in (directory / f"{name}{end}" for end in (ending, ".mat", "")):
        if file.is_file():
            return file
    files = [file.name for file in directory.glob("*.mat")]
    fitting = [file for file in files if ("_splits" in file) == ("_splits" in ending)]
    choices = suggest(name, [file.removesuffix(ending) for file in fitting])
    remedy = f"Name another with {option}. {choices}" if fitting else "Is it the right folder?"
    raise InputError(f"{directory} has no {name.removesuffix('.mat')}{ending}. {remedy}")
