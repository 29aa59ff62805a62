import re
import socket
import subprocess
import sys

import pytest

from mammoqc.errors import MammoqcError
from mammoqc_service.settings import Settings, misspelt, variable
from testkit.senders import image, to_bytes
from testkit.servers import PATIENCE, free_port, until

from .stand_in import STAND_IN, WEIGHTS

TOKEN = "a:admin:a-long-and-private-secret"


def refusal(site, command="serve", **settings):
    role = site.role(command, **settings).launch()
    assert role.process.wait(PATIENCE) == 1
    assert "Traceback" not in role.log
    return role.log.splitlines()[-1]


@pytest.mark.parametrize(
    ("command", "settings", "missing"),
    [
        ("serve", {}, "MAMMOQC_API_TOKENS and MAMMOQC_ALLOWED_AES"),
        ("serve", {"api_tokens": TOKEN}, "until MAMMOQC_ALLOWED_AES"),
        ("api", {"allowed_aes": "PACS"}, "until MAMMOQC_API_TOKENS"),
        ("listener", {"api_tokens": TOKEN}, "until MAMMOQC_ALLOWED_AES"),
    ],
)
def test_another_address_is_refused_until_it_is_guarded(site, command, settings, missing):
    assert missing in refusal(site, command, host="0.0.0.0", **settings)


@pytest.mark.parametrize("name", ["sites", "drift_silent_days_by_device"])
def test_bad_json_is_blamed_on_its_own_setting(monkeypatch, name):
    monkeypatch.setenv(f"MAMMOQC_{name.upper()}", "{oops")
    with pytest.raises(MammoqcError, match=f"MAMMOQC_{name.upper()}: not a JSON object"):
        Settings.load()


def test_a_port_in_use(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = refusal(site, dicom_port=taken.getsockname()[1])
    assert re.search("already in use.*MAMMOQC_DICOM_PORT", message)


def test_a_bad_bundle(site, tmp_path):
    assert "no-such-model" in refusal(site, model=tmp_path / "no-such-model")


def test_a_model_that_loads_but_cannot_score(site):
    site.environment = {"STAND_IN_ERROR": "cuDNN is missing"}
    assert "cuDNN is missing" in refusal(site, module=STAND_IN)


@pytest.fixture
def hub(site, bundle, tmp_path):
    """Where the starter model's weights come from. The test answers for it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        site.settings |= {"model": None, "downloads": tmp_path / "downloads"}
        site.environment = {
            "STAND_IN_STARTER": str(bundle),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.getsockname()[1]}",
            "no_proxy": "127.0.0.1",
        }
        yield server


def test_the_start_waits_for_the_starter_model_and_names_a_failed_download(site, hub):
    def download(answer):
        role = site.role("serve", module=STAND_IN).launch()
        with hub.accept()[0] as connection:
            connection.recv(4096)
            assert not role.events("ready")
            connection.sendall(answer)
        return role

    failed = download(b"HTTP/1.0 503 Away\r\n\r\n")
    assert failed.process.wait(PATIENCE) == 1
    assert re.search("starter model.*503.*--model", failed.log.splitlines()[-1])
    service = download(b"HTTP/1.0 200 OK\r\n\r\n" + WEIGHTS).ready()
    assert service.post(to_bytes(image())).json()["status"] == "scored"


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_signal_ends_a_start_that_is_downloading(site, hub, redis, command):
    role = site.role(command, module=STAND_IN, redis_url=redis.url).launch()
    with hub.accept()[0] as connection:
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        until(lambda: list(site.settings["downloads"].glob("*.partial")))
        assert role.stop() == 0
    assert list(site.settings["downloads"].iterdir()) == []
    assert "cannot download" not in role.log


def test_missing_cuda_is_an_error(site):
    site.environment = {"CUDA_VISIBLE_DEVICES": ""}
    assert "CUDA" in refusal(site, provider="cuda")


def test_a_role_without_redis(site):
    assert "MAMMOQC_REDIS_URL" in refusal(site, "worker")


def test_a_database_that_is_away(site, redis):
    url = f"postgresql://user:hunter2@127.0.0.1:{free_port()}/name"
    message = refusal(site, "api", database_url=url, redis_url=redis.url)
    assert "cannot open the database" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("http_port", "tcp://hunter2"),
        ("api_tokens", "name:admin:hunter2"),
        ("api_tokens", "name:everything:hunter2hunter2hunter2"),
        ("api_tokens", "hunter2hunter2hunter2"),
        ("database_url", "mysql://user:hunter2@host/name"),
        ("allowed_aes", "LONGER THAN SIXTEEN"),
        ("dicom_allowed_addresses", "pacs.example"),
        ("sites", "PACS=North"),
        ("sites", '{"PACS": "North"}'),
        ("keep_scored_days", "-1"),
        ("keep_scored_days", "nan"),
        ("http_tls_cert", __file__),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(variable(name), value)
    with pytest.raises(MammoqcError, match=variable(name)) as refused:
        Settings.load()
    assert "hunter2" not in str(refused.value)


def test_options_win_over_variables_and_a_misspelt_variable_is_noticed(monkeypatch):
    for name in ("HTTP_PORT", "DICOM_PORT", "KEEP_SCORE_DAYS"):
        monkeypatch.setenv(f"MAMMOQC_{name}", "1")
    settings = Settings.load(http_port=2, dicom_port=None)
    assert (settings.http_port, settings.dicom_port) == (2, 1)
    assert misspelt() == {"MAMMOQC_KEEP_SCORE_DAYS": "MAMMOQC_KEEP_SCORED_DAYS"}


def test_serve_imports_nothing_from_the_cluster_extra():
    modules = (
        "roles",
        "pipeline.worker",
        "rest.app",
        "rest.server",
        "listener",
        "spool.folder",
    )
    code = "".join(f"import mammoqc_service.{name}\n" for name in modules)
    listed = subprocess.check_output(
        [sys.executable, "-c", f"{code}import sys; print(*sys.modules)"]
    )
    assert not {b"celery", b"redis", b"boto3", b"psycopg", b"torch"} & set(listed.split())
