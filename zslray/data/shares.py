"""A file of class shares, for `prior=FILE`."""

import csv
import json
from pathlib import Path

from zslray.data.dataset import Dataset
from zslray.errors import InputError, suggest

PRIORS = ("uniform", "oracle", "counts", "cpe", "bbse", "mlls")


def read_shares(path: str, dataset: Dataset) -> dict[str, float]:
    """Shares that sum to 1, by the data set's class names."""
    if not Path(path).is_file():
        raise InputError(f"prior={path} is neither a file nor a prior. {suggest(path, PRIORS)}")
    text = Path(path).read_text()
    rows = json.loads(text).items() if path.endswith(".json") else csv.reader(text.splitlines())
    shares = {name: float(share) for name, share in rows if name in dataset.class_names}
    return {name: share / sum(shares.values()) for name, share in shares.items()}
