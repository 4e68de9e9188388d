"""Zero-shot learning on Ray, Optuna and MLflow.

These names are the public API. Each is imported on first use, so `import zslray` is instant.
"""

import os
from typing import TYPE_CHECKING, Any

# Read as PyTorch loads. Threads that spin while they wait starve a second command on the machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

if TYPE_CHECKING:
    from zslray.data.dataset import Dataset as Dataset
    from zslray.data.samples.arrays import make_dataset as make_dataset
    from zslray.errors import InputError as InputError
    from zslray.errors import TrainingError as TrainingError
    from zslray.experiment.bench.timing import BenchResult as BenchResult
    from zslray.experiment.estimator import ZeroShotClassifier as ZeroShotClassifier
    from zslray.methods import priors as priors
    from zslray.methods.bivaegan.trainer import BiVAEGAN as BiVAEGAN
    from zslray.methods.composition.pursuit import matching_pursuit as matching_pursuit
    from zslray.methods.config import Config as Config
    from zslray.methods.model import Model as Model
    from zslray.methods.model import Scores as Scores
    from zslray.methods.trainer import Trainer as Trainer
    from zslray.reports.comparison import Comparison as Comparison
    from zslray.reports.document import Report as Report
    from zslray.reports.sweep import SweepResult as SweepResult
    from zslray.workflows.bench import bench as bench
    from zslray.workflows.count import count as count
    from zslray.workflows.data import DataInfo as DataInfo
    from zslray.workflows.data import list_data as list_data
    from zslray.workflows.data import load_data as load_data
    from zslray.workflows.data import push_data as push_data
    from zslray.workflows.data import remove_data as remove_data
    from zslray.workflows.data import save_data as save_data
    from zslray.workflows.data import show_data as show_data
    from zslray.workflows.data import skew_data as skew_data
    from zslray.workflows.data_import import download_data as download_data
    from zslray.workflows.data_import import import_dazle as import_dazle
    from zslray.workflows.data_import import import_table as import_table
    from zslray.workflows.data_import import import_xlsa17 as import_xlsa17
    from zslray.workflows.demo import demo as demo
    from zslray.workflows.evaluate import evaluate as evaluate
    from zslray.workflows.extract import extract_features as extract_features
    from zslray.workflows.extract import image_cache as image_cache
    from zslray.workflows.extract import import_deepfashion as import_deepfashion
    from zslray.workflows.extract import import_images as import_images
    from zslray.workflows.jobs import job_logs as job_logs
    from zslray.workflows.jobs import list_jobs as list_jobs
    from zslray.workflows.jobs import stop_job as stop_job
    from zslray.workflows.jobs import submit as submit
    from zslray.workflows.label import LabelResult as LabelResult
    from zslray.workflows.label import label as label
    from zslray.workflows.load_model import load_model as load_model
    from zslray.workflows.methods import list_methods as list_methods
    from zslray.workflows.predict import predict as predict
    from zslray.workflows.report import compare as compare
    from zslray.workflows.report import report as report
    from zslray.workflows.reproduce import reproduce as reproduce
    from zslray.workflows.results import RunResult as RunResult
    from zslray.workflows.results import StudyResult as StudyResult
    from zslray.workflows.review.public import Review as Review
    from zslray.workflows.runs import list_runs as list_runs
    from zslray.workflows.runs import remove_run as remove_run
    from zslray.workflows.sweep import sweep as sweep
    from zslray.workflows.train import train as train
    from zslray.workflows.tune import tune as tune
    from zslray.workflows.ui import ui as ui

_MODULES = {
    "make_dataset": "data.samples.arrays",
    "Dataset": "data.dataset",
    "InputError": "errors",
    "TrainingError": "errors",
    "BenchResult": "experiment.bench.timing",
    "ZeroShotClassifier": "experiment.estimator",
    "priors": "methods",
    "BiVAEGAN": "methods.bivaegan.trainer",
    "matching_pursuit": "methods.composition.pursuit",
    "Config": "methods.config",
    "Model": "methods.model",
    "Scores": "methods.model",
    "Trainer": "methods.trainer",
    "Comparison": "reports.comparison",
    "Report": "reports.document",
    "SweepResult": "reports.sweep",
    "bench": "workflows.bench",
    "DataInfo": "workflows.data",
    "list_data": "workflows.data",
    "load_data": "workflows.data",
    "push_data": "workflows.data",
    "remove_data": "workflows.data",
    "save_data": "workflows.data",
    "show_data": "workflows.data",
    "skew_data": "workflows.data",
    "download_data": "workflows.data_import",
    "import_dazle": "workflows.data_import",
    "import_table": "workflows.data_import",
    "import_xlsa17": "workflows.data_import",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "extract_features": "workflows.extract",
    "image_cache": "workflows.extract",
    "import_deepfashion": "workflows.extract",
    "import_images": "workflows.extract",
    "job_logs": "workflows.jobs",
    "list_jobs": "workflows.jobs",
    "stop_job": "workflows.jobs",
    "submit": "workflows.jobs",
    "LabelResult": "workflows.label",
    "label": "workflows.label",
    "load_model": "workflows.load_model",
    "list_methods": "workflows.methods",
    "predict": "workflows.predict",
    "count": "workflows.count",
    "compare": "workflows.report",
    "report": "workflows.report",
    "reproduce": "workflows.reproduce",
    "RunResult": "workflows.results",
    "StudyResult": "workflows.results",
    "Review": "workflows.review.public",
    "list_runs": "workflows.runs",
    "remove_run": "workflows.runs",
    "sweep": "workflows.sweep",
    "train": "workflows.train",
    "tune": "workflows.tune",
    "ui": "workflows.ui",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zslray' has no attribute {name!r}")
    return getattr(__import__(f"zslray.{_MODULES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
