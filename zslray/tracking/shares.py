"""The classes' estimated shares as MLflow metrics, whose keys allow few characters."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from zslray.experiment.record import Round

KEY_LENGTH = 200
UNTELLING = {"ACCENT", "MARK", "SIGN"}


def share_points(entry: Round) -> Iterator[tuple[str, float, int]]:
    """Each key, share and step. A method that estimates within its rounds has a step for each."""
    keys = {name: _key(name) for name in entry.prior or {}}
    uses = Counter(key.casefold() for key in keys.values())
    for name, last in entry.largest_shares().items():
        key, curve = keys[name], entry.prior_curves.get(name, [last])
        if uses[key.casefold()] > 1:
            key += f".{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        for step, share in enumerate(curve, (entry.number - 1) * len(curve) + 1):
            yield f"share/{key}", share, step


def _key(name: str) -> str:
    """The name with what MLflow refuses spelt out, so `C++` is `C_plus_plus`."""
    parts = re.split(r"([^\w .-]|(?<!\w)\.)", name)
    parts[1::2] = map(_spelt, parts[1::2])
    return "_".join(filter(None, parts))[:KEY_LENGTH]


def _spelt(character: str) -> str:
    words = unicodedata.name(character, f"{ord(character):04x}").split()
    return next((word for word in reversed(words) if word not in UNTELLING), words[0]).lower()
