"""Sentence embeddings, for class descriptions and attribute names."""

from collections.abc import Sequence

import numpy as np

from zslray.data.dataset import Floats
from zslray.data.hub import load_pretrained, loading
from zslray.progress import progress

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 512


def embed_texts(
    texts: Sequence[str], encoder: str, revision: str | None = None
) -> tuple[Floats, str, str | None]:
    """[texts, e] mean token vectors of length 1, with the encoder's name and revision."""
    model, name, revision = load_pretrained(encoder, revision)
    with loading(name) as transformers, progress("Embedding text", len(texts)) as update:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        length = min(MAX_TOKENS, tokenizer.model_max_length)
        vectors = []
        # One at a time, so that no vector depends on its neighbours' padding.
        for text in texts:
            tokens = tokenizer(text, truncation=True, max_length=length, return_tensors="pt")
            vectors.append(model(**tokens).last_hidden_state[0].mean(0).numpy())
            update(len(vectors))
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True), name, revision
