import os
import sys

import pytest
import torch

import zslray
from tests.processes import Process
from zslray import hardware


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla T4, 535.104'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    hardware.unusable_gpu.cache_clear()
    yield
    hardware.unusable_gpu.cache_clear()


@pytest.mark.parametrize(
    ("build", "cause"),
    [("13.0", "CUDA 13.0, which does not start with the driver 535.104"), (None, "CPU alone")],
)
def test_a_gpu_that_pytorch_cannot_use_gets_one_line(old_driver, monkeypatch, caplog, build, cause):
    monkeypatch.setattr(torch.version, "cuda", build)
    assert hardware.best_device() == hardware.best_device() == torch.device("cpu")
    (line,) = caplog.messages
    assert "Tesla T4" in line
    assert cause in line
    with pytest.raises(zslray.InputError, match=cause):
        zslray.bench(gpus=1)


def test_a_gpu_that_the_user_hid_gets_none(old_driver, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.unusable_gpu() is None


def test_bench_imports_without_onednn():
    script = "import torch; torch.ops.mkldnn = None; import zslray.workflows.bench"
    with Process(sys.executable, "-c", script) as run:
        assert run.status() == 0, run.err
