"""Results that no run stands behind."""

from dataclasses import replace
from itertools import product

from zslray.experiment.sweep import Cell
from zslray.reports.result import RunResult, mean_result
from zslray.reports.sweep import sweep_result


def result(name, zsl, *, seed=0, fingerprint="aaa", fold=None, more=None, refit=False, **settings):
    metrics = {"test/zsl" if fold is None else "val/zsl": zsl, **(more or {})}
    settings = {"pool": "none", "prior": "cpe", "hidden": "8"} | settings
    scored_on = "test" if fold is None else f"validation fold {fold}"
    about = {"method": "method", "data": "data", "fingerprint": fingerprint, "seed": seed}
    return RunResult(
        name, None, metrics, None, scored_on=scored_on, settings=settings, refitted=refit, **about
    )


def seeds(group, *scores):
    runs = (
        result(f"{group}-seed{seed}", zsl, seed=seed, more={"test/harmonic": zsl / 2})
        for seed, zsl in enumerate(scores)
    )
    return [replace(run, group=group) for run in runs]


def swept(fold=0, **vary):
    """Each cell scores its place, and its second seed two more."""
    cells = []
    for place, values in enumerate(product(*vary.values())):
        settings = dict(zip(vary, values, strict=True))
        runs = [result("run", place + more, fold=fold, **settings) for more in (0, 2)]
        cells.append((Cell(method="m", data="d", settings=settings), mean_result("cell", runs)))
    return sweep_result("grid", None, cells)
