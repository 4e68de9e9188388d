import sys

from benchmarks import gpu_check
from tests.processes import Process

ON_CPU = ["--device", "cpu", "--recipe", "tiny", "--no-bench"]


def test_it_needs_neither_ray_nor_mlflow():
    absent = "import sys; sys.modules.update(ray=None, mlflow=None, optuna=None, typer=None)"
    script = f"{absent}\nfrom benchmarks.gpu_check import main\nsys.exit(main(sys.argv[1:]))"
    with Process(sys.executable, "-c", script, "eszsl", "dazle", *ON_CPU) as run:
        assert run.status() == 0, run.err
        assert [line.split()[:2] for line in run.out.splitlines()] == [
            ["ok", "eszsl"],
            *[["ok", "dazle"]] * 2,
        ]


def test_a_score_far_from_the_cpus_fails(monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "POINTS", -1)
    assert gpu_check.main(["eszsl", *ON_CPU]) == 1
    assert capsys.readouterr().out.startswith("FAIL eszsl")
