import sys
from functools import partial

import pytest
import torch

from benchmarks import gpu_check
from tests.cuda_rules import cuda_rules
from tests.methods.tasks import few_episodes
from tests.processes import Process
from zslray.experiment.bench.timing import Size, run_bench
from zslray.methods.registry import BUILT_IN
from zslray.methods.steps import Graphs
from zslray.methods.workers import Workers

QUICK = ["--recipe", "tiny", "--no-bench"]
ON_CPU = ["--device", "cpu", *QUICK]


def without(*modules):
    absent = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    script = f"{absent}\nfrom benchmarks.gpu_check import main\nsys.exit(main(sys.argv[1:]))"
    return Process(sys.executable, "-c", script, "eszsl", "encoder", *ON_CPU)


def test_it_needs_neither_ray_nor_mlflow():
    others = ("optuna", "typer", "h5py", "openpyxl", "matplotlib", "transformers")
    with without("ray", "mlflow", *others) as run:
        assert run.status() == 0, run.err
        assert [line.split()[:2] for line in run.out.splitlines()] == [
            ["ok", "eszsl"],
            ["skip", "encoder:"],
        ]


def test_it_says_what_it_needs():
    with without("pydantic") as run:
        assert run.status() == 1
        assert run.err.startswith("pydantic is not installed. It needs torch,")


def test_a_score_far_from_the_cpus_fails(monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "POINTS", -1)
    assert gpu_check.main(["eszsl", *ON_CPU]) == 1
    assert capsys.readouterr().out.startswith("FAIL eszsl")


@pytest.mark.parametrize("part", [*BUILT_IN, "read-ahead", "encoder", "finetune"])
def test_it_passes_under_cudas_rules(part, monkeypatch, capsys):
    # The stand-in draws the CPU's numbers, so the same seed gives the same score.
    monkeypatch.setattr(gpu_check, "CPU_SEEDS", 1)
    if part == "encoder":
        pytest.importorskip("transformers").ViTModel  # noqa: B018
    with cuda_rules(), few_episodes():
        status = gpu_check.main([part, *QUICK])
    printed = capsys.readouterr().out
    assert status == 0, printed
    assert printed.startswith(f"ok   {part}")


def test_bench_keeps_cudas_rules():
    size = Size(features=16, regions=4, attributes=6, seen=5, unseen=3, hidden=16)
    with cuda_rules():
        assert run_bench(torch.device("cuda"), repeats=1, size=size).hardware == "CUDA's rules"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: there.numpy(),
        lambda there: torch.ones(2)[there.long()],
        lambda there: torch.cat([there.cpu(), there]),
        lambda there: torch.rand(2, generator=torch.Generator("cuda")),
        lambda there: there.normal_(generator=torch.Generator()),
    ],
)
def test_the_rules_catch_a_mistake(mistake):
    with cuda_rules():
        there = torch.ones(2, device="cuda") * torch.tensor(0.5)
        assert there[torch.tensor([0])].is_cuda
        with pytest.raises((RuntimeError, TypeError), match=r"device|generator"):
            mistake(there)


def test_a_graph_keeps_the_python_numbers_that_it_was_captured_with():
    with cuda_rules():
        total, amounts = torch.zeros(1, device="cuda"), iter([1, 10, 100, 1000])
        random = torch.Generator("cuda")
        step = partial(Graphs(random, Workers(), wanted=True), lambda: total.add_(next(amounts)))
        for _ in range(4):
            step()
        assert total.item() == 211
