"""Sentence embeddings, for class descriptions and attribute names."""

from collections.abc import Sequence

import numpy as np

from zslray.data.dataset import Floats
from zslray.data.hub import load_pretrained, loading
from zslray.progress import progress

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS, BATCH = 512, 32


def embed_texts(
    texts: Sequence[str], encoder: str, revision: str | None = None
) -> tuple[Floats, str, str | None]:
    """[texts, e] mean token vectors of length 1, with the encoder's name and revision."""
    model, name, revision = load_pretrained(encoder, revision)
    # Equal texts get equal vectors, whatever padding their batches need.
    distinct = sorted(set(texts))
    vectors: dict[str, Floats] = {}
    with loading(name) as transformers, progress("Embedding text", len(distinct)) as update:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        length = min(MAX_TOKENS, tokenizer.model_max_length)
        for start in range(0, len(distinct), BATCH):
            batch = distinct[start : start + BATCH]
            tokens = tokenizer(
                batch, padding=True, truncation=True, max_length=length, return_tensors="pt"
            )
            words = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
            vectors |= dict(zip(batch, words.sum(1).numpy(), strict=True))
            update(len(vectors))
    sums = np.array([vectors[text] for text in texts])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True), name, revision
