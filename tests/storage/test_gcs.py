import pytest

import zslray
from tests.processes import gcs_server


@pytest.mark.slow
def test_a_search_lives_and_is_removed_in_googles_store(private_ray, mlflow_db, monkeypatch):
    with gcs_server() as uri:
        monkeypatch.setenv("ZSLRAY_STORAGE", uri)
        study = zslray.tune("eszsl", "digit-sets", trials=2, name="s", parallel=1)
        assert zslray.load_model("s").config.feature_ridge == study.best["feature_ridge"]
        assert len(zslray.remove_run("s")) == 4
        assert zslray.list_runs(trials=True) == []
