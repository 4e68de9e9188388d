"""Pictures to features: from the cache, in this process or on Ray, whichever is quickest."""

import os
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data.dataset import Source
from zslray.encoders.cache import FeatureCache, Kind
from zslray.encoders.images import BATCH, Encoded, ImageEncoder, load_encoder
from zslray.encoders.pixels import ImageFile
from zslray.experiment.encoding import encode_batch
from zslray.readers.samples.images import check_images
from zslray.storage import Workspace

FOR_CLUSTER = 500
"""New pictures from which they are sent to the cluster at RAY_ADDRESS."""
FOR_RAY = 5000
"""New pictures from which it pays to start a Ray on this machine."""
BATCHES_PER_ENCODER = 16
"""Fewer would not repay the seconds that an encoder takes to start."""


def encode(
    source: Source,
    files: Sequence[ImageFile],
    *,
    regions: bool = False,
    gpus: float | None = None,
    screen: Callable[[Sequence[Any]], Collection[ImageFile] | None] = check_images,
) -> Generator[Encoded, None, None]:
    """The files' features by a pinned backbone, in order and in batches of BATCH.

    With all of them in the cache, no model is loaded.

    Args:
        gpus: Encode on Ray, with this share of a GPU for each encoder.
        screen: Called at once with the files that are not cached. Returns those to leave out.
    """
    cache = FeatureCache(Workspace.from_environment().home, source)
    kinds: tuple[Kind, ...] = ("pooled", "regions") if regions else ("pooled",)
    missing = cache.missing(files, *kinds)
    left_out = set(screen(missing) or ())
    new, kept = set(missing) - left_out, [file for file in files if file not in left_out]
    batches = [kept[start : start + BATCH] for start in range(0, len(kept), BATCH)]
    todo = [[file for file in batch if file in new] for batch in batches]

    def here(batch: Sequence[ImageFile]) -> Encoded:
        return encode_batch(load_encoder(source), batch, regions)

    def joined(batch: Sequence[ImageFile], fresh: Encoded | None) -> Encoded:
        rows = {kind: dict[ImageFile, Any]() for kind in kinds}
        old, encoded = [f for f in batch if f not in new], [f for f in batch if f in new]
        for kind in kinds:
            rows[kind] |= {old[at]: row for at, row in cache.get(old, kind).items()}
        # The cache may have dropped some since it was asked.
        lost = [file for file in old if any(file not in held for held in rows.values())]
        for which, features in ((encoded, fresh), (lost, here(lost) if lost else None)):
            for kind in kinds if which else ():
                cache.put(which, kind, getattr(features, kind))
                rows[kind] |= dict(zip(which, getattr(features, kind), strict=True))
        return Encoded(*(np.stack([rows[kind][file] for file in batch]) for kind in kinds))

    def features() -> Generator[Encoded, None, None]:
        least = 1 if gpus is not None else FOR_CLUSTER if os.environ.get("RAY_ADDRESS") else FOR_RAY
        work = list(filter(None, todo))
        fresh = (
            _on_ray(source, work, regions, gpus) if len(new) >= least else (here(b) for b in work)
        )
        with closing(fresh):
            for batch, pending in zip(batches, todo, strict=True):
                yield joined(batch, next(fresh) if pending else None)

    return features()


def _on_ray(
    source: Source, batches: Sequence[Sequence[ImageFile]], regions: bool, gpus: float | None
) -> Generator[Encoded, None, None]:
    """The pictures and the model are sent along, so the nodes need neither on disk."""
    from zslray.runtime.data_jobs import map_on_ray

    def read(batch: Sequence[ImageFile]) -> list[bytes]:
        return [file if isinstance(file, bytes) else Path(file).read_bytes() for file in batch]

    work = partial(encode_batch, ImageEncoder(source), regions=regions)
    items = [[f if isinstance(f, bytes) else Path(f).absolute() for f in b] for b in batches]
    return map_on_ray(work, items, gpus=gpus, least=BATCHES_PER_ENCODER, fetch=read, in_order=True)
