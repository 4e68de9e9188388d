"""Sentence encoders' prompts, and a hub that lacks a file, refuses or is down."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook

from tests.cuda_rules import cuda_rules
from tests.tiny_backbones import colour_folders, tiny_backbone, tiny_text_encoder
from zslray import TrainingError
from zslray.data.dataset import Source
from zslray.data.samples import SampleTable
from zslray.encoders.encode import encode
from zslray.encoders.images import load_encoder, pin_backbone
from zslray.encoders.text import embed_samples, pin_text_encoder

library = pytest.importorskip("sentence_transformers")
modules = library.sentence_transformer.modules
TEXTS = ["ox", "a much longer text", "ox"]
COMMIT = "a" * 40


def sentence_model(folder, pooling="cls", include_prompt=True, **options):
    body = modules.Transformer(tiny_text_encoder(folder / "body"))
    width = body.get_embedding_dimension()
    layers = [body, modules.Pooling(width, pooling, include_prompt), modules.Dense(width, 5)]
    model = library.SentenceTransformer(modules=layers, device="cpu", **options)
    model.save(str(folder / "model"), create_model_card=False)
    return model, str(folder / "model")


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("default", [None, "topic"])
def test_a_prompt_is_used_as_by_sentence_transformers(tmp_path, default, include_prompt):
    prompts = {"query": "ask ", "topic": "about this "}
    model, name = sentence_model(
        tmp_path, "mean", include_prompt, prompts=prompts, default_prompt_name=default
    )
    vectors, _ = embed_samples(TEXTS, source := pin_text_encoder(Source(), ["text"], name))
    expected = model.encode(TEXTS, prompt_name=default or "query", normalize_embeddings=True)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)

    step = source.preprocessing["texts"]
    released = {key: step[key] for key in step if "prompt" not in key}
    vectors, _ = embed_samples(TEXTS, Source(preprocessing={"texts": released}))
    expected = model.encode(TEXTS, prompt="", normalize_embeddings=True)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_texts_that_are_cut_short_are_counted(text_encoder, caplog):
    step = pin_text_encoder(Source(), ["text"], text_encoder).preprocessing["texts"]
    source = Source(preprocessing={"texts": step | {"length": 5}})
    texts = ["a b c", "a b", "a b c d", "a b c d", "a b c d e f"]
    assert encode(SampleTable("", texts, texts=texts), source).warn().cut == 3
    assert "3 texts are longer" in caplog.text


def test_samples_are_encoded_on_a_gpu_unless_told_not_to(tmp_path):
    source = pin_text_encoder(Source(), ["text"], sentence_model(tmp_path)[1])
    samples, devices = SampleTable("", list("123"), texts=TEXTS), set()
    expected = encode(samples, source).array()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear):
            devices.add(output.device.type)

    with cuda_rules(), register_module_forward_hook(note):
        np.testing.assert_allclose(encode(samples, source).array(), expected, atol=1e-5)
        assert devices == {"cuda"}
        devices.clear()
        encode(samples, source, gpu=False).array()
        assert devices == {"cpu"}


def no_room_on_a_gpu(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("fault", "words"),
    [(no_room_on_a_gpu, "out of GPU memory"), (lambda *_: torch.empty(2**50), "out of memory")],
)
def test_a_lack_of_memory_is_reported_as_one(text_encoder, tmp_path, fault, words):
    worded = pin_text_encoder(Source(), ["text"], text_encoder)
    pictured = pin_backbone(Source(backbone=tiny_backbone(tmp_path / "backbone")))
    pictures = list(colour_folders(tmp_path / "photos", 1).glob("*/*.png"))
    load_encoder(pictured)
    for source, content in ((worded, {"texts": TEXTS}), (pictured, {"pictures": pictures})):
        with register_module_forward_hook(fault), pytest.raises(TrainingError, match=words):
            encode(SampleTable("", list("123"), **content), source).array()


SCRIPT = """
import os, sys
from zslray import InputError
from zslray.data.dataset import Source
from zslray.encoders.text import embed_samples, pin_text_encoder
for name in sys.argv[1:]:
    try:
        embed_samples(["ox"], source := pin_text_encoder(Source(), ["text"], name))
        print(name, source.preprocessing["texts"])
    except InputError as error:
        print(name, repr(error))
"""


@pytest.mark.slow
def test_what_the_hub_does_not_send_is_never_guessed(tmp_path, monkeypatch):
    sentence_model(tmp_path)
    (tmp_path / "model" / "sentence_bert_config.json").unlink()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            repository, _, rest = self.path.removeprefix("/a/").partition("/resolve/")
            file = tmp_path / "model" / rest.partition("/")[2]
            status, code = (200, "") if rest and file.is_file() else (404, "EntryNotFound")
            if repository == "gated":
                status, code = 401, "GatedRepo"
            elif repository == "empty":
                status, code = 404, "EntryNotFound"
            elif repository == "down" and file.name == "modules.json":
                self.close_connection = True
                return
            content = file.read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content * (self.command == "GET"))

        do_HEAD = do_GET

    def embed(*names):
        command = [sys.executable, "-c", SCRIPT, *names]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return dict(line.split(" ", 1) for line in printed.splitlines())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        online = embed("a/whole", "a/down", "a/gated", "a/empty")
        server.shutdown()
    assert "'pooling': ['cls']" in online["a/whole"]
    assert "the hub was not reached" in online["a/down"]
    assert "it is gated" in online["a/gated"]
    assert "has no config.json" in online["a/empty"]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert embed("a/whole", "a/down") == {name: online[name] for name in ("a/whole", "a/down")}
