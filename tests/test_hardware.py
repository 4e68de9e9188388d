import os
import sys
from unittest import mock

import pytest
import torch

import zslray
from tests.cuda_rules import cuda_rules
from tests.processes import Process
from zslray import hardware
from zslray.methods.trainer import seeded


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


@pytest.mark.parametrize(
    ("capability", "built", "usable"),
    [
        ((7, 0), "sm_75 sm_80 sm_90 sm_120 compute_120", False),
        ((8, 9), "sm_75 sm_80 sm_90 sm_120 compute_120", True),
        ((12, 0), "sm_70 sm_90a", False),
        ((12, 0), "sm_70 compute_90", True),
    ],
)
def test_a_gpu_without_kernels_goes_unused(old_driver, monkeypatch, capability, built, usable):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    own = {"get_device_capability": lambda: capability, "get_arch_list": built.split}
    with cuda_rules(), mock.patch.multiple(torch.cuda, is_initialized=lambda: True, **own):
        assert (hardware.best_device().type == "cuda") == usable
        assert usable or "has no kernels for it" in hardware.missing_cuda("node")


def test_seeding_a_round_leaves_the_callers_gpu_generators_as_they_were():
    states = {0: "first", 1: "second"}
    generators = {
        "is_initialized": lambda: True,
        "device_count": lambda: 2,
        "get_rng_state": states.get,
        "set_rng_state": lambda state, device: states.update({device: state}),
        "manual_seed_all": lambda seed: states.update(dict.fromkeys(states, seed)),
    }
    with mock.patch.multiple(torch.cuda, **generators), seeded(0):
        assert set(states.values()) == {torch.initial_seed()}
    assert states == {0: "first", 1: "second"}


def test_a_gpu_that_the_user_hid_gets_none(old_driver, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.unusable_gpu() is None


def test_bench_imports_without_onednn():
    script = "import torch; torch.ops.mkldnn = None; import zslray.workflows.bench"
    with Process(sys.executable, "-c", script) as run:
        assert run.status() == 0, run.err
