"""From a user's samples to features, past those that are empty or can't be read."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from zslray.data.dataset import Floats, Source, chunks
from zslray.encoders.pixels import ImageFile
from zslray.errors import InputError, suggest
from zslray.methods.schema import Schema
from zslray.readers.reading import Reading
from zslray.readers.samples.examples import NONE, SKIPPED
from zslray.readers.samples.images import image_faults
from zslray.readers.samples.reader import Given, SampleTable, read_samples
from zslray.workflows.encode import encode

NAMED = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Inputs:
    samples: SampleTable
    """All that were given."""
    skipped: dict[int, str]
    """The place and the cause, by row."""
    batches: Iterable[Floats] = ()
    """The features of the rows that are kept."""

    @property
    def kept(self) -> list[int]:
        return [row for row in range(len(self.samples.names)) if row not in self.skipped]

    def numbered(self) -> Iterator[tuple[list[int], Floats]]:
        """Each batch, after the rows that it holds."""
        kept, done = self.kept, 0
        for features in self.batches:
            yield kept[done : (done := done + len(features))], features

    def warn(self) -> None:
        if self.skipped:
            log.warning("%s", self._listing(f"They are {SKIPPED}:"))

    def check(self, skip_bad: bool) -> None:
        if self.skipped and not skip_bad:
            raise InputError(self._listing("Mend or remove them, or go on with --skip-bad:"))

    def _listing(self, verdict: str) -> str:
        causes = [self.skipped[row] for row in sorted(self.skipped)]
        count = f"{len(causes):,} of {len(self.samples.names):,} samples"
        more = [f"… and {len(causes) - NAMED:,} more"] if causes[NAMED:] else []
        return "\n  ".join(
            [f"{count} are empty or can't be read. {verdict}", *causes[:NAMED], *more]
        )


def read_inputs(
    given: Given | SampleTable, schema: Schema, skip_bad: bool = False, text: Collection[str] = ()
) -> Inputs:
    """The samples as this model takes them. Whoever reports on the whole job calls `warn`."""
    source, shape = schema.source, schema.feature_shape
    samples = given
    if not isinstance(samples, SampleTable):
        samples = read_samples(samples, Reading(text=text), source, shape[-1])
    if text and not samples.texts:
        raise InputError("--text names columns of text, and this model takes none.")
    if samples.pictures and source.backbone:
        return encode_pictures(samples, source, skip_bad, regions=len(shape) > 1)
    if not samples.texts and np.shape(samples.numbers)[1:] != shape:  # type: ignore[arg-type]
        held = "pictures" if samples.numbers is None else f"the shape {samples.numbers.shape}"
        raise InputError(f"{samples.title} has {held}. Give {_takes(schema)}.")
    (inputs := Inputs(samples, samples.faults)).check(skip_bad)
    if not (kept := inputs.kept):
        return inputs
    features = (samples.take(kept) if samples.faults else samples).features(source)
    # Sized by the scores too: a model may have far more classes than features.
    parts = chunks((*features.shape[:-1], max(features.shape[-1], len(schema.classes))))
    return Inputs(samples, samples.faults, (features[rows] for rows in parts))


def encode_pictures(
    samples: SampleTable,
    source: Source,
    skip_bad: bool,
    regions: bool = False,
    gpus: float | None = None,
) -> Inputs:
    """Every picture that the cache lacks is opened before any is encoded."""
    skipped = dict(samples.faults)

    def screen(files: Sequence[ImageFile]) -> Collection[ImageFile]:
        faults = image_faults(files)
        for row, file in enumerate(samples.pictures):
            if file in faults:
                skipped.setdefault(row, faults[file])
        Inputs(samples, skipped).check(skip_bad)
        return faults.keys()

    files = [file for row, file in enumerate(samples.pictures) if row not in skipped]
    encoded = encode(source, files, regions=regions, gpus=gpus, screen=screen)
    return Inputs(samples, skipped, (batch.finest for batch in encoded))


def mention_added(classes: Sequence[str], listed: Sequence[str]) -> None:
    """A misspelt folder of examples is a new class too, and the user should hear of it."""
    for name in [name for name in classes[len(listed) :] if name != NONE][:5]:
        hint = suggest(name, listed)
        log.warning("The examples add the class %r. %s", name, hint * hint.endswith("?"))


def _takes(schema: Schema) -> str:
    kinds = ["images"] if schema.source.backbone else []
    kinds += ["a feature table"] if len(schema.feature_shape) == 1 else []
    shape = ", ".join(map(str, schema.feature_shape))
    return " or ".join([*kinds, f"a .npy array of shape (n, {shape})"])
