"""Freezes a release: writes a small home with every stored format, and the answers that it gives.

    python -m tests.stored.freeze tests/stored/release-X.Y.Z.zip

`answers.json` in the archive lists calls of public functions, each with the table that it gave.
"""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import zslray
from tests.tiny_backbones import colour_folders, tiny_image_text_model, tiny_text_encoder
from zslray.runtime.session import ray_session

METHODS = ["eszsl", "prototypes", "bivaegan", "f-vaegan", "tf-vaegan", "f-translator"]
METHODS += ["dazle", "composition", "joint"]
WITHOUT_POOL = {"eszsl", "f-translator", "dazle", "composition"}
ON_REGIONS = {"dazle", "composition", "joint"}
SMALL = {"hidden": 8, "latent_size": 4, "embedding_size": 4, "precision": "float32"}
SHADES = {f"shade{n}": tuple(np.random.default_rng(n).integers(30, 220, 3)) for n in range(6)}
WORDS = {"refund": "pay me back", "leak": "water drips", "power": "no light"}
MODIFIED = 1_700_000_000
"""A folder of predictions knows its inputs by their times, which an archive does not keep."""

calls = []


def record(function, *arguments, **options):
    table = getattr(zslray, function)(*arguments, **options)
    call = {"function": function, "arguments": arguments, "options": options}
    calls.append(call | {"table": table.to_dict("list")})


def record_model(run, inputs):
    for among in ("all", "unseen"):
        record("predict", run, inputs, among=among, top=2, reject=0.05)
    record("count", run, inputs)


def train(method, name, data="small", **settings):
    known = next(each for each in zslray.list_methods() if each.name == method).settings
    settings |= {key: value for key, value in SMALL.items() if key in known}
    return zslray.train(method, data, recipe="tiny", settings=settings, name=name, in_process=True)


def trained_models():
    random = np.random.default_rng(0)
    vectors, labels = random.random((10, 6)), np.arange(10).repeat(14)
    signal = vectors[labels] @ random.normal(size=(6, 8))
    regions = signal[:, None] + random.normal(0, 0.5, (len(labels), 2, 8))
    classes = {f"class{n}": vector for n, vector in enumerate(vectors)}
    names = [f"class{label}" for label in labels]
    unseen = ["class7", "class8", "class9"]
    zslray.save_data(zslray.make_dataset(regions, names, classes, unseen=unseen), name="small")
    data = zslray.load_data("small")
    np.save("inputs/pooled.npy", np.asarray(data.pooled)[::12])
    np.save("inputs/regions.npy", np.asarray(data.regions)[::12])

    for method in METHODS:
        inputs = "inputs/regions.npy" if method in ON_REGIONS else "inputs/pooled.npy"
        for pool in ["none"] if method in WITHOUT_POOL else ["unseen", "mixed"]:
            train(method, name := f"{method}-{pool}", pool=pool)
            record_model(name, inputs)
            if pool != "none":
                record("count", name)
    train("prototypes", "shots", shots=2, margin=0.5)
    record_model("shots", "inputs/pooled.npy")
    zslray.evaluate("bivaegan-mixed", settings={"margin": 0.5}, name="refit")
    record_model("refit", "inputs/pooled.npy")
    zslray.train("eszsl", "small", seeds=2, name="seeds", in_process=True)

    table = pd.DataFrame(signal * np.logspace(-2, 2, 8) + 100).add_prefix("sensor ")
    table += random.normal(0, 0.3, table.shape) * table.std().to_numpy()
    zslray.save_data(zslray.make_dataset(table, names, classes, unseen=unseen), name="table")
    table[::12].to_csv("inputs/table.csv", index=False)
    train("prototypes", "table", data="table", pool="mixed")
    record_model("table", "inputs/table.csv")


def labelled_pictures():
    pictures = colour_folders(Path("inputs/pictures"), 5, SHADES)
    attributes = pd.DataFrame(SHADES.values(), columns=list("rgb")).assign(name=list(SHADES))
    base, unseen = tiny_image_text_model(Path("base").absolute()), ["shade4", "shade5"]
    zslray.import_images(
        pictures, attributes=attributes, name="shades", unseen=unseen, backbone=base
    )
    zslray.finetune(
        "shades", images=pictures, name="tuned", backbone=base, recipe="tiny", in_process=True
    )
    zslray.remove_data("shades")
    shutil.rmtree(base)
    record_model("tuned", "inputs/pictures/shade4")

    zslray.label(pictures, list(SHADES), backbone="tuned", name="pictures", reject=0.1)
    zslray.evaluate("pictures", truth=pictures)
    record_model("pictures", "inputs/pictures/shade4")
    record("count", "pictures")
    record("count", "pictures", by=["folder"])


def labelled_texts():
    random, encoder = np.random.default_rng(0), tiny_text_encoder(Path("encoder").absolute())
    truth = list(WORDS) * 20
    ends = ["".join(random.choice(list("abcdefghijklmnop"), 4)) for _ in truth]
    texts = [f"{WORDS[name]} {end}" for name, end in zip(truth, ends, strict=True)]
    table = pd.DataFrame({"text": texts, "site": ["east", "west"] * 30})
    table.to_csv("inputs/texts.csv", index=False)
    table[:9].to_csv("inputs/few.csv", index=False)
    given = {"backbone": encoder, "text": ["text"]}

    examples = pd.DataFrame({"text": texts[:6], "label": [*truth[:5], "other"]})
    zslray.label("inputs/texts.csv", WORDS, name="examples", examples=examples, **given)
    zslray.label("inputs/texts.csv", WORDS, name="texts", **given)
    review = zslray.Review("texts")
    review.answer({"1": "leak", "2": "(none)", "3": "noise"})
    review.answer({sample: truth[int(sample) - 1] for sample in review.audit(25)["sample"]})
    review.save("reviewed")
    for run in ("examples", "texts", "reviewed"):
        record_model(run, "inputs/few.csv")
        record("count", run)
        record("count", run, by=["site"])


def groups_and_folders():
    zslray.sweep("eszsl", "small", vary={"margin": [0, 1]}, seeds=2, name="sweep", test=True)
    space = {"anchor": {"low": 0.5, "high": 8}}
    zslray.tune(space, "small", method="prototypes", trials=2, folds=2, name="search")
    record_model("search", "inputs/pooled.npy")
    Path("inputs/parts").mkdir()
    for part, rows in enumerate(np.split(np.arange(12), 2)):
        file = f"inputs/parts/{part}.csv"
        pd.read_csv("inputs/table.csv").iloc[rows].to_csv(file, index=False)
        os.utime(file, (MODIFIED, MODIFIED))
    zslray.predict("table", "inputs/parts", out="predictions/", top=2)


def freeze(archive):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ZSLRAY_HOME"] = str(home := Path(folder).resolve())
        os.chdir(home)
        Path("inputs").mkdir()
        trained_models()
        labelled_pictures()
        labelled_texts()
        with ray_session():
            groups_and_folders()
        runs = {run.name: run.metrics for run in zslray.list_runs(trials=True)}
        answers = {"home": str(home), "runs": runs, "calls": calls}
        Path("answers.json").write_text(json.dumps(answers))
        kept = ["answers", "backbones", "datasets", "runs", "studies", "sweeps"]
        kept += ["encoder", "inputs", "predictions"]
        files = [file for name in kept for file in Path(name).rglob("*") if file.is_file()]
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED) as zipped:
            for file in sorted([Path("answers.json"), *files]):
                zipped.write(file)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).absolute())
