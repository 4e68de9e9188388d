"""Zero-shot learning on Ray, Optuna and MLflow.

`__init__.pyi` lists the public names. Each is imported on first use, so `import zslray` is instant.
"""

import ast
import os
from pathlib import Path
from typing import Any

__version__ = "0.4.0"

# Read as PyTorch loads. Threads that spin while they wait starve a second command on the machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

_MODULES = {
    line.names[0].name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zslray' has no attribute {name!r}")
    return getattr(__import__(f"zslray.{_MODULES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
