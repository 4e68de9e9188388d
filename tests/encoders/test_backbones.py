"""Each family's features against the library's own, on tiny untrained models."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

from tests.tiny_backbones import tiny_backbone, tiny_text_encoder
from zslray import InputError
from zslray.data.dataset import Source
from zslray.encoders.backbones import POOLING
from zslray.encoders.images import ImageEncoder
from zslray.encoders.text import embed_texts

transformers = pytest.importorskip("transformers")

LAYERS = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
VIT = LAYERS | {"image_size": 32, "patch_size": 8, "initializer_range": 0.5}
STAGES = {"hidden_sizes": [8, 8], "depths": [1, 1]}
SWIN = {"image_size": 48, "embed_dim": 4, "depths": [1, 1], "num_heads": [1, 1], "window_size": 6}
BOTH = {"vision_config": VIT, "text_config": LAYERS | {"vocab_size": 9}}
SQUARE = {"size": {"height": 32, "width": 32}}
CROP = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
SHARE = {"size": {"shortest_edge": 32}, "crop_pct": 0.875}
FAMILIES = {
    "beit": (VIT, "Beit", CROP | {"size": {"height": 36, "width": 36}, "do_center_crop": True}),
    "bit": (STAGES | {"embedding_size": 8, "num_groups": 1}, "Bit", CROP),
    "clip": (BOTH | {"projection_dim": 6}, "CLIP", CROP),
    "clip_vision_model": (VIT, "CLIP", CROP),
    "convnext": (STAGES | {"num_stages": 2}, "ConvNext", SHARE),
    "convnextv2": (STAGES | {"num_stages": 2}, "ConvNext", {"size": {"shortest_edge": 384}}),
    "deit": (VIT | {"architectures": []}, "DeiT", CROP | {"size": {"height": 40, "width": 40}}),
    "dinov2": (VIT | {"image_size": 64}, "Bit", CROP),
    "dinov2_with_registers": (VIT, "Bit", CROP),
    "focalnet": ({"embed_dim": 4, "depths": [1, 1]}, "Bit", CROP),
    "ijepa": (VIT, "ViT", SQUARE),
    "mobilenet_v1": ({"depth_multiplier": 0.05, "initializer_range": 0.4}, "MobileNetV1", CROP),
    "mobilenet_v2": ({"depth_multiplier": 0.05, "initializer_range": 0.4}, "MobileNetV2", CROP),
    "mobilevit": (
        {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.25},
        "MobileViT",
        {"size": {"shortest_edge": 72}, "crop_size": {"height": 64, "width": 64}},
    ),
    "mobilevitv2": (
        {"width_multiplier": 0.125, "initializer_range": 0.2},
        "MobileViT",
        {"size": {"shortest_edge": 72}, "crop_size": {"height": 64, "width": 64}},
    ),
    "poolformer": (STAGES | {"num_encoder_blocks": 2}, "PoolFormer", CROP | SHARE),
    "regnet": (STAGES | {"embedding_size": 8, "groups_width": 4}, "ConvNext", SHARE),
    "resnet": (STAGES | {"embedding_size": 8}, "ConvNext", SHARE),
    "siglip": (BOTH, "Siglip", SQUARE),
    "siglip_vision_model": (VIT, "Siglip", SQUARE),
    "swin": (SWIN, "ViT", {"size": {"height": 48, "width": 48}}),
    "swinv2": (SWIN, "ViT", {"size": {"height": 48, "width": 48}}),
    "vit": (VIT, "ViT", SQUARE),
    "vit_mae": (VIT, "ViT", SQUARE),
    "vit_msn": (VIT, "ViT", SQUARE),
}


def library_features(model, pixels):
    """What the model's own classifier is given, or else its embedding."""
    if hasattr(model, "get_image_features"):
        return model.get_image_features(pixel_values=pixels).pooler_output
    if model.config.model_type == "vit_mae":
        model.config.mask_ratio = 0.0
        return model(pixels).last_hidden_state[:, 0]
    if not hasattr(model, "classifier"):
        return model(pixels).pooler_output
    if model.config.model_type.startswith(("dinov2", "poolformer")):
        # Their classifiers add to the embedding: the patches' mean, or a norm.
        output = model.base_model(pixels)
        return output.get("pooler_output", output.last_hidden_state.flatten(2).mean(2))
    model.classifier = torch.nn.Flatten()
    return model(pixels).logits


QUICK = ("beit", "clip", "convnext", "siglip", "vit_mae")


@pytest.mark.parametrize(
    "family", [f if f in QUICK else pytest.param(f, marks=pytest.mark.slow) for f in POOLING]
)
def test_features_are_the_librarys(tmp_path, family):
    settings, processor_type, steps = FAMILIES[family]
    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(family, **settings)
    bare = family.startswith(("clip", "siglip", "vit_mae"))
    auto = transformers.AutoModel if bare else transformers.AutoModelForImageClassification
    (model := auto.from_config(config).eval()).save_pretrained(tmp_path)
    steps = steps | {"image_processor_type": f"{processor_type}ImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(steps))
    noise = np.random.default_rng(0).integers(0, 255, (2, 4, 6, 3), np.uint8)
    images = [
        Image.fromarray(n).resize(s) for n, s in zip(noise, [(90, 61), (50, 77)], strict=True)
    ]
    for number, image in enumerate(images):
        image.save(tmp_path / f"{number}.png")

    pixels = transformers.AutoImageProcessor.from_pretrained(tmp_path)(images, return_tensors="pt")
    with torch.no_grad():
        expected = library_features(model, pixels["pixel_values"]).numpy()
    stored = Source.model_validate_json(
        ImageEncoder(Source(backbone=str(tmp_path))).source.model_dump_json()
    )
    (tmp_path / "preprocessor_config.json").unlink()
    encoder, files = ImageEncoder(stored), sorted(tmp_path.glob("*.png"))
    pooled, regions = encoder.encode(files)
    # Against the gap between the two images, so that a model blind to its input can't pass.
    assert np.linalg.norm(pooled - expected) < 0.01 * np.linalg.norm(expected[0] - expected[1])
    np.testing.assert_allclose(encoder.encode(files[1:]).regions[0], regions[1], atol=2e-3)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", {"architecture": "resnet18", "pretrained_cfg": {}}, "timm model"),
        ("config.json", {"model_type": "siglip2"}, "NaFlex"),
        ("config.json", {"model_type": "detr"}, "'detr' model.*Those are: beit"),
        ("preprocessor_config.json", {"image_processor_type": "LevitImageProcessor"}, "prepares"),
    ],
)
def test_what_is_not_known_to_be_right_is_refused(tmp_path, file, content, message):
    backbone = tiny_backbone(tmp_path)
    (tmp_path / file).write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        ImageEncoder(Source(backbone=backbone))


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True}, lambda words: words[0]),
        ({"pooling_mode": "lasttoken"}, lambda words: words[-1]),
        ({"pooling_mode": "weightedmean"}, lambda w: np.average(w, 0, np.arange(len(w)) + 1)),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda words: np.r_[words.max(0), words.mean(0)],
        ),
    ],
)
def test_a_sentence_encoder_is_pooled_as_it_asks(tmp_path, config, pool):
    name, texts = tiny_text_encoder(tmp_path), ["ox", "a much longer text"]
    released = embed_texts(texts, Source(text_encoder=name))
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    tokens = (tokenizer(text, return_tensors="pt", truncation=True, max_length=9) for text in texts)
    pooled = np.array(
        [pool(model(**each).last_hidden_state[0].detach().numpy()) for each in tokens]
    )
    weight = np.random.default_rng(0).normal(size=(5, pooled.shape[1])).astype(np.float32)
    files = {
        "modules.json": [
            {"type": f"st.{kind}", "path": kind}
            for kind in ("Transformer", "Pooling", "Dense", "Normalize")
        ],
        "sentence_bert_config.json": {"max_seq_length": 9},
        "Pooling/config.json": config,
        "Dense/config.json": {"in_features": pooled.shape[1], "out_features": 5, "bias": False},
    }
    for file, content in files.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(json.dumps(content))
    save_file({"linear.weight": weight}, tmp_path / "Dense/model.safetensors")

    expected = np.tanh(pooled @ weight.T)
    vectors, source = embed_texts(texts, Source(text_encoder=name))
    np.testing.assert_allclose(
        vectors, expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-5
    )
    np.testing.assert_equal(embed_texts(texts, source)[0], vectors)
    np.testing.assert_equal(embed_texts(texts, released[1])[0], released[0])
