"""The evaluation protocol: which samples a method gets, and which it is scored on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from zslray.data.dataset import UNLABELLED, Dataset, Floats, Indices
from zslray.data.names import fold as fold_name
from zslray.data.splits import contents_of, hold_out, places_in_class, restandardised
from zslray.data.tuned import classes_seen
from zslray.errors import InputError
from zslray.methods.config import Config
from zslray.methods.schema import Schema
from zslray.methods.task import PoolKind, Samples, Task, distinct
from zslray.methods.transductive import MOST_CONFUSED


@dataclass(frozen=True, eq=False)
class Problem:
    """A Task, and the answers that are kept from the method."""

    task: Task
    held_out: Samples
    held_out_labels: Indices
    """Positions in `task.schema.classes`."""
    true_prior: Floats | None
    """The shares of the task's `pool_classes`, where the pool has labels."""
    train_rows: Indices
    pool_rows: Indices
    held_out_rows: Indices
    """Where the samples are in the data set, to find their images."""
    pool_places: Indices
    """Where each of the `pool_rows` is in the task's pool, which is shuffled."""


@dataclass(frozen=True)
class _Roles:
    """The classes and the rows that play each part."""

    seen: Indices
    unseen: Indices
    train: Indices
    held_seen: Indices
    held_unseen: Indices
    unlabelled: Indices
    examples: Indices


def choose_pool(dataset: Dataset, config: Config, fold: int | None) -> PoolKind:
    """The pool that a run really gets. A validation run imitates the final one."""
    if not config.uses_pool:
        return "none"
    if config.pool == "auto":
        return auto_pool(dataset)
    return config.pool if auto_pool(dataset) != "none" or fold is not None else "none"


def auto_pool(dataset: Dataset) -> PoolKind:
    """Leaving out the seen test samples would tell the method which ones are unseen."""
    own, unseen, seen = (len(dataset.splits[s]) for s in ("unlabelled", "test_unseen", "test_seen"))
    return "mixed" if own or (unseen and seen) else "unseen" if unseen else "none"


def validation_classes(dataset: Dataset, fold: int) -> Indices:
    """The seen classes that play the unseen ones. Folds overlap only when they must."""
    given, seen = dataset.validation_classes, dataset.seen_classes
    if len(seen) < 4:
        raise InputError(f"Validation needs 4 seen classes, and this data set has {len(seen)}.")
    count = len(given) or max(2, min(len(dataset.unseen_classes), len(seen) // 3))
    lap, place = divmod(fold, len(seen) // count)
    first = given if lap == 0 else given[:0]
    rest = np.random.default_rng(lap).permutation(np.setdiff1d(seen, first))
    return np.sort(np.concatenate([first, rest])[place * count :][:count])


def build_problem(
    dataset: Dataset,
    kind: str,
    config: Config,
    seed: int,
    fold: int | None = None,
    shares: Mapping[str, float] | None = None,
) -> Problem:
    """The final problem, or a validation fold's. Only examples and a table's fold are read."""
    features = _features(dataset, kind)
    roles = _final_roles(dataset) if fold is None else _validation_roles(dataset, fold)
    if config.shots:
        roles = _with_shots(roles, dataset.labels, config.shots, seed)
    source, samples = dataset.source, partial(Samples, features)
    if fold is not None and kind == "pooled" and "features" in source.preprocessing:
        # The import standardised over all seen classes, of which some now play the unseen ones.
        source, again = restandardised(source, features, roles.train)
        samples = partial(samples, prepare=again.prepare)
    classes = np.concatenate([roles.seen, roles.unseen])
    position = np.full(len(dataset.class_names), UNLABELLED)
    position[classes] = np.arange(len(classes))
    schema = Schema(
        classes=tuple(dataset.class_names[label] for label in classes),
        seen_count=len(roles.seen),
        attributes=dataset.attribute_names,
        feature_shape=features.shape[1:],
        source=source,
    )

    pool_kind = choose_pool(dataset, config, fold)
    held_out = np.sort(np.concatenate([roles.held_seen, roles.held_unseen]))
    pool = {"unseen": roles.held_unseen, "mixed": held_out, "none": held_out[:0]}[pool_kind]
    true_prior = None
    if pool_kind != "none" and len(roles.unlabelled):
        pool = roles.unlabelled
    elif pool_kind != "none":
        counts = np.bincount(position[dataset.labels[pool]], minlength=len(classes))
        true_prior = (counts if pool_kind == "mixed" else counts[schema.unseen]) / len(pool)

    pooled = len(classes if pool_kind == "mixed" else roles.unseen) * (pool_kind != "none")
    if getattr(config, "prior", None) == "bbse" and pooled > MOST_CONFUSED:
        raise InputError(
            f"prior=bbse solves a system of classes × classes, for up to {MOST_CONFUSED:,} "
            f"classes, and this pool has {pooled:,}. Choose another prior."
        )

    prior: Floats | None = None
    if config.given_prior is not None and pool_kind != "none":
        if shares is None:
            prior = true_prior
        elif fold is None:
            prior = _listed(shares, schema, pool_kind)
        else:
            # The user knows the real unseen classes' shares, and nothing of these.
            prior = np.full(len(roles.unseen), 1 / len(roles.unseen))
        if prior is None:
            raise InputError(
                "prior=oracle needs the pool's labels, and this pool has none. "
                "Give a file of shares, or let the method estimate them."
            )

    examples = roles.examples[distinct(features[roles.examples], dataset.labels[roles.examples])]
    # Files are often sorted by class, which would give the labels away.
    shuffled = np.random.default_rng(seed).permutation(np.sort(pool))
    places = np.argsort(shuffled)[np.searchsorted(np.sort(pool), pool)]
    task = Task(
        schema=schema,
        train=samples(roles.train),
        labels=position[dataset.labels[roles.train]],
        class_vectors=dataset.class_vectors[classes],
        attribute_embeddings=dataset.attribute_embeddings,
        pool=samples(shuffled),
        pool_kind=pool_kind,
        prior=prior,
        examples=samples(examples),
        example_labels=position[dataset.labels[examples]],
    )
    answers = position[dataset.labels[held_out]]
    rows = roles.train, pool, held_out
    return Problem(task, samples(held_out), answers, true_prior, *rows, places)


def leak_notes(schema: Schema, split: str) -> list[str]:
    """A warning, if the features' backbone was tuned on classes that are to be unseen."""
    seen, unseen = set(map(fold_name, classes_seen(schema.source))), schema.classes[schema.unseen]
    if not (count := sum(fold_name(name) in seen for name in unseen)):
        return []
    kind, remedy = "unseen", "Tune it on this data set's own split."
    if split == "val":
        kind, remedy = "validation", "finetune --validate leaves out those of the first fold."
    return [
        f"The backbone {schema.source.backbone} was tuned on {count} of the {len(unseen)} {kind} "
        f"classes, so their scores are too high. {remedy}"
    ]


def _features(dataset: Dataset, kind: str) -> Floats:
    features = dataset.arrays.get(kind)
    if features is None and kind == "pixels":
        raise InputError("A backbone is tuned on images. Use: zslray finetune")
    if features is None:
        raise InputError(
            f"This method needs {kind.removesuffix('s')} features, and the data set has none. "
            "Make them from its images: zslray data extract SOURCE --images DIR --name NEW"
        )
    return features


def _final_roles(dataset: Dataset) -> _Roles:
    splits = dataset.splits
    rows = (splits["train"], splits["test_seen"], splits["test_unseen"], splits["unlabelled"])
    return _Roles(dataset.seen_classes, dataset.unseen_classes, *rows, dataset.examples)


def _validation_roles(dataset: Dataset, fold: int) -> _Roles:
    """Made from the training split alone, and the same for every seed, so scores compare."""
    unseen = validation_classes(dataset, fold)
    rows = dataset.splits["train"]
    plays_unseen = np.isin(dataset.labels[rows], unseen)
    held_unseen = rows[plays_unseen]
    contents = np.arange(len(dataset.labels))
    if dataset.prepared is not None:
        contents[rows] = contents_of([map(np.asarray(dataset.prepared.rows).__getitem__, rows)])
    train, held_seen = hold_out(rows[~plays_unseen], dataset.labels, fold, contents)
    if dataset.skew is not None:
        held_unseen = dataset.skew.thin(held_unseen, dataset.labels)
        held_seen = dataset.skew.thin_seen(held_seen, dataset.labels)
    seen = np.setdiff1d(dataset.seen_classes, unseen)
    return _Roles(seen, unseen, train, held_seen, held_unseen, rows[:0], rows[:0])


def _with_shots(roles: _Roles, labels: Indices, shots: int, seed: int) -> _Roles:
    """So many held-out samples of each unseen class become examples. One is always left."""
    if not len(roles.held_unseen):
        raise InputError(
            "shots are taken from the unseen classes' test samples, and there are none. "
            "Add --validate, or give your own examples to: zslray predict --examples"
        )
    rows, places = places_in_class(roles.held_unseen, labels, seed)
    given = places < np.minimum(shots, np.bincount(labels[rows])[labels[rows]] - 1)
    examples = np.union1d(roles.examples, rows[given])
    return replace(roles, held_unseen=np.sort(rows[~given]), examples=examples)


def _listed(shares: Mapping[str, float], schema: Schema, pool_kind: PoolKind) -> Floats:
    """A file's shares. If it lists no seen class, the method estimates those."""
    listed = np.array([shares.get(name, 0.0) for name in schema.classes])
    if pool_kind == "unseen" or not shares.keys() & schema.classes[schema.seen]:
        listed = listed[schema.unseen]
    normalised: Floats = listed / listed.sum()
    return normalised
