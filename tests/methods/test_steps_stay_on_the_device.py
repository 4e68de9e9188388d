"""A step that reads a value back stalls a GPU and can't be captured. This shows without one."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tests.methods.tasks import make_trainer, train


class NoDataDependentOperations(TorchDispatchMode):
    """Refuses operations whose result or shape the host must wait for."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            waits = tags & set(func.tags) or func is torch.ops.aten._linalg_check_errors.default
        assert not waits, f"{func} reads back"
        return func(*args, **(kwargs or {}))


class NoConversions(TorchFunctionMode):
    """On a CPU these never reach the dispatcher."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        assert func.__name__ not in {"tolist", "numpy", "cpu", "__array__"}, f"{func} reads back"
        return func(*args, **(kwargs or {}))


STEPS = {
    "bivaegan": lambda trainer: trainer.step(0),
    "f-translator": lambda trainer: trainer.step(0),
    "f-vaegan": lambda trainer: trainer.step(0),
    "tf-vaegan": lambda trainer: (trainer.begin_epoch(1), trainer.step(0)),
    "composition": lambda trainer: (trainer.attention_step(), trainer.composition_step()),
    "dazle": lambda trainer: trainer.step(),
}


@pytest.mark.parametrize(
    ("method", "settings"),
    [(method, {}) for method in STEPS]
    + [("bivaegan", {"guided": True, "jitter": 0.3}), ("bivaegan", {"variant": "inductive"})],
)
def test_a_step_reads_nothing_back(method, settings):
    trainer = train(make_trainer(method, settings)[0])
    with NoDataDependentOperations(), NoConversions():
        STEPS[method](trainer)


@pytest.mark.parametrize(
    "read", [float, torch.Tensor.tolist, torch.nonzero, lambda x: x[x > 0], lambda x: bool(x > 0)]
)
def test_the_guards_catch_a_read(read):
    with (
        pytest.raises(AssertionError, match="reads back"),
        NoDataDependentOperations(),
        NoConversions(),
    ):
        read(torch.ones(1))
