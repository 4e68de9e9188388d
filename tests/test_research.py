"""The researchers' walk-through, as written but for its size."""

import importlib
import shlex

import pytest

from tests.processes import ROOT
from tests.test_manual import blocks

PAGE = ROOT / "docs/research.md"


def tiny(text):
    return text.replace("demo", "tiny").replace("--trials 12", "--trials 2 --parallel 1")


@pytest.mark.slow
def test_a_changed_loss_ends_in_a_table_and_a_figure(
    private_ray, cli, mlflow_db, tmp_path, monkeypatch, request
):
    module, loss, notebook = blocks(PAGE, "python")
    (private_ray / "embedding.py").write_text(module)
    # Other tests have a module of this name, and share that folder.
    request.addfinalizer((private_ray / "embedding.py").unlink)
    (private_ray / "cosine_gan.py").write_text(loss)
    importlib.invalidate_caches()
    monkeypatch.chdir(tmp_path)
    for line in tiny("".join(blocks(PAGE, "sh"))).splitlines():
        command, _, file = line.removeprefix("PYTHONPATH=. ").partition(" > ")
        printed = cli(*shlex.split(command)[1:])
        assert printed.status == 0, printed.err
        with (tmp_path / (file or command.split()[1])).open("a") as out:
            out.write(printed.out)

    assert "A is cosine: 3 seeds" in (tmp_path / "compare").read_text()
    assert (tmp_path / "sensitivity.pdf").read_bytes().startswith(b"%PDF")
    cells = [row for row in (tmp_path / "sensitivity.tex").read_text().splitlines() if " & " in row]
    assert [r"$\pm$" in row for row in cells] == [False] + [True] * 4
    assert r"cosine\_gan:CosineGAN" in (tmp_path / "results.tex").read_text()
    assert "digit-sets & skewed & mean & mean rank" in (tmp_path / "main.tex").read_text()
    assert "The mean of 2 data sets" in (tmp_path / "compare").read_text()
    exec(tiny(notebook), {})
