import pytest

from tests.tiny_backbones import tiny_image_text_model, tiny_text_encoder


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    return tiny_image_text_model(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return tiny_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def brief_uploads(mlflow_db, monkeypatch):
    """Runs go to MLflow without their figures and their model, which take most of a test's time.

    A test that asks for `mlflow_db` alone uploads everything.
    """
    monkeypatch.setattr("zslray.reports.run.run_figures", lambda _: ())
    monkeypatch.setattr("zslray.tracking.pyfunc.log_model", lambda *_: None)
