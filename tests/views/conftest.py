import huggingface_hub
import pytest

from tests.views.encoders import write_tiny_encoders


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return write_tiny_encoders(tmp_path_factory.mktemp("models"))


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args: None)
