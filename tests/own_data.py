"""Small data sets of the two kinds that users bring."""

import numpy as np
import pandas as pd
from PIL import Image

from tests.tiny_backbones import tiny_backbone
from zslray.data.dataset import Dataset, Source
from zslray.data.store import save_dataset
from zslray.encoders.images import ImageEncoder
from zslray.readers.reading import Reading
from zslray.readers.samples.tables import read_table

NAMES = ["a", "b", "c", "d", "e", "f", "g", "h", "=cmd", "<b>", "late"]


def sensors(workspace):
    """Stores `sensors`, whose columns have mixed units, without the class `late`.

    Returns the tables of all classes and all samples.
    """
    random = np.random.default_rng(0)
    vectors = np.array(
        [[n >> bit & 1 for bit in range(4)] for n in [1, 2, 4, 8, 3, 6, 12, 7, 5, 10, 9]]
    )
    classes = pd.DataFrame(vectors * [1, 1, 1000, 1] + [0, 0, 5000, 0], columns=list("wxyz"))
    classes.insert(0, "class", NAMES)
    signal = vectors.repeat(20, 0) @ np.linalg.qr(random.normal(size=(6, 6)))[0][:4]
    values = (signal + random.normal(0, 0.05, signal.shape)) * np.logspace(-3, 3, 6) + 100
    samples = pd.DataFrame(values, columns=[f"sensor {n}" for n in range(6)])
    samples["label"] = np.repeat(NAMES, 20)
    known = samples[samples["label"] != "late"]
    dataset = read_table(known, classes[:-1], Reading(unseen=["=cmd", "<b>"]))
    save_dataset(workspace, "sensors", dataset)
    return classes, samples


def colours(workspace, folder):
    """Stores `colours`, from images in `folder`/images and a tiny backbone, and returns it."""
    step = {"size": 64, "mean": [0.5] * 3, "std": [0.25] * 3}
    source = Source(backbone=tiny_backbone(folder / "backbone"), preprocessing={"images": step})
    encoder = ImageEncoder(source)

    random = np.random.default_rng(0)
    vectors = np.array([[n >> bit & 1 for bit in range(3)] for n in range(1, 8)], np.float32)
    labels = np.arange(7).repeat(6)
    files = [folder / "images" / f"class{label}" / f"{n:02}.png" for n, label in enumerate(labels)]
    for file, label in zip(files, labels, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        pixels = 200 * vectors[label] + random.uniform(0, 50, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(file)
    encoded = encoder.encode(files)
    dataset = Dataset(
        class_names=tuple(f"class{n}" for n in range(7)),
        class_vectors=vectors,
        attribute_names=("red", "green", "blue"),
        unseen_classes=np.array([5, 6]),
        labels=labels,
        splits={"train": np.arange(30), "test_unseen": np.arange(30, 42)},
        pooled=encoded.pooled,
        regions=encoded.regions,
        image_paths=tuple(map(str, files)),
        source=encoder.source,
    )
    return save_dataset(workspace, "colours", dataset)
