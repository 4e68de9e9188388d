"""The reasons behind a model's predictions, as a table and as pictures."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from zslray.data.dataset import Floats, chunks
from zslray.data.samples import SampleTable
from zslray.encoders.encode import Encoded
from zslray.encoders.pixels import Preprocessor
from zslray.errors import InputError
from zslray.methods.composition.attention import AttentionModel, Explanation
from zslray.methods.model import Among, Model
from zslray.methods.registry import METHODS, find_method
from zslray.reports.tables import write_table

log = logging.getLogger(__name__)

LISTED = 5
PICTURES = 20


class Explainer:
    """Takes predictions a batch at a time, and writes into one folder."""

    def __init__(self, model: Model[Any], folder: Path) -> None:
        if not isinstance(model, AttentionModel):
            able = (n for n in METHODS if issubclass(find_method(n).model_type, AttentionModel))
            raise InputError(f"Only a {' or '.join(able)} model can explain its predictions.")
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Explanations go into a folder, and {folder} is a file.")
        self.model, self.folder = model, folder
        self.tables: list[pd.DataFrame] = []
        self.count = 0

    def passing(self, inputs: Encoded, among: Among) -> Iterator[Floats]:
        """The inputs' batches, each explained on its way. The table is written after the last."""
        for rows, features in inputs.numbered():
            yield features
            for part in chunks((*features.shape[:2], len(self.model.schema.attributes))):
                self._explain(inputs.samples.take(rows[part]), features[part], among)
        if self.count:
            write_table(pd.concat(self.tables), self.folder / "explanations.csv")
            said = "%s holds explanations.csv, and pictures of the first %d."
            log.info(said, self.folder, min(self.count, PICTURES))

    def _explain(self, samples: SampleTable, features: Floats, among: Among) -> None:
        """A rejected sample is explained as the class that it came closest to."""
        # Imported here: matplotlib takes a second, and few predictions need it.
        from zslray.reports.attention import explanation_chart
        from zslray.reports.canvas import save

        schema, vectors = self.model.schema, self.model.class_vectors
        attributes, best = schema.attributes, self.model.predict(features, among)
        explanation, files = self.model.explain(features, best), samples.pictures
        more = vectors[pd.Index(schema.classes).get_indexer(best)] > vectors.mean(0)
        self.tables.append(_reasons(samples.names, best, attributes, more, explanation))
        for row in range(min(len(samples), PICTURES - self.count)):
            image = Preprocessor.of(schema.source).load(files[row]) if files else None
            parts = explanation.contributions[row], explanation.attention[row]
            name = Path(samples.names[row]).name
            traits = [a if m else f"not {a}" for a, m in zip(attributes, more[row], strict=True)]
            figure = explanation_chart(name, best[row], traits, *parts, image)
            stem = re.sub(r"\W+", "_", Path(name).stem)[:60]
            save(figure, self.folder / f"{self.count + row + 1:02}-{stem}.png")
        self.count += len(samples)


def _reasons(
    samples: Sequence[str],
    classes: Sequence[str],
    names: Sequence[str],
    more: NDArray[np.bool_],
    explanation: Explanation,
) -> pd.DataFrame:
    """For each sample, the attributes most for its class and then those most against it."""
    contributions, attention = explanation
    order = np.argsort(-contributions, axis=1, kind="stable")
    ordered = np.take_along_axis(contributions, order, axis=1)
    place = np.arange(len(names))
    listed = np.where(ordered > 0, place < LISTED, (ordered < 0) & (place[::-1] < LISTED))
    rows, attributes = listed.nonzero()[0], order[listed]
    regions = attention.shape[2]
    side = math.isqrt(regions) if math.isqrt(regions) ** 2 == regions else regions
    region_row, region_column = np.divmod(attention[rows, attributes].argmax(1), side)
    return pd.DataFrame(
        {
            "sample": pd.Index(samples)[rows],
            "class": pd.Index(classes)[rows],
            "attribute": pd.Index(names)[attributes],
            "class_has": np.where(more[rows, attributes], "more", "less"),
            "contribution": ordered[listed],
            "region_row": region_row + 1,
            "region_column": region_column + 1,
        }
    )
