import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mammoqc.errors import MammoqcError
from mammoqc.inference.backbone import WEIGHTS


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The place of the weights on a mirror that runs on loopback."""
    weights = (
        tmp_path / "hub" / WEIGHTS.repository / "resolve" / WEIGHTS.revision / "model.safetensors"
    )
    weights.parent.mkdir(parents=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MAMMOQC_DOWNLOADS", str(tmp_path / "downloads"))
        yield weights
        server.shutdown()


@pytest.fixture(scope="module")
def real_weights():
    return WEIGHTS.fetch().read_bytes()


def test_weights_are_fetched_once_and_again_if_damaged(real_weights, hub):
    hub.write_bytes(real_weights)
    WEIGHTS.fetch().write_bytes(b"damaged")
    assert WEIGHTS.fetch().read_bytes() == real_weights
    hub.unlink()
    assert WEIGHTS.fetch().read_bytes() == real_weights


def test_other_weights_are_refused_and_not_kept(hub, tmp_path):
    hub.write_bytes(b"something else")
    with pytest.raises(MammoqcError, match="fails its checksum"):
        WEIGHTS.fetch()
    assert not list((tmp_path / "downloads").iterdir())


def test_a_failed_download_says_what_to_do(hub):
    with pytest.raises(MammoqcError, match=r"404.*mammoqc starter --out"):
        WEIGHTS.fetch()
