"""Fine-tuning's trainer, on networks of a few kilobytes."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from tests.methods.tasks import ThreadWorkers, assert_identical, snapshot
from tests.processes import Process
from tests.tiny_backbones import tiny_backbone
from zslray.data.dataset import Source
from zslray.encoders.images import load_backbone, pin_backbone
from zslray.errors import InputError
from zslray.methods.finetuning.batches import Lanes
from zslray.methods.finetuning.network import windows
from zslray.methods.finetuning.trainer import Finetuning
from zslray.methods.fitting import CPU, advance, start
from zslray.methods.resuming import PARTS, Resumable
from zslray.methods.schema import Schema
from zslray.methods.task import Samples, Task
from zslray.methods.workers import Workers

LABELS = np.arange(24) % 3


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folders = {
        kind: tiny_backbone(tmp_path_factory.mktemp(kind), kind) for kind in ("resnet", "vit")
    }
    return {kind: pin_backbone(Source(backbone=folder)) for kind, folder in folders.items()}


def tuner(source, workers=None, **settings):
    random = np.random.default_rng(0)
    pixels = (
        random.integers(0, 200, (24, 224, 224, 3)) + 25 * np.eye(3, dtype=int)[LABELS, None, None]
    )
    schema = Schema(
        classes=tuple("abcd"),
        seen_count=3,
        attributes=tuple("wxyz"),
        feature_shape=(),
        source=source,
    )
    train = Samples(pixels.astype(np.uint8), np.arange(24))
    task = Task(schema, train, LABELS, np.eye(4), None, Samples.none(), "none", None)
    settings = Finetuning.recipes["tiny"] | {"precision": "float32"} | settings
    return start(
        Finetuning, Finetuning.config_type.parse(settings), task, 0, CPU, workers or Workers()
    )


def curve(trainer):
    return [advance(trainer, index)["class"] for index in range(trainer.rounds(trainer.config))]


@pytest.mark.parametrize("frozen_once", [True, False])
@pytest.mark.parametrize(("kind", "last"), [("resnet", "stages.3"), ("vit", "layers.1")])
def test_only_the_last_blocks_learn(sources, kind, last, frozen_once):
    trainer = tuner(sources[kind], frozen_once=frozen_once, learning_rate=0.01, epochs=6)
    losses, before = curve(trainer), load_backbone(sources[kind]).state_dict()
    after = trainer.backbone.state_dict()
    moved = {k for k in before if "pooler" not in k and not torch.equal(before[k], after[k])}
    assert any(last in name for name in moved)
    assert all(last in name or name.startswith("layernorm") for name in moved), moved
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("kind", ["resnet", "vit"])
def test_the_kept_trunk_gives_the_whole_networks_features(sources, kind):
    rows = np.arange(24)
    kept, whole = (tuner(sources[kind], frozen_once=once).inputs for once in (True, False))
    torch.testing.assert_close(
        kept.unaugmented(rows), whole.unaugmented(rows), rtol=0.05, atol=0.05
    )


def test_a_whole_network_follows_a_plain_loop(sources):
    """The field's recipe. These images have the network's size, so a crop is the whole image."""
    settings = Finetuning.recipes["gpu"] | {"epochs": 1, "batch_size": 8, "learning_rate": 0.05}
    trainer, plain = (tuner(sources["resnet"], **settings) for _ in range(2))
    model, head = plain.backbone.train(), torch.zeros(3, 16, requires_grad=True)
    optimiser = torch.optim.SGD([*model.parameters(), head], 0.05, 0.9, weight_decay=1e-4)
    for rows, chances in zip(*plain.lanes.epoch(plain.seed_for("epoch", 0)), strict=True):
        images = plain.task.train[rows]
        images[chances[:, 2] < 0.5] = images[chances[:, 2] < 0.5, :, ::-1]
        pixels = plain.network.encoder.normalised(torch.tensor(images))
        optimiser.zero_grad()
        logits = model(pixels).pooler_output.flatten(1) @ head.T
        cross_entropy(logits, torch.tensor(LABELS[rows])).backward()
        optimiser.step()
    curve(trainer)
    torch.testing.assert_close(trainer.backbone.state_dict(), model.state_dict(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"blocks": 0, "optimiser": "sgd"}])
def test_resuming_after_every_round_equals_an_unbroken_run(sources, settings):
    unbroken, saved = tuner(sources["resnet"], **settings), {}
    for index in range(len(curve(unbroken))):
        resumable = Resumable(trainer := tuner(sources["resnet"], **settings))
        resumable.resume(index, saved)
        advance(trainer, index)
        saved = snapshot(resumable)
    assert saved.keys() - trainer.state().keys() == {PARTS}
    assert_identical(snapshot(trainer), snapshot(unbroken))


@pytest.mark.parametrize("frozen_once", [True, False])
def test_two_workers_with_half_the_batch_follow_one(sources, frozen_once):
    shared, source = ([None, None], threading.Barrier(2)), sources["vit"]
    pair = [
        tuner(source, ThreadWorkers(rank, *shared), batch_size=2, frozen_once=frozen_once)
        for rank in range(2)
    ]
    with ThreadPoolExecutor(2) as threads:
        curves = list(threads.map(curve, pair))
    assert curves[0] == pytest.approx(curve(tuner(source, frozen_once=frozen_once)), rel=1e-3)
    assert_identical(pair[0].state(), pair[1].state())


def test_an_epoch_takes_every_sample_and_a_worker_keeps_its_own():
    halves = [Lanes(22, 2, ThreadWorkers(rank, None, None), 0) for rank in range(2)]
    for seed in (1, 2):
        plans = [lanes.epoch(seed)[0] for lanes in halves]
        assert set(np.ravel(plans)) == set(range(22))
        assert all(set(p.ravel()) == set(h.owned) for p, h in zip(plans, halves, strict=True))
    assert not np.array_equal(halves[0].epoch(1)[0], halves[0].epoch(2)[0])


def test_a_window_is_a_square_of_the_grid_and_keeps_the_class_token():
    tokens, places = torch.arange(17.0).view(1, 17, 1), torch.tensor([[0.99, 0.0]])
    assert windows(tokens, places, 0.5).flatten().tolist() == [0, 9, 10, 13, 14]


def test_the_attribute_loss_falls_and_moves_the_backbone(sources):
    pair = [tuner(sources["resnet"], attribute_weight=weight, epochs=4) for weight in (0, 1)]
    curve(pair[0])
    losses = [advance(pair[1], index)["attributes"] for index in range(8)]
    assert sum(losses[-2:]) < sum(losses[:2])
    assert not any(map(torch.equal, *(each.network.parameters.values() for each in pair)))


@pytest.mark.parametrize("frozen_once", [True, False])
def test_mixed_precision_follows_float32(sources, frozen_once):
    full, mixed = (
        curve(
            tuner(
                sources["resnet"],
                precision=precision,
                frozen_once=frozen_once,
                head="linear",
                attribute_weight=0,
            )
        )
        for precision in ("float32", "bfloat16")
    )
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.02)


def test_steps_of_one_image_are_refused_only_where_batch_normalisation_fails(sources):
    with pytest.raises(InputError, match="Set batch_size to 2 or more"):
        curve(tuner(sources["resnet"], batch_size=1, window=0.1))
    for kind, window in (("resnet", 0.7), ("vit", 0.1)):
        assert np.isfinite(curve(tuner(sources[kind], batch_size=1, window=window, epochs=1))).all()


def test_too_many_blocks_are_refused(sources):
    with pytest.raises(InputError, match=r"blocks is 5, and .* has 4"):
        tuner(sources["resnet"], blocks=5)


@pytest.mark.slow
def test_a_network_with_group_normalisation_learns(tmp_path):
    """In a process of its own, since the fault that this guards against is a crash."""
    script = f"""
import json, pathlib, transformers
from tests.methods.test_finetuning import Source, curve, pin_backbone, tuner
folder = pathlib.Path({str(tmp_path)!r})
sizes = dict(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], num_groups=1)
transformers.BitModel(transformers.BitConfig(**sizes)).save_pretrained(folder)
(folder / "preprocessor_config.json").write_text('{{"image_processor_type": "ViTImageProcessor"}}')
print(json.dumps(curve(tuner(pin_backbone(Source(backbone=str(folder)))))))
"""
    with Process(sys.executable, "-c", script) as run:
        assert np.isfinite(run.result()).all()
