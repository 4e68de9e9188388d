"""`digit-sets`: three handwritten digits in a 3×3 grid, whose class is the set of digits.

The digits are Alpaydin and Kaynak's, as scikit-learn ships them. Runs refer to this data set by
its fingerprint, so the arithmetic is on whole numbers, which every machine does alike.
"""

from itertools import combinations

import numpy as np

from zslray.data.dataset import Dataset, Indices, Skew, unit_regions

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
BLANK = -1
SEEN, UNSEEN, VALIDATION = 40, 20, 10
TRAIN_SIZE, TEST_SIZE, LARGEST_UNSEEN = 100, 25, 120
CELLS, WIDTH = 9, 128
SKEW = Skew(ratio=10.0, seed=0)


def digit_cells() -> Indices:
    """[samples, 9]: the digit in each of a sample's cells, or BLANK."""
    return _layout()[2]


def digit_sets() -> Dataset:
    from sklearn.datasets import load_digits  # A second's import, needed once per home.

    sets, labels, cells = _layout()
    rows = np.arange(len(labels))
    trains = (labels < SEEN) & (rows % (TRAIN_SIZE + TEST_SIZE) < TRAIN_SIZE)

    random = np.random.default_rng(1)
    pixels, digit_of = load_digits(return_X_y=True)
    # Centred, or all digits would point nearly the same way. Blank cells hold faint noise.
    noise = random.integers(-1, 2, (500, pixels.shape[1]))
    images = np.concatenate([pixels - pixels.mean(0).round(), noise])
    content = np.concatenate([digit_of, np.full(len(noise), BLANK)])
    encoded = (images @ random.integers(-8, 9, (images.shape[1], WIDTH))).clip(min=0)

    chosen = np.empty_like(cells)
    for digit in range(BLANK, len(DIGITS)):
        # Training and test samples draw on different images.
        halves = np.array_split(random.permutation(np.flatnonzero(content == digit)), 2)
        for half, samples in zip(halves, (trains, ~trains), strict=True):
            places = (cells == digit) & samples[:, None]
            chosen[places] = random.choice(half, places.sum())
    totals = sum((encoded[cell] for cell in chosen.T[1:]), encoded[chosen[:, 0]])

    return Dataset(
        class_names=tuple("-".join(map(str, digits)) for digits in sets),
        class_vectors=np.eye(len(DIGITS), dtype=np.float32)[sets].sum(1),
        attribute_names=DIGITS,
        unseen_classes=np.arange(SEEN, SEEN + UNSEEN),
        validation_classes=np.arange(SEEN - VALIDATION, SEEN),
        labels=labels,
        splits={
            "train": rows[trains],
            "test_seen": rows[~trains & (labels < SEEN)],
            "test_unseen": SKEW.thin(rows[labels >= SEEN], labels),
        },
        pooled=(totals / (CELLS * 64)).astype(np.float32),
        regions=unit_regions(encoded)[chosen],
        origin={"reader": "digit-sets"},
        skew=SKEW,
    )


def _layout() -> tuple[Indices, Indices, Indices]:
    """Each class's three digits, each sample's class, and each sample's cells."""
    random = np.random.default_rng(0)
    sets = random.permutation(list(combinations(range(len(DIGITS)), 3)))[: SEEN + UNSEEN]
    sizes = [TRAIN_SIZE + TEST_SIZE] * SEEN + [LARGEST_UNSEEN] * UNSEEN
    labels = np.repeat(np.arange(len(sets)), sizes)
    cells = np.pad(sets[labels], ((0, 0), (0, CELLS - 3)), constant_values=BLANK)
    return sets, labels, random.permuted(cells, axis=1)
