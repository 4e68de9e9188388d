"""The image encoder: a pretrained backbone that gives pooled and region features."""

import inspect
from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from zslray.data.dataset import Floats, Source, unit_regions
from zslray.data.hub import load_pretrained, loading
from zslray.data.images import SIZE, ImageFile, Preprocessor
from zslray.errors import InputError

BATCH = 32
CPU_BATCH = 4
"""Images in one pass on a CPU, where larger activations cost a third more in page faults."""


class Encoded(NamedTuple):
    pooled: Floats
    """[n, d] float32: the class token, or else the mean of the regions before they are scaled."""
    regions: Floats
    """[n, r, d] float16, each of length 1: a square grid, row by row."""


class ImageEncoder:
    """Built from a Source that names a backbone. Its own `source` pins all that it used."""

    def __init__(self, source: Source) -> None:
        model, name, revision = load_pretrained(str(source.backbone), source.revision)
        # CLIP and its kin hold a text model too.
        self._model = getattr(model, "vision_model", model)
        accepted = inspect.signature(self._model.forward).parameters
        if "pixel_values" not in accepted:
            raise InputError(f"{name!r} is not an image model. Try microsoft/resnet-50.")
        self._options = dict.fromkeys(accepted.keys() & {"interpolate_pos_encoding"}, True)
        self._device, self._dtype = torch.device("cpu"), torch.float32

        with loading(name) as transformers:
            if (step := source.preprocessing.get("images")) is None:
                processor = transformers.AutoImageProcessor.from_pretrained(
                    name, revision=revision, trust_remote_code=False
                )
                mean, std = list(processor.image_mean), list(processor.image_std)
                step = {"size": SIZE, "mean": mean, "std": std}
            pinned = {"images": step}
            self.source = source.model_copy(
                update={
                    "backbone": name,
                    "revision": revision,
                    "preprocessing": source.preprocessing | pinned,
                }
            )
            self.preprocess = Preprocessor(step["size"])
            blank = self.encode_pixels(np.zeros((1, step["size"], step["size"], 3), np.uint8))
        self.region_shape: tuple[int, ...] = blank.regions.shape[1:]

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        self._model.to(device, dtype, memory_format=torch.channels_last)
        self._device, self._dtype = device, dtype
        return self

    def encode(self, files: Sequence[ImageFile]) -> Encoded:
        """The features of one batch of images."""
        return self.encode_pixels(self.preprocess(files))

    @torch.inference_mode()
    def encode_pixels(self, images: NDArray[np.uint8]) -> Encoded:
        """The features of a batch that `preprocess` made, in any process."""
        step = self.source.preprocessing["images"]
        mean, std = (torch.tensor(step[key], device=self._device) for key in ("mean", "std"))
        pixels = (torch.tensor(images, device=self._device) / 255 - mean) / std
        # Permuting leaves the memory channels-last, where convolutions are fastest.
        pixels = pixels.permute(0, 3, 1, 2).to(self._dtype)
        parts = pixels.split(CPU_BATCH if self._device.type == "cpu" else BATCH)
        outputs = (self._model(pixel_values=part, **self._options) for part in parts)
        hidden = torch.cat([output.last_hidden_state for output in outputs]).float()
        tokens = hidden.flatten(2).transpose(1, 2) if hidden.ndim == 4 else hidden
        # A transformer's class and register tokens come before its square of patches.
        extra = tokens.shape[1] - isqrt(tokens.shape[1]) ** 2
        pooled = tokens[:, 0] if extra else tokens.mean(1)
        return Encoded(pooled.cpu().numpy(), unit_regions(tokens[:, extra:].cpu().numpy()))
