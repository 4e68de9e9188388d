import re
import shutil
from html.parser import HTMLParser
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageDraw

import zslray
from tests.tiny_backbones import (
    COLOURS,
    colour_folders,
    tiny_backbone,
    tiny_image_text_model,
)
from zslray.calibration.calibrated import Calibration
from zslray.data.dataset import Source
from zslray.encoders.captions import embed_classes
from zslray.encoders.images import ImageEncoder
from zslray.readers.classes.reader import read_classes
from zslray.reports.tables import write_table

transformers = pytest.importorskip("transformers")

MARKUP = "<script>alert(1)</script> & co"
NAMES = [*COLOURS, MARKUP, "=cmd"]


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    return colour_folders(tmp_path / "photos", 8)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def library_logits(backbone, files, captions, padding):
    model = transformers.AutoModel.from_pretrained(backbone)
    pixels = transformers.AutoImageProcessor.from_pretrained(backbone)(
        [Image.open(file) for file in files], return_tensors="pt"
    )
    tokens = transformers.AutoTokenizer.from_pretrained(backbone)(
        captions, padding=padding, max_length=48, return_tensors="pt"
    )
    with torch.no_grad():
        return model(**pixels, **tokens).logits_per_image.numpy()


@pytest.mark.parametrize(("family", "padding"), [("Siglip", "max_length"), ("CLIP", "longest")])
def test_words_and_pictures_meet_as_in_the_library(family, padding, photos, tmp_path):
    backbone, files = tiny_image_text_model(tmp_path / "model", family), [*photos.glob("*/00.png")]
    encoder = ImageEncoder(Source(backbone=backbone))
    texts, source = embed_classes(read_classes(["001.Blue_Jay", "ox"], worded=True), encoder.source)
    pictures = encoder.encode(files).pooled
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True)
    captions = ["a photo of a blue jay.", "a photo of a ox."]
    np.testing.assert_allclose(
        source.preprocessing["names"]["scale"] * pictures @ texts.T,
        library_logits(backbone, files, captions, padding),
        atol=2e-3,
    )

    rounded = embed_classes(
        read_classes(["Blue Jay", "ox"], worded=True), source, dtype=torch.bfloat16
    )[0]
    np.testing.assert_allclose(rounded, texts, atol=0.02)

    wording = read_classes({"ox": ["horns", "a big ox"]}, worded=True)
    mean = embed_classes(wording, encoder.source, ["{}", "x {}"])[0][0]
    each = ["ox, horns", "a big ox", "x ox, horns", "x a big ox"]
    total = embed_classes(read_classes(each, worded=True), encoder.source, ["{}"])[0].sum(0)
    np.testing.assert_allclose(mean, total / np.linalg.norm(total), atol=1e-5)


def test_a_folder_is_labelled_corrected_and_used_again(
    cli, siglip, photos, mlflow_db, tmp_path, monkeypatch
):
    import mlflow

    (photos / "notes.txt").write_text("no picture")
    shutil.move(photos / "red" / "07.png", photos / "red" / '"><img src=x>.png')
    command = ["label", "photos", "--classes", "names.txt", "--backbone", siglip]
    first = cli(*command, "--name", "first", "--out", "labels.csv")
    assert (first.status, first.out) == (0, ""), first.err
    assert "1 files that aren't images" in first.err
    assert "nothing to calibrate on" in first.err
    assert (tmp_path / "labels.csv").read_text() == cli("predict", "first", "photos").out
    assert zslray.count("first")["count"].sum() == 24
    assert zslray.show_data("first").classes == {"seen": 0, "unseen": 5}
    page = Page(tmp_path / "labels.html")
    assert "script" not in page.tags
    assert any(MARKUP in text for text in page.texts)
    assert page.sources
    assert all(source.startswith("data:image/jpeg;base64,") for source in page.sources)

    # The untrained model knows no colour, so two examples of each have to teach it.
    for colour, folder in {"red": "Red", "green": "green", "blue": "navy"}.items():
        (photos / "right" / folder).mkdir(parents=True)
        for name in ("00.png", "01.png"):
            shutil.copy(photos / colour / name, photos / "right" / folder)
    with monkeypatch.context() as patch:
        patch.setattr(ImageEncoder, "__init__", None)
        printed = cli(*command, "--examples", "photos/right", "--top", "2", "--json")
    second = printed.json
    assert "The examples add the class 'navy'" in printed.err
    best = [row["class"] for row in second["predictions"] if row["rank"] == 1]
    assert best == ["navy"] * 8 + ["green"] * 8 + ["red"] * 8
    counts = {row["class"]: row["count"] for row in second["counts"] if row["count"]}
    assert counts == {"navy": 8, "green": 8, "red": 8}

    mlflow.set_tracking_uri(f"sqlite:///{mlflow_db}")
    served = mlflow.pyfunc.load_model(f"runs:/{second['run_id']}/model")
    mlflow.set_tracking_uri(None)
    request = pd.DataFrame({"image": [(photos / "blue" / "05.png").read_bytes()]})
    assert served.predict(request)["class"].tolist() == ["navy"]

    (tmp_path / "more.txt").write_text("yellow: like a ripe lemon")
    wider = cli("predict", "first", photos / "red", "--classes", "more.txt", "--top", "9")
    assert "yellow" in set(pd.read_csv(StringIO(wider.out))["class"]), wider.err
    refused = cli(*command, "--name", "first", "--examples", "photos/right")
    assert (refused.status, "already names" in refused.err) == (2, True)
    with pytest.raises(zslray.InputError, match="learns from seen classes"):
        zslray.train("prototypes", "first")


def test_rejected_samples_are_counted_as_none(siglip, photos, brief_uploads):
    result = zslray.label(photos / "red", NAMES, backbone=siglip, reject=0.999999)
    assert set(result.predictions["class"]) == {"(none)"}
    assert result.counts["count"].tolist() == [0] * 5 + [8]
    assert len(Page(result.sheet).sources) == 8


def test_texts_are_labelled_by_descriptions_and_examples(mlflow_db, text_encoder):
    texts = ["please pay me back", "pay me back please", "<b>zzz</b> quiz fuzz", "fuzz zzz quiz"]
    result = zslray.label(
        pd.DataFrame({"id": list("abcd"), "text": texts}),
        {"refund": "please pay me back", "other": []},
        backbone=text_encoder,
        examples=pd.DataFrame({"text": texts[::2], "label": ["refund", "noise"]}),
        reject=0.0,
    )
    table = result.predictions.set_index("sample")
    assert table["class"][["a", "c"]].tolist() == ["refund", "noise"]
    assert list(table) == ["rank", "class", "probability", "novelty"]
    again = zslray.predict(result.name, pd.DataFrame({"text": texts}))
    assert again["class"].tolist() == table["class"].tolist()
    assert texts[2] in Page(result.sheet).texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photos", "--template", "a bird"], "needs {} where the class goes"),
        (["photos", "--set", "ancor=3"], "anchor"),
        (["photos", "--classes", "one.txt"], "lists one class"),
        (["photos", "--classes", "gone.txt"], "gone.txt does not exist"),
        (["photos", "--out", "own.csv"], "own.html would be overwritten"),
        (["photos", "--sheet", "sheet.pdf"], "an .html file"),
        (["photos", "--name", "a/b"], "can't name a run"),
        (["photos", "--examples", "empty"], "holds no folders"),
        (["photos", "--backbone", "resnet"], "both images and text"),
        (["empty"], "no pictures or documents"),
        (["gone"], "gone does not exist"),
        (["broken"], r"1 of 1 samples .* can't be read.*--skip-bad.*\n.*cut\.png"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(cli, siglip, photos, tmp_path, arguments, message):
    for name, text in {"one.txt": "cat, dog", "own.html": "mine", "broken/cut.png": "x"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "empty").mkdir()
    if "resnet" in arguments:
        tiny_backbone(tmp_path / "resnet")
    usual = {"--classes": "names.txt", "--backbone": siglip}
    printed = cli(
        "label", *arguments, *(f"{k}={v}" for k, v in usual.items() if k not in arguments)
    )
    assert printed.status == 2
    assert re.search(message, printed.err)
    assert (tmp_path / "own.html").read_text() == "mine"
    assert not list(zslray.storage.Workspace.from_environment().home.glob("datasets/label*"))


@pytest.mark.slow
def test_many_pictures_are_encoded_on_ray(private_ray, siglip, photos, brief_uploads, monkeypatch):
    monkeypatch.setenv("ZSLRAY_CACHE_GB", "0")
    here = zslray.label("photos", "names.txt", backbone=siglip)
    monkeypatch.setattr("zslray.workflows.inputs.FOR_RAY", 24)
    monkeypatch.setattr("zslray.workflows.inputs.run_here", None)
    there = zslray.label("photos", "names.txt", backbone=siglip)
    features = [zslray.load_data(result.name).pooled for result in (here, there)]
    np.testing.assert_allclose(*features, atol=1e-2)


@pytest.mark.slow
def test_the_real_model_names_drawn_shapes(brief_uploads, tmp_path):
    for number in range(9):
        image = Image.new("RGB", (160, 120), "white")
        box, colour = (30 + number, 15, 120 + number, 105), ("red", "green", "blue")[number // 3]
        draw = ImageDraw.Draw(image)
        if number % 3 == 2:
            draw.polygon([box[:2], (box[2], 60), (box[0], 105)], colour)
        else:
            (draw.ellipse, draw.rectangle)[number % 3](box, colour)
        image.save(tmp_path / f"{number}.png")
    try:
        result = zslray.label(tmp_path, ["circle", "square", "triangle", "horse", "bicycle"])
    except zslray.InputError as error:
        if "can't be loaded" not in str(error) or "connection" not in str(error):
            raise
        pytest.skip("the hub can't be reached, and SigLIP is not in its cache")
    assert result.predictions["class"].tolist() == ["circle", "square", "triangle"] * 3


def test_bad_pictures_are_counted_truly_and_skipped_on_request(cli, siglip, photos, brief_uploads):
    first = zslray.label(photos, NAMES, backbone=siglip)
    (photos / "green" / "03.png").write_text("no picture")
    with pytest.raises(zslray.InputError, match=r"1 of 24 samples.*--skip-bad"):
        zslray.label(photos, NAMES, backbone=siglip)
    result = zslray.label(photos, NAMES, backbone=siglip, skip_bad=True, out="l.xlsx")
    for table in (pd.read_excel("l.xlsx"), zslray.predict(first.name, photos, skip_bad=True)):
        assert table["sample"].tolist() == first.predictions["sample"].tolist()
        assert np.flatnonzero(table["class"] == "(skipped)").tolist() == [11]
    assert result.counts["count"].sum() == 23
    counted = cli("count", first.name, photos, "--skip-bad")
    assert "1 of 24 samples" in counted.err
    assert pd.read_csv(StringIO(counted.out))["count"].sum() == 23
    alone = zslray.predict(first.name, photos / "green" / "03.png", skip_bad=True, reject=0.1)
    assert alone["class"].tolist() == ["(skipped)"]


def test_an_edited_table_of_texts_corrects_by_its_ids(brief_uploads, text_encoder, tmp_path):
    texts, out = ["please pay me back", "", "zzz quiz fuzz", "pay me now"], tmp_path / "out.csv"
    options = {"backbone": text_encoder, "skip_bad": True}
    first = zslray.label(texts, ["refund", "other"], out=out, **options)
    assert first.predictions["sample"].tolist() == ["1", "2", "3", "4"]
    write_table(pd.read_csv(out).assign(**{"class": ["=a", "(skipped)", "other", ""]}), out)
    second = zslray.label(texts, ["refund", "other"], examples=out, **options)
    assert second.predictions["class"][:3].tolist() == ["=a", "(skipped)", "other"]
    taught = zslray.predict(first.name, texts, examples=out, skip_bad=True, top=3)
    assert "=a" in set(taught["class"])


def test_pictures_may_be_listed_or_open(siglip, photos, brief_uploads, tmp_path):
    files = sorted(photos.glob("*/00.png"))
    images = [Image.fromarray(np.array(Image.open(file))) for file in files]
    result = zslray.label(images, NAMES, backbone=siglip)
    (tmp_path / "list.txt").write_text("\n".join(map(str, files)))
    for listed in ("list.txt", pd.DataFrame({"photo": files}), files, images):
        chances = zslray.predict(result.name, listed)["probability"]
        np.testing.assert_allclose(chances, result.predictions["probability"], atol=1e-3)


def test_label_and_count_score_the_pool_once(siglip, photos, brief_uploads, monkeypatch):
    scored, assess = [], Calibration.assess

    def counting(calibration, model, features, *more):
        scored.append(len(features))
        return assess(calibration, model, features, *more)

    monkeypatch.setattr(Calibration, "assess", counting)
    result = zslray.label(photos, NAMES, backbone=siglip, reject=0.3, top=2)
    for inputs in (None, photos):
        pd.testing.assert_frame_equal(zslray.count(result.name, inputs), result.counts)
    assert zslray.count(result.name, by="folder", reject=0.1)["count"].sum() == 24
    pd.testing.assert_frame_equal(zslray.Review(result).counts, result.counts)
    assert sum(scored) == 24


def test_more_classes_are_ranked_than_a_run_keeps(text_encoder, brief_uploads):
    texts, classes = ["an ox", "a hen", "zzz"], [f"class {letter}" for letter in "abcdefghijklmno"]
    result = zslray.label(texts, classes, backbone=text_encoder, top=14)
    expected = zslray.predict(result.name, texts, top=14)
    assert len(expected) == 3 * 14
    pd.testing.assert_frame_equal(result.predictions, expected, atol=1e-5)
