import pytest

from tests.processes import mlflow_runs


@pytest.mark.slow
@pytest.mark.figures
def test_the_demo_searches_trains_and_points_to_the_dashboard(private_ray, cli, mlflow_db):
    printed = cli("demo")
    assert printed.status == 0, printed.err
    rows = [line.split() for line in printed.out.splitlines() if " demo-" in line]
    assert [row[0] for row in rows] == ["eszsl", "prototypes", "composition", "bivaegan"]
    assert min(float(row[1]) for row in rows) > 75
    assert printed.out.endswith(" ui\n")
    ends = {(run.data.tags["state"], run.info.status) for run in mlflow_runs(mlflow_db)[0].values()}
    assert ends - {("pruned", "KILLED")} == {("finished", "FINISHED")}
