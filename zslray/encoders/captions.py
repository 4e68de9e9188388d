"""Classes' words as vectors in the samples' own space, where a cosine says how well they fit."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from zslray.data.classes import ClassTable
from zslray.data.dataset import Floats, Source, numbered
from zslray.data.samples import SampleTable
from zslray.encoders.encode import encode
from zslray.encoders.hub import files_of, load_pretrained, loading, locate, model_json
from zslray.errors import InputError
from zslray.progress import progress

IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"
TEMPLATE = "a photo of a {}."
PADDING = {"clip": "longest", "siglip": "max_length"}
"""By `model_type`. SigLIP reads its last position, so it needs the padding that it learnt with."""
SENTENCE_SCALE = 20.0
"""What sentence encoders multiply cosines by in training."""
BATCH = 8

log = logging.getLogger(__name__)


def check_templates(templates: Sequence[str]) -> list[str]:
    for template in (listed := [templates] if isinstance(templates, str) else list(templates)):
        if "{}" not in template:
            raise InputError(
                f"The template {template!r} needs {{}} where the class goes, as in {TEMPLATE!r}."
            )
    return listed


def check_reads_text(backbone: str) -> None:
    name, revision = locate(backbone)
    if (family := (model_json(name, revision, "config.json") or {}).get("model_type")) in PADDING:
        return
    raise InputError(
        f"{name!r} is a {family!r} model, and names need one of both images and text: CLIP, or a "
        f"SigLIP of a fixed size, such as {IMAGE_TEXT_MODEL}."
    )


def embed_classes(
    described: ClassTable,
    source: Source,
    templates: Sequence[str] = (),
    dtype: torch.dtype = torch.float32,
) -> tuple[Floats, Source]:
    """[classes, d + attributes]: the mean of each class's captions at length 1, and its attributes.

    The source is that of the samples. If it has embedded no class yet, it records `templates`.
    `dtype` is that of an image-text model's products.
    """
    step = source.preprocessing.get("names", {})
    templates = step.get("templates") or list(templates) or [TEMPLATE if source.backbone else "{}"]
    captions = [
        [template.replace("{}", text) for text in texts for template in templates]
        for texts in described.texts()
    ]
    distinct = sorted({caption for own in captions for caption in own})
    if source.backbone:
        rows, scale = _text_tower(distinct, source, dtype)
    else:
        texts = SampleTable("captions", distinct, texts=distinct)
        rows, scale = encode(texts, source).warn().array(), SENTENCE_SCALE
    row_of = {caption: row for row, caption in enumerate(distinct)}
    vectors = np.stack([rows[[row_of[caption] for caption in own]].sum(0) for own in captions])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    _warn_of_twins(described.names, vectors)
    steps = source.preprocessing | {"names": {"templates": templates, "scale": scale}}
    vectors = np.hstack([vectors, described.vectors]).astype(np.float32)
    return vectors, source.model_copy(update={"preprocessing": steps})


def attribute_names(described: ClassTable, vectors: Floats) -> tuple[str, ...]:
    """Of the columns of `embed_classes`."""
    return (*numbered("text", vectors.shape[1] - len(described.attributes)), *described.attributes)


@torch.inference_mode()
def _text_tower(
    captions: Sequence[str], source: Source, dtype: torch.dtype
) -> tuple[Floats, float]:
    """Unit vectors, and what the model multiplies cosines by."""
    name, parts, cut = str(source.backbone), list[torch.Tensor](), list[str]()
    model = load_pretrained(name, source.revision, pooler=True)
    length = model.config.text_config.max_position_embeddings
    options: dict[str, Any] = {"padding": PADDING[model.config.model_type], "max_length": length}
    with loading(name) as transformers, progress("Embedding names", len(captions)) as update:
        tokenizer = transformers.AutoTokenizer.from_pretrained(**files_of(name, source.revision))
        for start in range(0, len(captions), BATCH):
            # These models learnt from lower case, and not every tokenizer sees to it.
            batch = [caption.lower() for caption in captions[start : start + BATCH]]
            cut += [caption for caption in batch if len(tokenizer(caption).input_ids) > length]
            tokens = tokenizer(batch, truncation=True, return_tensors="pt", **options)
            with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
                parts.append(model.get_text_features(**tokens).pooler_output.float())
            update(start + len(batch))
    if cut:
        log.warning(
            f"{name} reads {length} tokens, so {len(cut)} descriptions lose their ends, such as "
            f"{cut[0][:40]!r}…. Split them into several."
        )
    rows = torch.nn.functional.normalize(torch.cat(parts))
    return rows.numpy(), round(float(model.logit_scale.exp()), 4)


def _warn_of_twins(names: Sequence[str], vectors: Floats) -> None:
    first: dict[bytes, str] = {}
    for name, vector in zip(names, vectors, strict=True):
        if (other := first.setdefault(vector.round(4).tobytes(), name)) != name:
            log.warning(
                f"The model reads {name!r} and {other!r} alike, and can't tell them apart by their "
                "words. Describe them in a language that it knows, or give --examples."
            )
            return
