import subprocess
import sys

import pytest

import zslray
from zslray.cli import COMMANDS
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
