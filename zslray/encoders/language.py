"""Noticing texts in a language that their encoder doesn't know."""

import logging
import re
from collections.abc import Sequence
from typing import Any

ENGLISH = re.compile(r"sentence-transformers/(all|multi-qa)-(MiniLM|mpnet)-.*")
"""Their vocabulary holds nearly every common English word whole."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOOKED_AT, LETTERS, LEAST_SHARE = 200, 500, 0.1

log = logging.getLogger(__name__)


def warn_of_language(texts: Sequence[str], name: str, tokenizer: Any) -> None:
    """Such texts still get vectors, and so classes, but those mean nothing."""
    some = [text[:LETTERS] for text in texts[:: 1 + len(texts) // LOOKED_AT]]
    strange = [text for text in some if _is_strange(text, name, tokenizer)]
    if len(strange) >= LEAST_SHARE * len(some) > 0:
        log.warning(
            f"About {len(strange) / len(some):.0%} of the texts, such as {strange[0][:40]!r}, seem "
            f"to be in a language that {name} doesn't know, so their classes will be poor. "
            f"Choose a multilingual encoder, such as {MULTILINGUAL}."
        )


def _is_strange(text: str, name: str, tokenizer: Any) -> bool:
    if not (words := re.findall(r"[^\W\d_]{2,}", text)):
        return False
    pieces = list(map(tokenizer.tokenize, words))
    if not ENGLISH.fullmatch(name):
        return 2 * sum(tokenizer.unk_token in each for each in pieces) > len(words)
    whole = [each for each in pieces if len(each) == 1 and each != [tokenizer.unk_token]]
    # A few words in Latin letters may well be rare English ones, or names.
    is_enough = len(words) >= 5 or not re.search("[a-zA-Z]", "".join(words))
    return is_enough and 2 * len(whole) <= len(words)
