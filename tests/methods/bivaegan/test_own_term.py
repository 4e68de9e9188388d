import re
from pathlib import Path

import pytest
import torch

from tests.methods.tasks import make_trainer, train
from zslray.experiment.bench.plain import make_plain
from zslray.experiment.model_files import read_model, write_model
from zslray.storage import Folder

METHOD = "my_gan:Matched"
EXACT = {"prior": "uniform", "precision": "float32"}


@pytest.fixture(autouse=True)
def the_manuals_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "bivaegan.md").read_text()
    (tmp_path / "my_gan.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)


def test_the_added_term_is_logged_and_minimised(tmp_path):
    gaps = []
    for weight in (0, 100):
        trainer, problem = make_trainer(METHOD, EXACT | {"matching": weight})
        gaps.append(train(trainer).train_round(3)["mean_gap"])
    assert gaps[1] < gaps[0] / 2
    write_model(Folder.at(tmp_path / "model"), METHOD, model := trainer.model())
    features = problem.held_out[:5]
    assert read_model(Folder.at(tmp_path / "model")).predict(features) == model.predict(features)


def test_its_gradients_are_those_of_ordinary_autograd():
    fast, plain = (make_trainer(METHOD, EXACT)[0] for _ in range(2))
    fast.begin_epoch(0), plain.begin_epoch(0)
    make_plain(plain)
    fast.step(0), plain.step(0)
    torch.testing.assert_close(fast.G.gradients.last, plain.G.weights[1].grad, rtol=1e-2, atol=1e-2)
