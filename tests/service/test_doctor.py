import socket
import ssl
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from mammoqc_service.delivery.objects import SOP_CLASSES
from mammoqc_service.doctor import examine
from mammoqc_service.settings import Settings
from mammoqc_service.store import properties
from mammoqc_service.store.database import TRUSTED_TIME
from mammoqc_service.store.storage import Storage
from testkit.destinations import SECRET, Archive, WebServer, tarpit
from testkit.orthanc import Orthanc
from testkit.servers import free_port
from testkit.service import ROOT


@pytest.fixture
def doctor(tmp_path):
    """Gives each part's finding as "STATE: TEXT". The role `api` loads no model."""

    def doctor(role="api", **changes):
        ports = {"http_port": free_port(), "dicom_port": free_port()}
        settings = Settings(**{"data_dir": tmp_path / "data", "min_free_mb": 1, **ports} | changes)
        return {each.part: f"{each.state}: {each.text}" for each in examine(settings, role)}

    return doctor


@pytest.fixture
def storage(tmp_path, database_url):
    opened = Storage(Settings(data_dir=tmp_path / "data", database_url=database_url))
    yield opened
    opened.database.close()


@pytest.fixture(scope="module")
def orthanc():
    with Orthanc({"MAMMOQC": free_port()}, DicomCheckCalledAet=True) as server:
        yield server


def says(finding, state, *words):
    return finding.startswith(f"{state}: ") and all(word in finding for word in words)


def test_a_new_installation_passes_and_nothing_is_created(doctor, bundle, tmp_path):
    found = doctor("serve", model=bundle)
    parts = ["settings", "model", "database", "spool", "disk", "clock", "HTTP port", "DICOM port"]
    assert list(found) == parts
    assert all(says(finding, "ok") for finding in found.values()), found
    assert list(tmp_path.iterdir()) == []


def test_the_command_names_every_failure_and_no_secret(site, tmp_path):
    away = f"127.0.0.1:{free_port()}"
    role = site.role(
        "serve",
        model=tmp_path / "no-model",
        provider="cuda",
        database_url=f"postgresql://user:hunter2@{away}/name",
        stow_url=f"http://user:hunter2@{away}/dicom-web",
        webhooks=f"http://{away}/hunter2",
        webhook_secret=SECRET,
    )
    done = role.run("doctor")
    assert done.returncode == 1
    assert done.stdout.endswith("Mend these first: model, GPU, database, STOW-RS, webhook.\n")
    assert "hunter2" not in done.stdout
    assert done.stderr == ""


def test_a_gpu_that_is_missing(doctor, bundle, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    found = doctor("serve", model=bundle, provider="cuda")
    assert says(found["model"], "ok")
    assert says(found["GPU"], "failed", "CUDA", "MAMMOQC_PROVIDER=cpu")


def test_settings_that_are_misspelt_or_missing(doctor, monkeypatch):
    monkeypatch.setenv("MAMMOQC_ALOWED_AES", "PACS")
    assert says(doctor()["settings"], "warning", "Did you mean MAMMOQC_ALLOWED_AES?")
    assert says(doctor(host="0.0.0.0")["settings"], "failed", "MAMMOQC_API_TOKENS")


def test_a_port_that_another_program_has(doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        found = doctor(http_port=taken.getsockname()[1])
    assert says(found["HTTP port"], "failed", "already in use", "MAMMOQC_HTTP_PORT")


def test_a_database_with_its_spool_and_with_another(doctor, storage, database_url, tmp_path):
    before = set(tmp_path.glob("data/spool/**/*"))
    found = doctor(database_url=database_url)
    assert all(says(found[part], "ok") for part in ("database", "spool", "clock")), found
    assert set(tmp_path.glob("data/spool/**/*")) == before
    wrong = doctor(database_url=database_url, spool=str(tmp_path / "other"))
    assert says(wrong["spool"], "failed", "adopt-spool")


def test_a_clock_that_went_back(doctor, storage, database_url):
    with storage.database.write() as tx:
        properties.put(tx, TRUSTED_TIME, (tx.clock + timedelta(hours=2)).isoformat())
    assert says(doctor(database_url=database_url)["clock"], "failed", "behind", "trust-clock")


def test_an_old_database_is_not_migrated(doctor, tmp_path):
    zipfile.ZipFile(ROOT / "tests/service/release_0_2_0/data.zip").extractall(tmp_path)
    folder = next(tmp_path.rglob("mammoqc.db")).parent
    for _ in range(2):
        assert says(doctor(data_dir=folder)["database"], "warning", "0006", "mammoqc migrate")


def test_a_database_that_is_read_only(doctor, postgresql):
    url = postgresql.new_database() + "?options=-c%20default_transaction_read_only%3Don"
    assert says(doctor(database_url=url)["database"], "failed", "read-only")


def test_a_data_folder_that_cannot_be_written(doctor, tmp_path):
    (tmp_path / "data").touch()
    found = doctor()
    assert says(found["database"], "failed", "MAMMOQC_DATA_DIR")
    assert says(found["spool"], "failed", "MAMMOQC_DATA_DIR")


def test_a_full_disk(doctor):
    assert says(doctor(min_free_mb=10**12)["disk"], "failed", "images are refused")


def test_s3(doctor, s3, monkeypatch):
    place = {"spool": f"s3://{s3.bucket}/doctor", "s3_endpoint_url": s3.endpoint}
    for name, value in s3.credentials.items():
        monkeypatch.setenv(name, value)
    assert says(doctor(**place)["spool"], "ok", "written, read and deleted")
    assert s3.keys("doctor") == []
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert says(doctor(**place)["spool"], "failed", "AWS credentials")


def test_redis(doctor, redis):
    assert says(doctor()["Redis"], "failed", "needs MAMMOQC_REDIS_URL")
    assert says(doctor(redis_url=redis.url)["Redis"], "ok")
    redis.stop()
    assert says(doctor(redis_url=redis.url)["Redis"], "failed", "Check the host")


def test_a_real_pacs_is_given_nothing(doctor, orthanc):
    found = doctor(pacs=orthanc.address, stow_url=orthanc.dicomweb_url)
    assert says(found["PACS"], "ok", "report, key_object, capture", "answers C-ECHO")
    assert says(found["STOW-RS"], "ok")
    assert orthanc.find() == []


def test_mistakes_in_the_address_of_a_real_pacs(doctor, orthanc):
    found = doctor(pacs=orthanc.address.replace("ORTHANC", "OTHER"), stow_url=f"{orthanc.url}/web")
    assert says(found["PACS"], "failed", "rejected the association", "MAMMOQC_PACS")
    assert says(found["STOW-RS"], "failed", "root of the DICOMweb service")
    assert says(doctor(pacs=f"PACS@127.0.0.1:{free_port()}")["PACS"], "failed", "Cannot connect")


def test_a_pacs_that_lacks_a_class(doctor):
    with Archive(without=[SOP_CLASSES["key_object"]]) as archive:
        mend = "MAMMOQC_PACS_OBJECTS=report,capture"
        assert says(doctor(pacs=archive.address)["PACS"], "failed", "Key Object Selection", mend)
        mended = doctor(pacs=archive.address, pacs_objects="report,capture")
        assert says(mended["PACS"], "warning", "does not answer C-ECHO")


def test_a_port_that_speaks_neither_dicom_nor_http(doctor):
    with tarpit() as port:
        at = f"127.0.0.1:{port}"
        found = doctor(pacs=f"PACS@{at}", stow_url=f"http://{at}", delivery_timeout_seconds=1)
    assert says(found["PACS"], "failed", "no DICOM answer")
    assert says(found["STOW-RS"], "failed", "MAMMOQC_STOW_URL")


@pytest.mark.parametrize(
    ("answer", "state", "words"),
    [
        (401, "failed", "MAMMOQC_STOW_TOKEN"),
        ((200, {}, b"<HTML>Sign in</HTML>"), "failed", "not as STOW-RS does"),
        (503, "warning", "503"),
    ],
)
def test_answers_of_stow(doctor, answer, state, words):
    with WebServer(lambda request: answer) as server:
        assert says(doctor(stow_url=server.url)["STOW-RS"], state, words)


def test_a_webhook_over_tls_gets_no_event(doctor, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with WebServer(tls=context) as server:
        webhook = {"webhooks": server.url, "webhook_secret": SECRET}
        assert says(doctor(**webhook)["webhook"], "failed", "MAMMOQC_DELIVERY_TLS_CA")
        found = doctor(**webhook, delivery_tls_ca=tmp_path / "ca.pem")
    assert says(found["webhook"], "ok")
    assert says(found["delivery authority"], "ok")
    assert server.requests == []


@pytest.mark.parametrize(
    ("first_day", "last_day", "state", "words"),
    [
        (-9, 90, "ok", "valid until"),
        (-9, 10, "warning", "expires on"),
        (-9, -1, "failed", "expired on"),
        (1, 90, "failed", "Check the clock"),
    ],
)
def test_a_certificates_dates(doctor, tmp_path, first_day, last_day, state, words):
    start, end = (datetime.now(UTC) + timedelta(days=days) for days in (first_day, last_day))
    issued = trustme.CA().issue_cert("localhost", not_before=start, not_after=end)
    issued.private_key_and_cert_chain_pem.write_to_path(file := tmp_path / "both.pem")
    assert says(doctor(http_tls_cert=file, http_tls_key=file)["HTTP certificate"], state, words)


def test_a_key_of_another_certificate(doctor, tmp_path):
    authority = trustme.CA()
    authority.issue_cert("localhost").cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    authority.issue_cert("localhost").private_key_pem.write_to_path(tmp_path / "key.pem")
    found = doctor(dicom_tls_cert=tmp_path / "cert.pem", dicom_tls_key=tmp_path / "key.pem")
    assert says(found["DICOM certificate"], "failed", "the key must match")
