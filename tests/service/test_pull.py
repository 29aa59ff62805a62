"""`mammoqc pull` against real archives: Orthanc, and DCMTK's."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pydicom
import pytest
import trustme
from pydicom import uid

from mammoqc.files import find_files
from mammoqc_service.pull.destinations import Folder
from mammoqc_service.store.jobs import Priority
from testkit import forms
from testkit.images import phantom, save
from testkit.orthanc import Orthanc
from testkit.pulling import TITLE, archived, arguments, missed, pull, study, uids
from testkit.senders import dcmtk, to_bytes
from testkit.servers import PATIENCE, Server, free_port, program, until
from testkit.service import Installation

SECRET = "a-secret-of-some-length"


@pytest.fixture(scope="module")
def orthanc():
    with Orthanc({TITLE: free_port()}, MaximumStorageCacheSize=0) as server:
        yield server


@pytest.fixture
def pacs(orthanc):
    orthanc.clear()
    return orthanc


@pytest.fixture(params=["get", "move"])
def method(request, orthanc):
    return ("--move-port", orthanc.modalities[TITLE]) if request.param == "move" else ()


def after_images(monkeypatch, count, action):
    """Do something once, when that many images are in the archive."""
    put, done = Folder.put, []

    def counting(*arguments):
        put(*arguments)
        done.append(True)
        if len(done) == count:
            action()

    monkeypatch.setattr(Folder, "put", counting)


def test_it_drains_the_range_into_an_archive_and_then_only_what_is_new(pacs, method, tmp_path):
    first, last = study(StudyDate="20240101"), study(3, one_series=True, StudyDate="20240103")
    beside = {key: last[0].get(key) for key in ("StudyInstanceUID", "StudyDate")}
    series = beside | {"SeriesInstanceUID": last[0].SeriesInstanceUID}
    pacs.add(
        *first,
        *last,
        *study(1, StudyDate="20231231"),
        *study(1, StudyDate="20240104"),
        *study(1, Modality="CT"),
        *study(1, **series, SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing),
        *study(1, **beside, SOPClassUID=uid.BreastTomosynthesisImageStorage, NumberOfFrames=50),
        *study(1, **beside, QualityControlImage="YES"),
        *study(1, **beside, SOPClassUID=uid.SecondaryCaptureImageStorage, Manufacturer="mammoqc"),
        *study(1, **beside, SOPClassUID=uid.EnhancedSRStorage, Modality="SR"),
    )
    run = pull(pacs.address, "--out", tmp_path, *method)
    assert (run.code, run.said) == (
        0,
        "Studies: 2. Images: 5 stored, 0 done before, "
        "3 left out (1 for_processing, 1 not_screening_view, 1 tomosynthesis).\n",
    )
    by_uid = {ds.SOPInstanceUID: ds for ds in archived(tmp_path)}
    assert by_uid == {ds.SOPInstanceUID: ds for ds in first + last}
    assert not any("1.2.826" in str(path) for path in tmp_path.rglob("*"))
    assert b"1.2.826" not in (tmp_path / ".mammoqc-pull" / "journal.sqlite").read_bytes()

    assert "0 stored, 5 done before" in pull(pacs.address, "--out", tmp_path, *method).said
    pacs.add(*(late := study(1, **series)))
    next(find_files([tmp_path])).unlink()
    assert "2 stored, 4 done before" in pull(pacs.address, "--out", tmp_path, *method).said
    assert uids(archived(tmp_path)) == uids(first + last + late)
    assert pull(pacs.address, "--count", "--modality", "any").said == "Studies: 3.\n"


def test_images_come_as_the_pacs_holds_them(pacs, method, tmp_path):
    pixels = phantom(0, shape=(320, 256))
    lossless, lossy = forms.syntax_forms(pixels, tmp_path), forms.lossy_forms(pixels, tmp_path)
    files = [lossless[name] for name in ("implicit", "jpeg-lossless", "jpeg-ls", "rle")]
    held = [pydicom.dcmread(path) for path in (*files, lossy["jpeg-2000-lossy"])]
    held += study(1, SOPClassUID=uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage)
    for ds in held:
        ds.SOPInstanceUID = ds.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    pacs.add(*held)
    assert pull(pacs.address, "--out", tmp_path / "out", *method).code == 0

    def encodings(images):
        return {ds.SOPInstanceUID: (ds.file_meta.TransferSyntaxUID, ds.PixelData) for ds in images}

    assert encodings(archived(tmp_path / "out")) == encodings(held)


def test_an_image_that_the_pacs_cannot_send_is_missed_until_it_can(pacs, method, tmp_path):
    images = study(4, one_series=True)
    pacs.add(*images)
    stored = (path for path in (pacs.folder / "storage").glob("*/*/*"))
    file = next(path for path in stored if images[1].SOPInstanceUID.encode() in path.read_bytes())
    aside = file.rename(pacs.folder / "aside")

    run = pull(pacs.address, "--out", tmp_path, *method)
    assert run.code == 1
    assert "Missed on 2024-01-02, in a study: 1 of a series' images did not arrive" in run.said
    assert uids(archived(tmp_path)) == uids(images[:1] + images[2:])
    assert missed(tmp_path) == [("2024-01-02", images[0].StudyInstanceUID)]

    aside.rename(file)
    assert pull(pacs.address, "--out", tmp_path, *method).code == 0
    assert uids(archived(tmp_path)) == uids(images)
    assert not list(tmp_path.rglob("missed.csv"))


def test_a_pacs_that_caps_every_answer_is_drained(tmp_path):
    times = ["080000", "1200", "120000.5", "235959", None, None]
    images = [ds for n, at in enumerate(times) for ds in study(1, StudyTime=at, PatientID=f"{n}")]
    images += study(4, StudyDate="20240101") + study(4, one_series=True, StudyDate="20240103")
    beside = {key: images[6].get(key) for key in ("StudyInstanceUID", "StudyDate")}
    report = study(1, **beside, SOPClassUID=uid.EnhancedSRStorage, Modality="SR")
    with Orthanc({TITLE: free_port()}, LimitFindResults=2, LimitFindInstances=2) as pacs:
        pacs.add(*images, *report)
        run = pull(pacs.address, "--out", tmp_path)
    assert run.code == 0, run.said
    assert uids(archived(tmp_path)) == uids(images)


def test_it_waits_out_an_outage_of_the_pacs(pacs, method, tmp_path, monkeypatch):
    pacs.add(*(images := study(2) + study(2)))
    with ThreadPoolExecutor() as threads:
        after_images(monkeypatch, 1, lambda: (pacs.stop(), threads.submit(pacs.start)))
        run = pull(pacs.address, "--out", tmp_path, *method)
    assert run.code == 0, run.said
    assert uids(archived(tmp_path)) == uids(images)


def test_it_fails_when_the_pacs_stays_away(pacs, tmp_path, monkeypatch):
    pacs.add(*study(2))
    after_images(monkeypatch, 1, pacs.stop)
    run = pull(pacs.address, "--out", tmp_path, "--patience", 0.2)
    pacs.start()
    assert run.code == 1
    assert "1 stored" in run.said
    assert "mammoqc: the PACS does not answer" in run.said


@pytest.mark.parametrize(("how", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_it_goes_on_after_an_interruption(pacs, tmp_path, how, code):
    pacs.add(*(images := study(3)))
    slowly = arguments(pacs.address, "--out", tmp_path, "--rate", 0.1)
    with subprocess.Popen([sys.executable, "-m", "mammoqc_cli", *slowly]) as process:
        try:
            until(lambda: list(find_files([tmp_path])))
            assert "another pull is using" in pull(pacs.address, "--out", tmp_path).said
            assert len(archived(tmp_path)) == 1  # the rate holds back the others
        finally:
            process.send_signal(how)
        assert process.wait(PATIENCE) == code
    assert pull(pacs.address, "--out", tmp_path).code == 0
    assert uids(archived(tmp_path)) == uids(images)


def test_it_can_be_interrupted_while_the_pacs_is_silent():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE)
        counting = arguments(f"PACS@127.0.0.1:{silent.getsockname()[1]}", "--count")
        process = subprocess.Popen([sys.executable, "-m", "mammoqc_cli", *counting])
        try:
            with silent.accept()[0] as connection:
                assert connection.recv(1)
                process.terminate()
                assert process.wait(PATIENCE) == 130
        finally:
            process.kill()


def test_the_service_scores_what_is_pulled_as_bulk(pacs, tmp_path, bundle, monkeypatch):
    images = study(2) + study(3, one_series=True)
    large = study(1)[0]
    large.ICCProfile = bytes(30 << 20)  # more than the sockets hold: it is refused in mid-air
    pacs.add(*images, to_bytes(large))
    limits = {"api_tokens": f"past:admin:{SECRET}", "max_backlog": 2, "max_image_mb": 1}
    with Installation(tmp_path, model=bundle, **limits) as installation:
        service = installation.serve()
        service.http.headers["Authorization"] = f"Bearer {SECRET}"
        service.sql("CREATE TABLE ranks (priority)")
        service.sql(
            "CREATE TRIGGER note AFTER INSERT ON jobs BEGIN "
            "INSERT INTO ranks VALUES (new.priority); END"
        )
        options = pacs.address, "--service", service.url, "--state", tmp_path / "state"
        assert "Set MAMMOQC_TOKEN" in pull(*options).said
        monkeypatch.setenv("MAMMOQC_TOKEN", SECRET)
        assert "not answer as mammoqc" in pull(*options, "--service", f"{service.url}/v1").said
        assert "not answer as mammoqc" in pull(*options, "--service", f"{pacs.url}/no").said

        run = pull(*options)
        assert run.code == 1
        assert "5 queued for scoring" in run.said
        assert "the service refused it (HTTP 413)" in run.said
        scored = until(lambda: len(found := service.results(status="scored")) == 5 and found)
        assert sorted(result["sop_instance_uid"] for result in scored) == uids(images)
        assert service.sql("SELECT priority FROM ranks") == [(Priority.BULK,)] * 5
        assert "0 queued for scoring, 5 done before" in pull(*options).said
    assert not list((tmp_path / "state" / "arriving").iterdir())


def test_the_tests_orthanc_stores_for_nobody_else(pacs):
    assert dcmtk("storescu", pacs.dicom_port, save(pacs.folder / "a.dcm", study(1)[0])).returncode
    assert not pacs.find()


def test_mistakes_are_named_at_once(pacs, tmp_path):
    pacs.add(*study(1))
    out, state, nobody = ("--out", tmp_path / "out"), ("--state", tmp_path), free_port()
    for address, options, words in [
        (f"PACS@127.0.0.1:{nobody}", out, "does not answer at 127.0.0.1"),
        (pacs.address, (*out, "--ae-title", "STRANGER"), "must allow STRANGER to query"),
        (pacs.address, (*out, "--move-port", pacs.dicom_port), "cannot listen on 127.0.0.1"),
        (pacs.address, (*out, "--move-port", nobody), "did not arrive"),
        (pacs.address, (*out, "--min-free-mb", 1 << 40), "less than --min-free-mb"),
        (
            pacs.address,
            ("--service", f"http://127.0.0.1:{nobody}", *state),
            "service does not answer",
        ),
        (pacs.address, ("--service", "localhost:8000"), "must be a URL"),
        (pacs.address, (), "give one of --out"),
        (pacs.address, (*out, "--to", "2023-01-01"), "--from is after --to"),
        (pacs.address, (*out, "--hours", "night"), "19:00-06:30"),
        (pacs.address, (*out, "--modality", "*"), "like MG"),
        ("127.0.0.1", out, "AE@host:port"),
    ]:
        run = pull(address, *options)
        assert run.code, options
        assert words in run.said, options
    assert not archived(tmp_path / "out")


def test_tls_in_both_directions(tmp_path):
    authority, ca, cert, key = trustme.CA(), *(tmp_path / name for name in ("ca", "cert", "key"))
    issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(ca)
    issued.cert_chain_pems[0].write_to_path(cert)
    issued.private_key_pem.write_to_path(key)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other")
    port, tls = free_port(), ("--tls-cert", cert, "--tls-key", key, "--tls-ca")
    with Orthanc(
        DicomModalities={
            "us": {"AET": TITLE, "Host": "127.0.0.1", "Port": port, "UseDicomTls": True}
        },
        DicomTlsEnabled=True,
        DicomTlsCertificate=str(cert),
        DicomTlsPrivateKey=str(key),
        DicomTlsTrustedCertificates=str(ca),
    ) as pacs:
        pacs.add(*(images := study(1)))
        assert "over TLS" in pull(pacs.address, "--count", *tls, tmp_path / "other").said
        run = pull(pacs.address, "--out", tmp_path / "out", "--move-port", port, *tls, ca)
    assert run.code == 0, run.said
    assert uids(archived(tmp_path / "out")) == uids(images)


class Dcmqrscp(Server):
    """It knows none of the optional keys, so it tells neither modalities nor counts."""

    def command(self):
        self.move_port = free_port()
        (self.folder / "config").write_text(
            f"HostTable BEGIN\nus = ({TITLE}, 127.0.0.1, {self.move_port})\nHostTable END\n"
            "VendorTable BEGIN\nVendorTable END\n"
            f"AETable BEGIN\nMAMMOQC {self.folder} RW (20, 64mb) ANY\nAETable END\n"
        )
        return ["env", "TCP_NODELAY=1", program("dcmqrscp"), "-c", "config", self.port]

    def answers(self):
        return dcmtk("echoscu", self.port).returncode == 0


def test_it_drains_dcmtks_archive(tmp_path):
    images = study(2) + study(2, one_series=True, StudyDate="20240103")
    others = study(1, Modality="CT") + study(1, StudyDate="20240104")
    files = [save(tmp_path / f"{n}.dcm", ds) for n, ds in enumerate(images + others)]
    with Dcmqrscp() as pacs:
        assert dcmtk("storescu", pacs.port, *files).returncode == 0
        address, move = f"MAMMOQC@127.0.0.1:{pacs.port}", ("--move-port", pacs.move_port)
        for folder, options in ((tmp_path / "get", ()), (tmp_path / "move", move)):
            run = pull(address, "--out", folder, *options)
            assert run.code == 0, run.said
            assert uids(archived(folder)) == uids(images)
        unknown = pull(address, "--out", tmp_path / "none", *move, "--ae-title", "STRANGER")
        assert "does not know where STRANGER is" in unknown.said
        assert "rejected MAMMOQC_PULL calling OTHER" in pull(f"OTHER{address[7:]}", "--count").said
