"""Check every method on a GPU against the CPU, with and without CUDA graphs, then time the steps.

It needs only what `zslray.experiment` needs, so neither Ray nor MLflow: `make gpu-check`.

The two devices draw different random numbers. So a GPU's score must lie among the CPU's seeds',
within POINTS, and its model must classify on the CPU as it did on the GPU.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import torch

from zslray.data.store import EMBEDDED, open_dataset
from zslray.experiment.bench.timing import run_bench
from zslray.experiment.loop import Run
from zslray.experiment.model_files import read_model
from zslray.experiment.record import RunRecord
from zslray.experiment.scoring import predict, score
from zslray.experiment.spec import plan_run
from zslray.methods.registry import METHODS, find_method
from zslray.storage import Workspace

CPU = torch.device("cpu")
CPU_SEEDS = 3
POINTS = 8.0
RELOADED_POINTS = 0.5


def train(workspace, method, settings, device, seed):
    """A run's test/zsl, and that of its stored model on the CPU."""
    dataset, name = open_dataset(workspace, EMBEDDED), f"run{len(workspace.runs.names())}"
    spec = plan_run(method, dataset, settings, name=name, data=EMBEDDED, seed=seed)
    run = Run(record := RunRecord.start(workspace, spec), dataset, workspace, device)
    *_, last = run.rounds()
    stored, problem = read_model(record.model_folder), run.problem
    reloaded = score(predict(stored, problem.held_out, problem.held_out_labels))
    return last.metrics["test/zsl"], reloaded["zsl"]


def check(workspace, method, device, recipe):
    """Print a line for each way to run the method on the device, and return whether all passed."""
    trainer = find_method(method)
    settings = dict(trainer.recipes.get(recipe, trainer.recipes["tiny"]))
    on_cpu = [train(workspace, method, settings, CPU, seed)[0] for seed in range(CPU_SEEDS)]
    low, high, passed = min(on_cpu), max(on_cpu), True
    has_graphs = "cuda_graphs" in trainer.config_type.model_fields
    for change in [{"cuda_graphs": False}, {"cuda_graphs": True}] if has_graphs else [{}]:
        started = time.monotonic()
        try:
            zsl, reloaded = train(workspace, method, settings | change, device, 0)
            good = low - POINTS <= zsl <= high + POINTS and abs(zsl - reloaded) <= RELOADED_POINTS
            found = f"{zsl:.1f} on {device}, {reloaded:.1f} reloaded, {low:.1f}-{high:.1f} on cpu"
        # One method's fault must not hide the others' results.
        except Exception as error:
            good, found = False, repr(error)
        seconds = time.monotonic() - started
        print("ok  " if good else "FAIL", method, change or "", found, f"({seconds:.0f} s)")
        passed &= good
    return passed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--device", default="cuda", help="cpu tries this script without a GPU")
    parser.add_argument("--recipe", default="demo", help="for methods that have it; else tiny")
    parser.add_argument("--no-bench", action="store_true")
    options = parser.parse_args(arguments)
    device = torch.device(options.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no CUDA on this machine.")
    with tempfile.TemporaryDirectory() as home:
        passed = [check(Workspace(Path(home)), m, device, options.recipe) for m in options.methods]
    if not options.no_bench:
        for name, value in asdict(run_bench(device, repeats=3)).items():
            print(name, value)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
