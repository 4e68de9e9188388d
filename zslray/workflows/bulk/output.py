"""A folder of predictions. It keeps its plan, so that the same command finishes what is left."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from zslray.calibration.calibrated import calibration_of
from zslray.data.samples import content_digest
from zslray.errors import InputError
from zslray.methods.model import Among, Model, assess
from zslray.storage import Folder, Format
from zslray.workflows.bulk import OWN
from zslray.workflows.bulk.reading import THREADS, PartReader

PREDICTIONS = Format("folder of predictions", 1, {"options": dict, "answers": list})
PLAN, SUCCESS = "plan", "_SUCCESS"
ANOTHER = "Choose another folder, or delete this one."


@dataclass(frozen=True)
class Totals:
    """What is told of a part, or of several."""

    samples: int = 0
    skipped: int = 0
    cut: int = 0
    """Texts that were longer than the model reads."""
    example: str = ""
    """The name of a skipped sample."""

    def __add__(self, other: "Totals") -> "Totals":
        sums = self.samples + other.samples, self.skipped + other.skipped, self.cut + other.cut
        return Totals(*sums, self.example or other.example)


@dataclass(frozen=True)
class Output:
    folder: Folder

    def begun(self) -> dict[str, Any]:
        """The manifest, once any part is written. Until then, any job may take the folder."""
        try:
            if self.folder.filesystem.get_file_info(self.folder.path).is_file:
                raise InputError(f"{self.folder} is a file, and not a folder.")
            if not set(self.folder.names()) - {OWN}:
                return {}
            if not PREDICTIONS.exists(self.folder / OWN):
                raise InputError(f"{self.folder} holds other files. Choose a new or empty folder.")
            return PREDICTIONS.read(self.folder / OWN)
        except OSError as error:
            raise InputError(f"{self.folder} can't be reached: {error}") from None

    def check(self, model: Model[Any], among: Among, options: Mapping[str, Any]) -> dict[str, Any]:
        """The manifest of this job. A folder that another has begun is refused."""
        about = {"classes": list(model.classes(among)), "examples": _examples(model)}
        options, answers = {**options, **about}, _answers(model)
        if not (begun := self.begun()):
            return {"options": options, "answers": answers.tolist()}
        remedy = ANOTHER
        if predictor := begun.get("predictor"):
            remedy += f" To finish it, give it as --out to: zslray predict {predictor}"
        if other := [key for key in options if options[key] != begun["options"].get(key)]:
            raise InputError(f"{self.folder} was begun with other {other[0]}. {remedy}")
        if np.shape(begun["answers"]) != answers.shape or not np.allclose(
            begun["answers"], answers, rtol=1e-3, atol=1e-2
        ):
            raise InputError(f"{self.folder} was begun with another model. {remedy}")
        return begun

    def plan(self, read: PartReader, files: pd.DataFrame, manifest: dict[str, Any]) -> pd.DataFrame:
        """The stored parts, and new ones for files that have come since."""
        own, plan = self.folder / OWN, read.parts(files[:0])
        if self.begun():
            stored = pd.read_parquet(pa.BufferReader(own.read(PLAN)))
            plan = stored.merge(files, "left", ["name", "stamp"])
            if len(changed := plan["name"][plan["path"].isna()]):
                raise InputError(
                    f"{changed.iloc[0]} has changed, or is no longer among the inputs, since "
                    f"{self.folder} was begun. {ANOTHER}"
                )
        if len(new := files[~files["name"].isin(plan["name"])]):
            added = read.parts(new)
            added["part"] += plan["part"].nunique()
            plan = pd.concat([plan, added], ignore_index=True) if len(plan) else added
            try:
                own.write(PLAN, plan.drop(columns=["input", "path"]).to_parquet(index=False))
                PREDICTIONS.write(own, manifest)
            except OSError as error:
                raise InputError(f"{self.folder} can't be written: {error}") from None
        return plan

    def written(self, parts: int) -> dict[int, Totals]:
        def read(part: int) -> Totals:
            path = (self.folder / file_of(part)).path
            try:
                sums = pq.read_schema(path, filesystem=self.folder.filesystem).metadata
            except pa.ArrowInvalid:
                raise InputError(f"{path} is damaged. Remove it, and it is made again.") from None
            return Totals(int(sums[b"samples"]), int(sums[b"skipped"]))

        there = set(self.folder.names())
        done = [part for part in range(parts) if file_of(part) in there]
        with ThreadPoolExecutor(THREADS) as pool:
            return dict(zip(done, pool.map(read, done), strict=True))

    def write(self, part: int, table: pa.Table, totals: Totals) -> None:
        """Whole and under the part's own name, so a part that is done twice still stands once."""
        if not PREDICTIONS.exists(self.folder / OWN):
            raise InputError(f"A node can't see {self.folder}. Use a URI or a shared path.")
        sums = {"samples": str(totals.samples), "skipped": str(totals.skipped)}
        pq.write_table(table.replace_schema_metadata(sums), content := pa.BufferOutputStream())
        self.folder.write(file_of(part), content.getvalue())


def file_of(part: int) -> str:
    return f"part-{part:06d}.parquet"


def _examples(model: Model[Any]) -> str | None:
    """A digest of the model's examples, whose effect is too local for `_answers` to show."""
    if not ((calibration := calibration_of(model)) and (examples := calibration.examples)):
        return None
    content = b"".join(each.numpy().tobytes() for each in (examples.labels, examples.features))
    return content_digest(content)


def _answers(model: Model[Any]) -> np.ndarray[Any, Any]:
    """A model is known by its answers to some noise, which outlast its name and its format."""
    noise = np.random.RandomState(0).random_sample((4, *model.schema.feature_shape))
    (assessed,) = assess(model, noise.astype(np.float32), "all")
    return assessed.probabilities.double().clamp(min=1e-30).log().numpy().round(4)
