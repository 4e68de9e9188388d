"""The image encoder: a pretrained backbone that gives pooled and region features."""

import inspect
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from math import isqrt
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import Identity, ModuleList

from zslray.data import tuned
from zslray.data.dataset import Source, unit_regions
from zslray.data.samples import ImageFile
from zslray.encoders.backbones import check_family, describe_input
from zslray.encoders.hub import (
    describe_files,
    files_of,
    load_pretrained,
    loading,
    locate,
    model_json,
)
from zslray.encoders.pixels import BATCH, Features, Preprocessor
from zslray.hardware import best_device, has_bfloat16
from zslray.storage.formats import MANIFEST

CPU_BATCH = 4
"""Images in one pass on a CPU, where larger activations cost a third more in page faults."""


def pin_backbone(source: Source) -> Source:
    """The source with its backbone's revision and preprocessing. No weights are loaded."""
    name, revision = locate(str(source.backbone), source.revision)
    if (step := source.preprocessing.get("images")) is None:
        pooling = check_family(name, model_json(name, revision, "config.json") or {})
        with loading(name) as transformers:
            processor = transformers.AutoImageProcessor.from_pretrained(**files_of(name, revision))
            step = describe_input(name, processor) | {"pooling": pooling}
    steps = source.preprocessing | {"images": step}
    if tuned.is_tuned(revision):
        steps |= tuned.tuning_step(model_json(name, revision, MANIFEST))
    return source.model_copy(
        update={"backbone": name, "revision": revision, "preprocessing": steps}
    )


def with_backbone(source: Source, backbone: str) -> Source:
    """What a source says of its classes still holds; what it says of its features doesn't."""
    kept = {
        k: v for k, v in source.preprocessing.items() if k not in ("images", "features", "tuning")
    }
    return pin_backbone(
        Source(backbone=backbone, preprocessing=kept, text_encoder=source.text_encoder)
    )


def load_backbone(source: Source) -> Any:
    """The whole model that a pinned source names."""
    pooler = source.preprocessing["images"].get("pooling") == "pooler"
    return load_pretrained(str(source.backbone), source.revision, pooler)


def save_backbone(model: Any, source: Source, directory: Path) -> None:
    """A folder that transformers loads, with the processors of the source's backbone."""
    with loading(name := str(source.backbone)) as transformers:
        model.save_pretrained(directory)
        tokenizers = [transformers.AutoTokenizer] * hasattr(model, "text_model")
        for kind in (transformers.AutoImageProcessor, *tokenizers):
            kind.from_pretrained(**files_of(name, source.revision)).save_pretrained(directory)


class ImageEncoder:
    """Built from a Source that names a backbone. Its own `source` pins all that it used."""

    def __init__(self, source: Source, model: Any = None) -> None:
        self.source = pin_backbone(source)
        name, step = str(self.source.backbone), self.source.preprocessing["images"]
        self.preprocess = Preprocessor.of(self.source)

        self._pooling = step.get("pooling")
        model = load_backbone(self.source) if model is None else model
        # CLIP and its kin hold a text model too.
        self._model = getattr(model, "vision_model", model)
        self._projection = model.visual_projection if self._pooling == "projection" else Identity()
        self.network = ModuleList([self._model, self._projection])
        accepted = inspect.signature(self._model.forward).parameters
        # Positions are interpolated only for another size, since some models would do it always.
        resized = (
            self._pooling is None or getattr(self._model.config, "image_size", None) != step["size"]
        )
        self._options = dict.fromkeys(accepted.keys() & {"interpolate_pos_encoding"}, resized)
        self._masks = self._pooling is not None and model.config.model_type == "vit_mae"
        if self._masks:
            self._model.config.mask_ratio = 0.0
        self._device, self._dtype = torch.device("cpu"), torch.float32
        self._placed: tuple[torch.device, torch.dtype] | None = None
        with loading(name):
            blank = self.encode_pixels(np.zeros((1, step["size"], step["size"], 3), np.uint8))
        self.width: int = blank.pooled.shape[1]

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        if self._placed != (device, dtype):
            self.network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._device, self._dtype = self._placed = device, dtype
        return self

    def run(self, files: Sequence[ImageFile], regions: bool) -> Features:
        """`encode` on this process's best device, in bfloat16 where that is quick."""
        device = best_device()
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        return self.to(device, dtype).encode(files, regions)

    def encode(self, files: Sequence[ImageFile], regions: bool = True) -> Features:
        """The features of one batch of images, which all of PyTorch's threads decode."""
        with ThreadPoolExecutor(torch.get_num_threads()) as decoders:
            pixels = np.stack(list(decoders.map(self.preprocess.load, files)))
        return self.encode_pixels(pixels, regions)

    @torch.inference_mode()
    def encode_pixels(self, images: NDArray[np.uint8], regions: bool = True) -> Features:
        parts = self.normalised(torch.tensor(images)).split(self.batch_size)
        pooled, grids = zip(*map(self.forward, parts), strict=True)
        unit = unit_regions(torch.cat(grids).cpu().numpy()) if regions else None
        return Features(torch.cat(pooled).cpu().numpy(), unit)

    @property
    def batch_size(self) -> int:
        return CPU_BATCH if self._device.type == "cpu" else BATCH

    def normalised(self, images: torch.Tensor) -> torch.Tensor:
        """[n, size, size, 3] bytes as the network takes them, on its device."""
        step = self.source.preprocessing["images"]
        mean, std = (torch.tensor(step[key], device=self._device) for key in ("mean", "std"))
        pixels = (images.to(self._device) / 255 - mean) / std
        # Permuting leaves the memory channels-last, where convolutions are fastest.
        return (pixels.flip(3) if step.get("bgr") else pixels).permute(0, 3, 1, 2).to(self._dtype)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Pooled features, and the regions."""
        options: dict[str, Any] = dict(self._options)
        if self._masks:
            # MAE shuffles its patches by this noise, even when it hides none.
            patches = (pixels.shape[2] // self._model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=self._device).expand(len(pixels), -1)
        output = self._model(pixel_values=pixels, **options)
        hidden = output.last_hidden_state.float()
        tokens = hidden.flatten(2).transpose(1, 2) if hidden.ndim == 4 else hidden
        # A transformer's class and register tokens come before its square of patches.
        extra = tokens.shape[1] - isqrt(tokens.shape[1]) ** 2
        if self._pooling in ("pooler", "projection"):
            pooled = self._projection(output.pooler_output.flatten(1)).float()
        else:
            pooled = tokens[:, 0] if extra else tokens.mean(1)
        return pooled, tokens[:, extra:]


def load_encoder(source: Source) -> ImageEncoder:
    """The last one is kept, since a worker asks for it with each batch."""
    pinned = source.model_dump_json(include={"backbone", "revision", "preprocessing"})
    return _kept(pinned, *describe_files(str(source.backbone)))


@lru_cache(maxsize=1)
def _kept(source: str, *files: object) -> ImageEncoder:
    return ImageEncoder(Source.model_validate_json(source))
