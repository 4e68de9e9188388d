"""The manual's commands run, or at least parse, and its links lead somewhere."""

import math
import re
import shlex
import shutil
import subprocess
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from typer.main import get_command

import zslray
from tests.processes import ROOT
from tests.tiny_backbones import colour_folders, tiny_image_text_model, tiny_text_encoder
from zslray.cli import build_app
from zslray.methods.registry import METHODS, find_method

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
APP = get_command(build_app())
PLACEHOLDER = re.compile(r"(?<![\w/.-])[A-Z]+(?![\w/-])")
NOT_RUN = {"bench", "demo", "jobs", "reproduce", "review", "submit", "ui"}
"""These need a cluster, or take minutes at any size, and have tests of their own."""


def blocks(page, language):
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.S | re.M)
    return [text for each, text in fenced if each == language]


def shell_lines(page):
    """Each line's words, without variables before them or a redirection after."""
    text = "".join(blocks(page, "sh"))
    text += "".join(block for block in blocks(page, "") if re.search(r"(^| )zslray ", block, re.M))
    lines = re.sub(r"^(\w+=\S* )+| > .*| &( .*)?$", "", text.replace("\\\n", ""), flags=re.M)
    return list(filter(None, (shlex.split(line, comments=True) for line in lines.splitlines())))


def parse(words, whole=True):
    """What the real parser makes of a command. A synopsis is given values for its placeholders."""
    line = re.sub(r"[][…]|\.\.\.|\|\S+| \| .*", "", " ".join(words[1:]))
    if line != " ".join(words[1:]) or PLACEHOLDER.search(line):
        words = ["zslray", *PLACEHOLDER.sub("1", line).split()]
    command, rest = APP, words[1:]
    while rest and rest[0] in getattr(command, "commands", ()):
        command = command.commands[rest.pop(0)]
    assert not (hasattr(command, "commands") and rest and rest[0][0] != "-"), words
    if not whole:
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in rest if word.startswith("--")} <= {*options, "--help"}, words
        return {}
    return command.make_context(command.name, rest).params


def values(given, *keys):
    """Those of these parameters, each of which may take one value or several."""
    found = [given.get(key) or () for key in keys]
    return {value for each in found for value in ([each] if isinstance(each, str) else each)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_name_what_exists(page):
    for quoted in re.findall(r"`(zslray [^`]*)`", page.read_text()):
        parse(quoted.split(), whole=False)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    for words in shell_lines(page):
        for word in words:
            if re.fullmatch(r"(jobs|benchmarks)/.*\.\w+|cluster\.yaml", word):
                assert (ROOT / word).is_file(), words
        if words[0] == "make":
            assert words[1] in targets
        if words[0] != "zslray":
            continue
        given = parse(words)
        names = values(given, "method", "space")
        if methods := [find_method(name) for name in names if name in METHODS]:
            recipes = {recipe for method in methods for recipe in method.recipes}
            searches = re.findall(r"--name (\S+)", page.read_text())
            assert values(given, "recipe") <= {"1", *recipes, *searches}, words
            keys = {pair.partition("=")[0].rpartition(".")[2] for pair in values(given, "settings")}
            fields = {key for method in methods for key in method.config_type.model_fields}
            assert keys <= {"1", *fields}, words
    if script := "".join(blocks(page, "sh")):
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    """A tiny form of each file that the manual speaks of."""
    folder = tmp_path_factory.mktemp("manual")
    colours = {f"bird {n}": [30 + 190 * (n >> bit & 1) for bit in range(3)] for n in range(1, 8)}
    rows = [f"{name},{','.join(map(str, colour))}\n" for name, colour in colours.items()]
    colour_folders(folder / "birds", 6, dict(list(colours.items())[:5]))
    for name in ("corrected", "new", "photos", "right", "survey", "unsorted"):
        colour_folders(folder / name, 2, colours)
    texts = {
        **dict.fromkeys(["class_attributes.csv", "birds.csv"], "class,r,g,b\n" + "".join(rows)),
        "names.txt": "\n".join(colours),
        "topics.txt": "bill\nlamp\nleak",
        "more.csv": "class,r,g,b\ndodo,90,90,90\n",
        "topics.csv": "class,description\nbill,a late bill\nlamp,no light\nleak,some water\n",
        "tickets.csv": "text,label\n"
        + "".join(f"my {w} {n},{w}\n" for w in ("bill", "lamp") for n in "uvwxyz"),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    options = {
        "backbone": tiny_image_text_model(folder / "backbone"),
        "recipe": "tiny",
        "trials": "2",
    }
    return folder, options | {"text_encoder": tiny_text_encoder(folder / "encoder")}


def examples(page):
    """Its zslray commands, but for synopses and those that need a benchmark's files."""
    lines = (words for words in shell_lines(page) if words[0] == "zslray")
    whole = (words for words in lines if not any(map(PLACEHOLDER.search, words)))
    return [words for words in whole if words[1] not in NOT_RUN and "cub" not in words]


WALKS = {
    "README.md": True,
    "docs/search.md": True,
    "docs/api.md docs/scikit-learn.md": True,
    "docs/tutorial.md docs/predict.md": False,
    "docs/label.md": False,
    "docs/data.md": False,
}
"""Pages that are followed one after the other, and whether their Python is run too."""


@pytest.mark.parametrize("page", " ".join(WALKS).split())
def test_the_examples_files_are_at_hand(page, own_files):
    keys = ("directory", "samples", "attributes", "classes", "examples", "pool", "inputs")
    for words in examples(ROOT / page):
        given = {key: str(v) if isinstance(v, Path) else v for key, v in parse(words).items()}
        assert all((own_files[0] / file).exists() for file in values(given, *keys)), words


@pytest.mark.slow
@pytest.mark.parametrize("names", WALKS)
def test_the_examples_run(names, private_ray, cli, mlflow_db, own_files, tmp_path, monkeypatch):
    """Each after the last, as a reader would type them. Own data gets tiny models and recipes."""
    monkeypatch.chdir(shutil.copytree(own_files[0], tmp_path / "here"))
    # Starting a second worker takes longer than these searches do.
    monkeypatch.setattr(zslray, "tune", partial(zslray.tune, parallel=1))
    pages = [ROOT / name for name in names.split()]
    lines = [words for page in pages for words in examples(page)]
    assert lines or WALKS[names]
    for index, space in enumerate(blocks(pages[0], "yaml")):
        Path(f"{index}.yaml").write_text(space)
        lines.append(f"zslray tune {index}.yaml --data digit-sets --recipe tiny --trials 1".split())
    for line in lines:
        # The recipe `demo` takes minutes, and has a test of its own.
        given = parse(words := ["tiny" if word == "demo" else word for word in line])
        # A search's name alone extends one that an earlier line began.
        embedded = given.get("data") == "digit-sets" or words[1:3] == ["tune", "--name"]
        tiny = {key: value for key, value in own_files[1].items() if key in given and not embedded}
        if words[1] == "tune":
            # A share of the trials, so that a line that extends a search still has more.
            tiny = {"trials": math.ceil((given["trials"] or 6) / 3), "parallel": 1} | tiny
        if "backbone" in tiny and words[2].endswith(".csv"):
            tiny["backbone"] = own_files[1]["text_encoder"]
        tiny = {f"--{key.replace('_', '-')}": value for key, value in tiny.items()}
        kept = [word for before, word in pairwise(words) if not {before, word} & tiny.keys()]
        printed = cli(*kept, *(f"{option}={value}" for option, value in tiny.items()))
        assert printed.status == 0, (words, printed.err)
        assert "zsl" in printed.out or not embedded, words

    for page in pages * WALKS[names]:
        assert blocks(page, "python")
        for block in blocks(page, "python"):
            exec(block.replace('"demo"', '"tiny"'), {})
    assert cli("runs", "list", "--json").json["runs"] or names == "docs/data.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
