"""The one way from samples to features, past those that are empty or can't be read."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.samples import SKIPPED, ImageFile, SampleTable
from zslray.encoders.cache import FeatureCache, Kind
from zslray.encoders.hub import enough_memory
from zslray.encoders.pixels import BATCH, Features, image_faults
from zslray.encoders.text import CUT_SHORT, embed_samples
from zslray.errors import InputError

Batches = Generator[Features, None, None]
Runner = Callable[[Source, Sequence[Sequence[ImageFile]], bool], Batches]
"""Puts batches of pictures through a source's backbone, in order, with regions or without."""

NAMED = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Encoded:
    samples: SampleTable
    """All that were given, with every fault that was found."""
    parts: Batches
    """The features of the rows that are kept. They can be read once."""
    cut: int = 0
    """How many texts were longer than the model reads."""

    @property
    def batches(self) -> Iterator[Floats]:
        return (part.finest for part in self.parts)

    def numbered(self) -> Iterator[tuple[list[int], Floats]]:
        """Each batch, after the rows that it holds."""
        kept, done = self.samples.kept, 0
        for features in self.batches:
            yield kept[done : (done := done + len(features))], features

    def array(self) -> Floats:
        return np.concatenate(list(self.batches))

    def warn(self) -> Self:
        if self.samples.faults:
            log.warning("%s", _listing(self.samples, f"They are {SKIPPED}:"))
        if self.cut:
            log.warning(CUT_SHORT, self.cut)
        return self


def run_here(source: Source, batches: Sequence[Sequence[ImageFile]], regions: bool) -> Batches:
    # Tables and arrays are encoded without waiting for PyTorch to load.
    from zslray.encoders.images import load_encoder

    for batch in batches:
        with enough_memory(str(source.backbone)):
            features = load_encoder(source).run(batch, regions)
        yield features


def encode(
    samples: SampleTable,
    source: Source,
    *,
    regions: bool = False,
    skip_bad: bool = False,
    run: Runner = run_here,
    cached: bool = True,
    checked: bool = False,
    gpu: bool = True,
) -> Encoded:
    """Features by a source's pinned encoder. Beside texts, numbers follow the texts' vectors.

    Every picture that the cache lacks is opened now, unless the caller has `checked` them, and
    encoded only as the result is read. Texts are encoded here, on a GPU unless `gpu` is false.
    """
    if samples.pictures:
        cache = FeatureCache(source, enabled=cached)
        kinds: tuple[Kind, ...] = ("pooled", "regions") if regions else ("pooled",)
        missing = cache.missing(samples.take(samples.kept).pictures, *kinds)
        damaged = {} if checked else image_faults(missing)
        found = {row: damaged[file] for row, file in enumerate(samples.pictures) if file in damaged}
        samples = replace(samples, faults=found | samples.faults)
    if samples.faults and not skip_bad:
        raise InputError(_listing(samples, "Mend or remove them, or go on with --skip-bad:"))
    good = samples.take(samples.kept) if samples.faults else samples
    if good.pictures:
        return Encoded(samples, _pictures(good.pictures, set(missing), cache, kinds, run))
    rows, cut = good.numbers, 0
    if good.texts:
        vectors, cut = embed_samples(good.texts, source, gpu)
        rows = vectors if rows is None else np.hstack([vectors, rows])
    return Encoded(samples, (Features(each) for each in [rows] if each is not None and good), cut)


def _pictures(
    files: Sequence[ImageFile],
    new: set[ImageFile],
    cache: FeatureCache,
    kinds: Sequence[Kind],
    run: Runner,
) -> Batches:
    """Only the `new` files are run, so with all in the cache no model is loaded."""
    source, regions = cache.source, "regions" in kinds
    batches = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
    todo = [[file for file in batch if file in new] for batch in batches]
    rows: dict[Kind, dict[ImageFile, Any]]

    def keep(which: Sequence[ImageFile], features: Features) -> None:
        for kind in kinds:
            cache.put(which, kind, getattr(features, kind))
            rows[kind] |= dict(zip(which, getattr(features, kind), strict=True))

    with closing(run(source, list(filter(None, todo)), regions)) as fresh:
        for batch, pending in zip(batches, todo, strict=True):
            old = [file for file in batch if file not in new]
            rows = {kind: cache.get(old, kind) for kind in kinds}
            if pending:
                keep(pending, next(fresh))
            # The cache may have dropped some since it was asked.
            if lost := [file for file in old if any(file not in rows[kind] for kind in kinds)]:
                keep(lost, next(run_here(source, [lost], regions)))
            yield Features(*(np.stack([rows[kind][file] for file in batch]) for kind in kinds))


def _listing(samples: SampleTable, verdict: str) -> str:
    causes = [samples.faults[row] for row in sorted(samples.faults)]
    count = f"{len(causes):,} of {len(samples):,} samples"
    more = [f"… and {len(causes) - NAMED:,} more"] if causes[NAMED:] else []
    return "\n  ".join([f"{count} are empty or can't be read. {verdict}", *causes[:NAMED], *more])
