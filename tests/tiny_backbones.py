"""Untrained models a few kilobytes in size, and images for them, so tests need no download."""

import json
import string

import numpy as np
import pytest
from PIL import Image

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


def tiny_backbone(folder, kind="resnet"):
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    if kind == "resnet":
        config = transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[4, 4, 8, 16], depths=[1] * 4, layer_type="basic"
        )
    else:
        config = transformers.ViTConfig(
            patch_size=56, **_tiny_transformer() | {"num_hidden_layers": 2}
        )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "image_mean": [0.5, 0.4, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)


def tiny_text_encoder(folder):
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    config = transformers.BertConfig(vocab_size=len(tokens), **_tiny_transformer())
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)


def tiny_image_text_model(folder, family="Siglip"):
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    layers = {"hidden_size": 16, "intermediate_size": 8}
    layers |= {"num_hidden_layers": 1, "num_attention_heads": 1}
    text = {"vocab_size": len(tokens), "max_position_embeddings": 48}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = getattr(transformers, f"{family}Config")(
        text_config=layers | text, vision_config=layers | {"image_size": 16, "patch_size": 8}
    )
    model = transformers.AutoModel.from_config(config)
    model.logit_scale.data.fill_(3)
    model.save_pretrained(folder)
    transformers.BertTokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        model_input_names=["input_ids", "attention_mask"][: 1 + (family == "CLIP")],
    ).save_pretrained(folder)
    processor = {
        "image_processor_type": "SiglipImageProcessor",
        "size": {"height": 16, "width": 16},
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)


def colour_folders(folder, count, colours=COLOURS):
    """A folder of noisy images for each colour."""
    random = np.random.default_rng(0)
    for name, colour in colours.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = colour + random.integers(-30, 30, (12, 16, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number:02}.png")
    return folder


def _tiny_transformer():
    return {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
