"""Sentence embeddings, for samples, class descriptions and attribute names.

`SentenceTransformer.encode` is no quicker, and its vectors differ from these in their last bits,
which are in data sets' fingerprints. So only that library's pooling and dense layers are used.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from itertools import compress
from typing import Any

import numpy as np

from zslray.data.classes import ClassTable
from zslray.data.dataset import Floats, Source, numbered
from zslray.encoders.hub import (
    describe_files,
    load_pretrained,
    loading,
    locate,
    model_file,
    model_json,
)
from zslray.encoders.language import warn_of_language
from zslray.errors import InputError
from zslray.progress import progress

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS, BATCH = 512, 32
PLAIN = {"pooling": ["mean"], "dense": [], "length": MAX_TOKENS, "lower": False}
"""The steps of an encoder whose source records no others."""
E5 = r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?"
"""These need "query: " before each text, and only their model cards say so."""
CUT_SHORT = "%d texts are longer than the model reads, and are cut short."

log = logging.getLogger(__name__)


def embed_texts(texts: Sequence[str], source: Source) -> tuple[Floats, Source]:
    """[texts, e] vectors of length 1 from the source's text encoder, and the source, pinned."""
    steps = source.preprocessing
    name, revision = locate(str(source.text_encoder), steps.get("text_revision"))
    own = steps.get("text", {}) if "text_revision" in steps else _own_steps(name, revision)
    rows, longest, cut = _Encoder(name, revision, PLAIN | own).embed(texts, sorted(set(texts)))
    if cut:
        log.warning(CUT_SHORT, cut)
    pinned: dict[str, Any] = {"text_revision": revision}
    # A limit that cut nothing is left out, so that it alone changes no data set's fingerprint.
    if changed := {
        key: own[key]
        for key in own
        if own[key] != PLAIN.get(key) and (key != "length" or longest >= own[key])
    }:
        pinned["text"] = changed
    return rows, source.model_copy(update={"text_encoder": name, "preprocessing": pinned | steps})


def embed_descriptions(classes: ClassTable, source: Source) -> ClassTable:
    """The classes with the mean of each one's descriptions for its vector, at length 1."""
    counts = list(map(len, classes.descriptions))
    vectors, source = embed_texts([text for own in classes.descriptions for text in own], source)
    if max(counts) > 1:
        sums = np.zeros((len(counts), vectors.shape[1]), vectors.dtype)
        np.add.at(sums, np.repeat(np.arange(len(counts)), counts), vectors)
        vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    attributes = numbered("text", vectors.shape[1])
    return replace(classes, attributes=attributes, vectors=vectors, source=source)


def pin_text_encoder(source: Source, columns: Sequence[str], encoder: str | None) -> Source:
    """The source with the encoder of these columns of text, unless it has recorded one."""
    if "texts" in source.preprocessing:
        return source
    name, revision = locate(encoder or TEXT_ENCODER)
    step = {"columns": list(columns), "encoder": name, "revision": revision}
    steps = source.preprocessing | {"texts": step | PLAIN | _own_steps(name, revision)}
    return source.model_copy(update={"preprocessing": steps, "columns": tuple(columns)})


def embed_samples(texts: Sequence[str], source: Source, gpu: bool = True) -> tuple[Floats, int]:
    """[texts, e] vectors by the pinned encoder of samples, and how many texts it cut short."""
    # Tables of numbers are read without waiting for PyTorch to load.
    from zslray.hardware import best_device

    step, device = source.preprocessing["texts"], str(best_device()) if gpu else "cpu"
    encoder = _Encoder(step["encoder"], step["revision"], step)
    warn_of_language(texts, encoder.name, encoder.tokenizer)
    by_length = sorted(set(texts), key=lambda text: (len(text), text))
    rows, _, cut = encoder.embed(texts, by_length, device)
    return rows.astype(np.float32, copy=False), cut


def text_columns(source: Source) -> list[str]:
    """The columns of a table of samples that are read as text."""
    return list(source.preprocessing.get("texts", {}).get("columns", ()))


class _Encoder:
    """A model with its tokenizer, and the steps around them that a source records."""

    def __init__(self, name: str, revision: str | None, step: dict[str, Any]) -> None:
        self.name, self.step, self.layers = name, step, list[Any]()
        self.model, self.tokenizer = _load(name, revision, *describe_files(name))
        with_prompt = step.get("include_prompt", True)
        if step["pooling"] != ["mean"] or step["dense"] or not with_prompt:
            dense = [_folder(name, revision, path, "model.safetensors") for path in step["dense"]]
            with loading(name):
                pooling = _modules(name).Pooling(1, step["pooling"], with_prompt)
                self.layers += [pooling, *map(_modules(name).Dense.load, dense)]

    def embed(
        self, texts: Sequence[str], distinct: list[str], device: str = "cpu"
    ) -> tuple[Floats, int, int]:
        """The vectors, the most tokens in a text, and how many texts were cut.

        They are run in the order of `distinct`, so equal texts get equal vectors.
        """
        length = min(self.step["length"], self.tokenizer.model_max_length)
        vectors, longest, cut = dict[str, Floats](), 0, set[str]()
        with loading(self.name), progress("Embedding text", len(distinct)) as update:
            for module in (self.model, *self.layers):
                module.to(device)
            for start in range(0, len(distinct), BATCH):
                tokens = self._tokens(batch := distinct[start : start + BATCH], length).to(device)
                vectors |= zip(batch, self._pooled(tokens).cpu().numpy(), strict=True)
                longest = max(longest, width := tokens["attention_mask"].shape[1])
                if width == length:
                    sizes = self._tokens(batch, length + 1)["attention_mask"].sum(1)
                    cut.update(compress(batch, sizes > length))
                update(len(vectors))
        rows = np.array([vectors[text] for text in texts])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return rows, longest, sum(text in cut for text in texts)

    def _tokens(self, texts: Sequence[str], most: int, **options: bool) -> Any:
        prompted = [self.step.get("prompt", "") + text for text in texts]
        cased = [text.lower() for text in prompted] if self.step["lower"] else prompted
        options |= {"padding": True, "truncation": True}
        return self.tokenizer(cased, max_length=most, return_tensors="pt", **options)

    def _pooled(self, tokens: Any) -> Any:
        """[texts, e], at any length."""
        words, mask = self.model(**tokens).last_hidden_state, tokens["attention_mask"]
        if not self.layers:
            # At length 1 the sum is the mean, but for its last bits, which are in fingerprints.
            return (words * mask[..., None]).sum(1)
        prompt = self._tokens([""], self.step["length"], return_special_tokens_mask=True)
        special = prompt["special_tokens_mask"][0]
        features = {"token_embeddings": words, "attention_mask": mask}
        features["prompt_length"] = len(special) - special[-1:].sum(0, keepdim=True)
        for layer in self.layers:
            features = layer(features)
        return features["sentence_embedding"].detach()


@lru_cache(maxsize=1)
def _load(name: str, revision: str | None, *files: object) -> tuple[Any, Any]:
    """The last is kept until its `files` change, since a worker asks for it with each part."""
    model = load_pretrained(name, revision)
    with loading(name) as transformers:
        return model, transformers.AutoTokenizer.from_pretrained(name, revision=revision)


def _own_steps(name: str, revision: str | None) -> dict[str, Any]:
    """What a sentence-transformers model asks for. Any other model's tokens are averaged.

    That library's own loader would take a file that it can't reach for one that isn't there.
    """
    settings = model_json(name, revision, "sentence_bert_config.json") or {}
    step: dict[str, Any] = {"lower": bool(settings.get("do_lower_case")), "dense": []}
    step["length"] = settings.get("max_seq_length") or MAX_TOKENS
    modules = model_json(name, revision, "modules.json") or []
    if prompt := _prompt(name, revision) if modules else None:
        step["prompt"] = prompt
    for module in modules:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            with loading(name):
                config = _modules(name).Pooling.load_config(_folder(name, revision, module["path"]))
            modes = config.get("pooling_mode", "mean")
            step["pooling"] = [modes] if isinstance(modes, str) else list(modes)
            if prompt and not config.get("include_prompt", True):
                step["include_prompt"] = False
        elif kind == "Dense":
            step["dense"].append(module["path"])
        elif not (kind == "Transformer" or (kind == "Normalize" and module is modules[-1])):
            raise InputError(
                f"{name!r} has a {kind} module, which zslray can't run. Choose another."
            )
    return step


def _prompt(name: str, revision: str | None) -> str | None:
    """Samples and classes' words are compared as equals, so both get a query's prompt."""
    if re.fullmatch(E5, name):
        return "query: "
    config = model_json(name, revision, "config_sentence_transformers.json") or {}
    prompts: dict[str, str] = config.get("prompts") or {}
    return prompts.get(config.get("default_prompt_name") or "query")


def _modules(name: str) -> Any:
    with loading(name, "sentence_transformers"):
        return import_module("sentence_transformers.sentence_transformer.modules")


def _folder(name: str, revision: str | None, path: str, *weights: str) -> str:
    """A module's folder on this machine. Without safetensors, pickled weights would be loaded."""
    for file in (*weights, "config.json"):
        if (found := model_file(name, revision, f"{path}/{file}")) is None:
            raise InputError(f"The model {name!r} lacks {path}/{file}. Choose another.")
    assert found is not None
    return str(found.parent)
