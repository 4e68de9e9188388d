import string

import pytest

from zslray.encoders.language import warn_of_language
from zslray.encoders.text import TEXT_ENCODER

ENGLISH = "my bill is too high again"


@pytest.mark.parametrize(
    ("text", "name", "warns"),
    [
        (ENGLISH, TEXT_ENCODER, False),
        ("Xylocopa violacea", TEXT_ENCODER, False),
        ("meine Rechnung ist wieder zu hoch", TEXT_ENCODER, True),
        ("请帮我查一下订单", TEXT_ENCODER, True),
        ("meine Rechnung ist wieder zu hoch", "another", False),
        ("счёт слишком большой", "another", True),
    ],
)
def test_a_language_that_the_encoder_lacks_is_named(caplog, text, name, warns):
    letters = [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ENGLISH.split(), *letters]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = pytest.importorskip("transformers").BertTokenizer(vocab=vocabulary)
    warn_of_language([ENGLISH] * 3 + [text], name, tokenizer)
    assert ("About 25% of the texts" in caplog.text) == warns
