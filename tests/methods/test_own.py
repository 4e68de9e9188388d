"""A user's own method, from a module or a notebook."""

import sys

import pytest

import zslray
from zslray.experiment.planning import plan_run
from zslray.methods.own import method_name, source_digest
from zslray.methods.registry import find_method

CODE = """
from zslray.methods.eszsl import ESZSL, ESZSLConfig

SCALE = 1

def scaled(weights):
    return weights * SCALE + 0

class Mine(ESZSL):
    class config_type(ESZSLConfig):
        noise: float = 0.5

    def train_round(self, index):
        losses = super().train_round(index)
        self.map.copy_(scaled(self.map))
        return losses
"""
EDITS = [("SCALE = 1", "SCALE = -1"), ("+ 0", "+ 1"), ("return losses", "return {}")]


def in_a_notebook(code):
    exec(code, cell := {"__name__": "__main__"})
    return cell["Mine"]


@pytest.fixture(params=["module", "notebook"])
def load(request, tmp_path, monkeypatch):
    def in_a_module(code):
        (tmp_path / "my_edited.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "my_edited", raising=False)
        return find_method("my_edited:Mine")

    return in_a_module if request.param == "module" else in_a_notebook


def test_the_digest_follows_the_code_and_not_its_comments(load):
    digest = source_digest(load(CODE))
    assert source_digest(load("# A comment.\n" + CODE.replace("\n\n", "\n\n\n"))) == digest
    assert len({digest, *(source_digest(load(CODE.replace(*edit))) for edit in EDITS)}) == 4


def test_a_built_in_class_is_its_name():
    assert (method_name(find_method("eszsl")), source_digest(find_method("eszsl"))) == (
        "eszsl",
        None,
    )
    with pytest.raises(zslray.InputError, match=r"subclass of zslray\.Trainer"):
        method_name(dict)


def test_a_notebooks_class_trains_on_ray_and_an_edit_is_noticed(private_ray, mlflow_db):
    result = zslray.train(in_a_notebook(CODE), "digit-sets", name="mine")
    assert (result.metrics["test/zsl"] > 50, zslray.load_model(result).config.noise) == (True, 0.5)
    assert zslray.train(in_a_notebook(CODE), "digit-sets", name="mine") == result
    with pytest.raises(zslray.InputError, match="code has changed"):
        zslray.train(in_a_notebook(CODE.replace(*EDITS[0])), "digit-sets", name="mine")


def test_a_neighbours_constant_counts_and_an_earlier_releases_run_still_opens(
    tmp_path, monkeypatch, workspace
):
    (tmp_path / "my_scaled.py").write_text(CODE.replace("SCALE = 1", "from my_scale import SCALE"))
    (tmp_path / "my_scale.py").write_text("from my_base import SCALE")
    (tmp_path / "my_base.py").write_text("SCALE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    data = zslray.load_data("digit-sets")
    first = plan_run("my_scaled:Mine", data, {}, name="a", data="d")
    (tmp_path / "my_base.py").write_text("SCALE = 2")
    second = plan_run("my_scaled:Mine", data, {}, name="a", data="d")
    assert first.differences(second) == ["method's code has changed since"]
    assert not first.model_copy(update={"source": first.source[:12]}).differences(second)
