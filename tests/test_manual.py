"""The manual's examples run as written, and its links lead somewhere."""

import re
import shlex

import pytest

from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "docs/search.md", "docs/api.md"])
def test_the_examples_run(name, private_ray, cli, mlflow_db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / name
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if line.startswith("zslray ") and "digit-sets" in line]
    for index, space in enumerate(blocks(page, "yaml")):
        (tmp_path / f"{index}.yaml").write_text(space)
        commands.append(f"zslray tune {index}.yaml --data digit-sets --recipe tiny --trials 1")
    for command in commands:
        printed = cli(*shlex.split(command, comments=True)[1:])
        assert (printed.status, "zsl" in printed.out) == (0, True), command + printed.err

    assert blocks(page, "python")
    for block in blocks(page, "python"):
        exec(block, {})
    assert cli("runs", "list", "--json").json["runs"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
