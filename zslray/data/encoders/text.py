"""Sentence embeddings, for samples, class descriptions and attribute names."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.encoders.hub import (
    Pretrained,
    describe_files,
    load_pretrained,
    loading,
    locate,
    model_file,
    model_json,
)
from zslray.errors import InputError
from zslray.progress import progress

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS, BATCH = 512, 32
PLAIN = {"pooling": ["mean"], "dense": [], "length": MAX_TOKENS, "lower": False}
"""What is done where a source records nothing else."""
POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def embed_texts(texts: Sequence[str], source: Source) -> tuple[Floats, Source]:
    """[texts, e] vectors of length 1 from the source's text encoder, and the source, pinned."""
    steps = source.preprocessing
    name, revision = locate(str(source.text_encoder), steps.get("text_revision"))
    own = steps.get("text", {}) if "text_revision" in steps else _own_steps(name, revision)
    rows, longest = _embed(texts, sorted(set(texts)), name, revision, PLAIN | own)
    pinned: dict[str, Any] = {"text_revision": revision}
    # A limit that cut nothing is left out, so that it alone changes no data set's fingerprint.
    if changed := {
        key: own[key]
        for key in own
        if own[key] != PLAIN[key] and (key != "length" or longest >= own[key])
    }:
        pinned["text"] = changed
    return rows, source.model_copy(update={"text_encoder": name, "preprocessing": pinned | steps})


def embed_samples(
    texts: Sequence[str], source: Source, columns: Sequence[str] = (), encoder: str | None = None
) -> tuple[Floats, Source]:
    """The same for samples. A source that has encoded none yet records `columns` and `encoder`."""
    if (step := source.preprocessing.get("texts")) is None:
        name, revision = locate(encoder or TEXT_ENCODER)
        step = {"columns": list(columns), "encoder": name, "revision": revision}
        step |= PLAIN | _own_steps(name, revision)
        steps = source.preprocessing | {"texts": step}
        source = source.model_copy(update={"preprocessing": steps, "columns": tuple(columns)})
    by_length = sorted(set(texts), key=lambda text: (len(text), text))
    rows, _ = _embed(texts, by_length, step["encoder"], step["revision"], step)
    return rows.astype(np.float32, copy=False), source


def text_columns(source: Source) -> list[str]:
    """The columns of a table of samples that are read as text."""
    return list(source.preprocessing.get("texts", {}).get("columns", ()))


@lru_cache(maxsize=1)
def _load(name: str, revision: str | None, *files: object) -> tuple[Pretrained, Any]:
    """Kept, since a served model encodes with each request."""
    encoder = load_pretrained(name, revision)
    with loading(name) as transformers:
        return encoder, transformers.AutoTokenizer.from_pretrained(name, revision=revision)


def _embed(
    texts: Sequence[str], distinct: list[str], name: str, revision: str | None, step: dict[str, Any]
) -> tuple[Floats, int]:
    """Equal texts get equal vectors, whatever their batches. Also returns the most tokens."""
    encoder, tokenizer = _load(name, revision, *describe_files(name))
    options = {"truncation": True, "max_length": min(step["length"], tokenizer.model_max_length)}
    vectors: dict[str, Floats] = {}
    longest = 0
    with loading(name), progress("Embedding text", len(distinct)) as update:
        for start in range(0, len(distinct), BATCH):
            batch = distinct[start : start + BATCH]
            cased = [text.lower() for text in batch] if step["lower"] else batch
            tokens = tokenizer(cased, padding=True, return_tensors="pt", **options)
            words, mask = encoder.model(**tokens).last_hidden_state, tokens["attention_mask"]
            vectors |= dict(zip(batch, _pool(words, mask, step), strict=True))
            longest = max(longest, mask.shape[1])
            update(len(vectors))
        rows = np.array([vectors[text] for text in texts])
        for folder in step["dense"]:
            rows = _dense(encoder, folder, rows)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), longest


def _own_steps(name: str, revision: str | None) -> dict[str, Any]:
    """What a sentence-transformers model asks for. Any other model's tokens are averaged."""
    settings = model_json(name, revision, "sentence_bert_config.json") or {}
    step: dict[str, Any] = {"lower": bool(settings.get("do_lower_case")), "dense": []}
    step["length"] = settings.get("max_seq_length") or MAX_TOKENS
    modules = model_json(name, revision, "modules.json") or []
    for module in modules:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = model_json(name, revision, f"{module['path']}/config.json") or {}
            modes = config.get("pooling_mode") or [m for m in POOLINGS if config.get(POOLINGS[m])]
            step["pooling"] = modes = [modes] if isinstance(modes, str) else modes
            if not modes or set(modes) - POOLINGS.keys():
                raise InputError(f"{name!r} asks for a pooling that zslray doesn't know: {modes}.")
        elif kind == "Dense":
            step["dense"].append(module["path"])
        elif not (kind == "Transformer" or (kind == "Normalize" and module is modules[-1])):
            raise InputError(
                f"{name!r} has a {kind} module, which zslray can't run. Choose another."
            )
    return step


def _pool(words: Any, mask: Any, step: dict[str, Any]) -> Floats:
    """[texts, tokens, e] to [texts, e], wherever the padding is."""
    sums, counts = (words * mask[..., None]).sum(1), mask.sum(1, keepdim=True)
    places, texts = mask.cumsum(1) * mask, range(len(words))
    if step["pooling"] == ["mean"] and not step["dense"]:
        return np.asarray(sums)  # The length is about to be set to 1.
    pooled = {
        "cls": words[texts, mask.argmax(1)],
        "max": words.masked_fill(mask[..., None] == 0, -np.inf).amax(1),
        "mean": sums / counts,
        "mean_sqrt_len_tokens": sums / counts.sqrt(),
        "weightedmean": (words * places[..., None]).sum(1) / places.sum(1, keepdim=True),
        "lasttoken": words[texts, places.argmax(1)],
    }
    return np.concatenate([pooled[mode] for mode in step["pooling"]], 1)


def _dense(encoder: Pretrained, folder: str, rows: Floats) -> Floats:
    from safetensors.numpy import load_file

    _, name, revision = encoder
    config = model_json(name, revision, f"{folder}/config.json") or {}
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    file = model_file(name, revision, f"{folder}/model.safetensors")
    if file is None or activation not in ("Tanh", "Identity"):
        raise InputError(
            f"{name!r}: {folder} needs safetensors weights, and tanh or no activation."
        )
    weights = load_file(file)
    rows = rows @ weights["linear.weight"].T + weights.get("linear.bias", 0)
    return np.asarray(np.tanh(rows) if activation == "Tanh" else rows)
