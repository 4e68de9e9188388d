"""Zero-shot learning on Ray, Optuna and MLflow.

These names are the public API. Each is imported on first use, so `import zslray` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zslray.data.dataset import Dataset as Dataset
    from zslray.errors import InputError as InputError
    from zslray.errors import TrainingError as TrainingError
    from zslray.methods.config import Config as Config
    from zslray.methods.model import Model as Model
    from zslray.methods.model import Scores as Scores
    from zslray.methods.trainer import Trainer as Trainer

_MODULES = {
    "Config": "methods.config",
    "Dataset": "data.dataset",
    "InputError": "errors",
    "Model": "methods.model",
    "Scores": "methods.model",
    "Trainer": "methods.trainer",
    "TrainingError": "errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zslray' has no attribute {name!r}")
    return getattr(import_module(f"zslray.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
