import numpy as np
import pytest
import torch
from scipy.io import loadmat

from tests.tiny_backbones import colour_folders, tiny_backbone, tiny_text_encoder
from zslray import InputError
from zslray.data.dataset import Source
from zslray.encoders.images import ImageEncoder
from zslray.encoders.pixels import Preprocessor
from zslray.readers.files import list_images


@pytest.mark.parametrize(("kind", "side"), [("resnet", 7), ("vit", 4)])
def test_a_released_source_keeps_its_preprocessing(tmp_path, kind, side):
    backbone = tiny_backbone(tmp_path / "model", kind)
    files = list_images(colour_folders(tmp_path / "images", 1))
    step = {"size": 224, "mean": [0.5, 0.4, 0.3], "std": [0.5] * 3}
    pinned = Source(backbone=backbone, preprocessing={"images": step})
    (tmp_path / "model" / "preprocessor_config.json").unlink()
    pooled, regions = ImageEncoder(pinned).to(torch.device("cpu"), torch.float32).encode(files)

    model = pytest.importorskip("transformers").AutoModel.from_pretrained(backbone)
    pixels = (Preprocessor().load(files[1]) / 255 - [0.5, 0.4, 0.3]) / 0.5
    with torch.no_grad():
        hidden = model(torch.tensor(pixels.transpose(2, 0, 1)[None]).float()).last_hidden_state[0]
    whole, region = (
        (hidden.mean((1, 2)), hidden[:, 1, 0])
        if kind == "resnet"
        else (hidden[0], hidden[1 + side])
    )
    assert (regions.shape[:2], regions.dtype) == ((3, side**2), np.float16)
    np.testing.assert_allclose(pooled[1], whole, atol=1e-4)
    np.testing.assert_allclose(regions[1, side], region / region.norm(), atol=1e-3)


def test_what_is_no_backbone_is_refused(tmp_path):
    with pytest.raises(InputError, match="not an image model"):
        ImageEncoder(Source(backbone=tiny_text_encoder(tmp_path / "text")))
    backbone = tiny_backbone(tmp_path / "model")
    (tmp_path / "text" / "model.safetensors").replace(tmp_path / "model" / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks \d+ weights"):
        ImageEncoder(Source(backbone=backbone))
    (tmp_path / "model" / "model.safetensors").rename(tmp_path / "model" / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors weights"):
        ImageEncoder(Source(backbone=backbone))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backbone", "file", "shape"),
    [
        ("microsoft/resnet-50", "res50", (49, 2048)),
        ("facebook/dinov2-small", "dinov2s", (256, 384)),
    ],
)
def test_hub_backbones_as_released_give_the_reference_features(shared_data, backbone, file, shape):
    reference = loadmat(shared_data / "CUB" / f"{file}.mat")
    step = {"size": 224, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    encoder = ImageEncoder(Source(backbone=backbone, preprocessing={"images": step}))
    pooled, regions = encoder.encode([shared_data / "CUB" / reference["image_files"][0, 0][0]])
    assert (regions.shape[1:], len(encoder.source.revision)) == (shape, 40)
    assert np.corrcoef(pooled[0], reference["features"][:, 0])[0, 1] > 0.99
