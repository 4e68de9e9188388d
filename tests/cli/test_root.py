import subprocess
import sys

import pytest
from typer.main import get_command

import zslray
from zslray.cli import COMMANDS, build_app
from zslray.cli.output import print_table

IMPORTED = """
import sys
from zslray.cli import main
try:
    main(sys.argv[1:])
finally:
    heavy = {"mlflow", "numpy", "optuna", "pandas", "ray", "torch"}
    print("imported:", *sorted(heavy & set(sys.modules)))
"""


@pytest.mark.parametrize(
    ("arguments", "status", "imported"),
    [
        ("--help", 0, "imported:"),
        ("tune eszsl --data digit-sets --set margn=1", 2, "imported: numpy pandas torch"),
    ],
)
def test_help_and_mistakes_wait_for_no_heavy_import(arguments, status, imported):
    zslray.show_data("digit-sets")  # Or the child would spend seconds on making it.
    command = [sys.executable, "-c", IMPORTED, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, imported)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    printed = cli(name, "--help")
    assert (printed.status, "Usage" in printed.out) == (0, True)


def test_users_text_is_never_markup(capsys):
    print_table(["[bold]a"], [["[/red] :smile:"]], title="[link=x]t")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("[bold]a", "[/red] :smile:", "[link=x]t"))


def leaves(command, *words):
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaves(inner, *words, name)


def test_every_command_refuses_a_repeated_option_that_takes_one_value():
    tried = set()
    for words, command in leaves(get_command(build_app())):
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                name = option.opts[0]
                with pytest.raises(zslray.InputError, match=f"^{name} takes one value"):
                    command.make_context(words[-1], [name, "1", f"{name}=2"])
                tried.add(" ".join([*words, name]))
    assert {"train --data", "data import table --name", "jobs logs --address"} <= tried


def test_a_setting_has_one_value_and_a_list_may_be_repeated(cli):
    train = ["train", "eszsl", "--data", "digit-sets"]
    for more in (["--data", "b"], ["--set", "margin=1", "--set", "margin=2"]):
        printed = cli(*train, *more)
        assert (printed.status, "takes one value" in printed.err) == (2, True)
    sweep = get_command(build_app()).commands["sweep"]
    words = ["eszsl", "--data", "a", "b", "--data", "c", "--json", "--json", "--name", "--name"]
    assert list(sweep.make_context("sweep", words).params["data"]) == ["a", "b", "c"]
