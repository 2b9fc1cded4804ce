import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from planum.core.errors import PlanumError
from planum.tracking.weights import Weights

CONTENT = b"a network"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """A server on this machine, with the list of the paths that it was asked for."""
    pytest.importorskip("pooch")
    monkeypatch.delenv("PLANUM_MODELS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "net.bin").write_bytes(CONTENT)
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_weights_are_downloaded_once_and_again_if_damaged(maker, tmp_path):
    address, asked = maker
    weights = Weights(f"{address}/net.bin", SHA256)
    path = weights.fetch(tmp_path / "kept")
    assert weights.fetch(tmp_path / "kept") == path
    assert asked == ["/net.bin"]
    path.write_bytes(b"a net")
    assert weights.fetch(tmp_path / "kept").read_bytes() == CONTENT


def test_planum_models_is_searched_before_any_download(maker, tmp_path, monkeypatch):
    address, asked = maker
    monkeypatch.setenv("PLANUM_MODELS", str(tmp_path))
    (tmp_path / "net.bin").write_bytes(b"another network of the same name")
    found = Weights(f"{address}/net.bin", SHA256).fetch(tmp_path / "kept")
    assert (found, asked) == (tmp_path / "served" / "net.bin", [])


@pytest.mark.parametrize(
    ("name", "sha256", "cause"),
    [("net.bin", "0" * 64, "another checksum"), ("gone.bin", SHA256, "HTTP 404")],
)
def test_a_failed_download_keeps_nothing_and_names_the_way_out(
    maker, tmp_path, name, sha256, cause
):
    with pytest.raises(PlanumError, match=f"{cause}.*PLANUM_MODELS"):
        Weights(f"{maker[0]}/{name}", sha256).fetch(tmp_path / "kept")
    assert not list((tmp_path / "kept").iterdir())
