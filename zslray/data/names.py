"""Names as people write them: `Blue_Jay`, `blue jay` and `blue+jay` are one name."""

import re
import unicodedata


def fold(name: str) -> str:
    """What is left of a name when its case and its word separators are ignored."""
    # NFKC, since macOS decomposes the accents in folder names.
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+|(?<=[^\W\d])\+(?=[^\W\d])", " ", plain).strip()
