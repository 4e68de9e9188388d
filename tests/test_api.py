import subprocess
import sys
from pathlib import Path

import zslray

ROOT = Path(__file__).parents[1]


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    for name in zslray.__all__:
        assert getattr(zslray, name).__doc__, name
        assert f"`{name}" in page, name


def test_help_imports_nothing_heavy():
    script = """
import sys, zslray.cli
zslray.cli.build_app()
print(sorted({"torch", "ray", "mlflow", "pandas", "numpy"} & sys.modules.keys()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
