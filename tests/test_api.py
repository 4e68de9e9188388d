import ast
import inspect
import re
from pathlib import Path

import pytest

import zslray

ROOT = Path(__file__).parents[1]


def test_the_public_names_are_those_of_the_manual():
    jobs = (ROOT / "docs" / "api.md").read_text()
    cells = re.findall(r"^\| (?:[^`|]*\| )?(`[^|]*)", jobs, re.M)
    # What stands in brackets are a name's own members.
    listed = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)|, a `\w+`", "", " ".join(cells)))
    assert set(listed) == set(zslray.__all__)


@pytest.mark.parametrize("name", zslray.__all__)
def test_a_public_name_has_a_docstring_that_someone_wrote(name):
    """A dataclass that lacks one is given its signature."""
    public = getattr(zslray, name)
    definition = ast.parse(inspect.getsource(public))
    assert ast.get_docstring(definition if inspect.ismodule(public) else definition.body[0])


def test_the_version_is_the_changelogs_newest(cli):
    newest = re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[0]
    assert (zslray.__version__, cli("--version").out) == (newest, f"zslray {newest}\n")
