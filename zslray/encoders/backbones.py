"""What each family of image models takes, and which of its outputs stands for the whole image."""

from typing import Any

import numpy as np
from PIL import Image

from zslray.encoders.pixels import Preprocessor
from zslray.errors import InputError

POOLING = {
    # These models' classifiers read the class token. Their poolers are untrained, or absent.
    **dict.fromkeys(("deit", "vit", "vit_mae", "vit_msn"), "class token"),
    **dict.fromkeys(("ijepa", "poolformer"), "mean"),
    **dict.fromkeys(("beit", "dinov2", "dinov2_with_registers"), "pooler"),
    **dict.fromkeys(("bit", "convnext", "convnextv2", "regnet", "resnet"), "pooler"),
    **dict.fromkeys(("mobilenet_v1", "mobilenet_v2", "mobilevit", "mobilevitv2"), "pooler"),
    **dict.fromkeys(("focalnet", "swin", "swinv2"), "pooler"),
    **dict.fromkeys(("clip_vision_model", "siglip", "siglip_vision_model"), "pooler"),
    "clip": "projection",
}
"""By the `model_type` in a model's configuration. Each is tested against the library's output."""

INSTEAD = {
    "timm_wrapper": "is a timm model. Use its port to transformers, such as microsoft/resnet-50",
    **dict.fromkeys(
        ("siglip2", "siglip2_vision_model"),
        "is a NaFlex model, whose grid of regions changes with each image. Use one of a fixed "
        "size, such as google/siglip2-base-patch16-224",
    ),
}


def check_family(name: str, config: dict[str, Any]) -> str:
    """The pooling of the model with this configuration."""
    family = "timm_wrapper" if "pretrained_cfg" in config else config.get("model_type")
    if family in INSTEAD:
        raise InputError(f"{name!r} {INSTEAD[family]}.")
    if family not in POOLING:
        raise InputError(
            f"{name!r} is a {family!r} model, and not an image model whose features zslray knows "
            f"how to take. Those are: {', '.join(sorted(POOLING))}."
        )
    return POOLING[family]


def describe_input(name: str, processor: Any) -> dict[str, Any]:
    """What the model's own processor does, as data, so that a stored model never changes."""
    settings = processor.to_dict()
    size, crop = (dict(settings.get(key) or {}) for key in ("size", "crop_size"))
    resize = side = size.get("shortest_edge") or size.get("height") or 0
    squash = not size.get("shortest_edge")
    if settings.get("do_center_crop"):
        side = crop.get("height", side)
    if (share := settings.get("crop_pct")) and type(processor).__name__.startswith("ConvNext"):
        resize, squash = (int(resize / share), False) if resize < 384 else (resize, True)
    elif share:
        resize = int(resize / share)

    mean, std = np.zeros(3), np.ones(3)
    if settings.get("do_normalize"):
        mean, std = mean + settings["image_mean"], std * settings["image_std"]
    white = 255 * settings["rescale_factor"] if settings.get("do_rescale") else 255
    shape: dict[str, Any] = {"size": side, "resize": resize, "squash": squash}
    shape["resample"] = int(settings.get("resample", Image.Resampling.BILINEAR))
    step = shape | {"mean": (mean / white).tolist(), "std": (std / white).tolist()}
    step["bgr"] = bool(settings.get("do_flip_channel_order"))
    if not (0 < side <= resize and _agrees(step, Preprocessor(**shape), processor)):
        raise InputError(
            f"{name!r} prepares its images in a way that zslray doesn't know "
            f"({type(processor).__name__}, with the size {size}). Choose another backbone."
        )
    return step


def _agrees(step: dict[str, Any], preprocessor: Preprocessor, processor: Any) -> bool:
    """Whether a wide and a tall image come out as from the library, but for rounding."""
    for height, width in ((5, 7), (9, 4)):
        noise = np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8)
        image = Image.fromarray(noise).resize((61 * width, 61 * height))
        theirs = np.asarray(processor(image)["pixel_values"][0]).transpose(1, 2, 0)
        theirs = theirs[..., :: -1 if step["bgr"] else 1] * step["std"] + step["mean"]
        ours = preprocessor.fit(image) / 255
        if ours.shape != theirs.shape or np.abs(ours - theirs).mean() > 0.002:
            return False
    return True
