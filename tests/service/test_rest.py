import re
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from pydicom import uid

from mammoqc.result import Result
from testkit.images import dataset, phantom, save
from testkit.senders import image, to_bytes
from testkit.servers import PATIENCE, until


def blank(**attributes):
    return dataset(np.zeros((320, 256), np.uint8), **attributes)


FILES = {
    "scored": lambda: to_bytes(image()),
    "flagged": lambda: to_bytes(blank()),
    "skipped": lambda: to_bytes(image(SOPClassUID=uid.CTImageStorage, Modality="CT")),
    "truncated": lambda: to_bytes(image())[:-5000],
    "text": lambda: b"not an image at all",
    "png": lambda: cv2.imencode(".png", phantom(3))[1].tobytes(),
    "no UIDs": lambda: to_bytes(image(4, SOPInstanceUID=None, StudyInstanceUID=None)),
}


@pytest.mark.parametrize("kind", FILES)
def test_result_equals_the_python_api(service, model, tmp_path, kind):
    path = tmp_path / "file"
    path.write_bytes(FILES[kind]())
    response = service.post(path)
    assert response.status_code == 200
    answer = response.json()
    assert Result.model_validate({**answer, "id": None}) == model.score(path)
    status = {"skipped": "skipped", "truncated": "failed", "text": "skipped"}.get(kind, "scored")
    assert (answer["status"], answer["revision"], answer["pending"]) == (status, 1, False)
    assert answer["kept"] == (status != "skipped")
    assert service.http.get(response.headers["Location"]).json() == answer


def test_without_waiting_the_answer_gives_a_location(service):
    ds = image()
    response = service.post(to_bytes(ds), wait=0)
    assert (response.status_code, response.json()["status"]) in ((202, "queued"), (200, "scored"))
    assert response.headers["Location"] == f"/v1/images/{response.json()['id']}"
    assert service.result(ds.SOPInstanceUID)["id"] == response.json()["id"]


@pytest.mark.parametrize("field", ["file", "anything"])
def test_multipart_upload(service, field):
    content = to_bytes(image())
    files = {field: ("../../name.dcm", content)}
    fields = {"filename": "a plain field"}
    response = service.http.post(f"/v1/images?wait={PATIENCE}", files=files, data=fields)
    assert response.json()["status"] == "scored"
    assert service.post(content).json() == response.json()


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nDICM'


@pytest.mark.parametrize(
    "request_",
    [
        {"content": b""},
        {"files": [("file", b"one"), ("file", b"two")]},
        {"files": {"note": (None, "x" * 100_000)}},
        {"content": PART, "headers": FORM},
        {"content": b"no parts", "headers": FORM},
        {"content": PART, "headers": {"Content-Type": "multipart/form-data"}},
    ],
)
def test_a_body_without_exactly_one_whole_file_is_refused(service, request_):
    before = service.metric("received_total")
    assert service.http.post("/v1/images", **request_).status_code == 400
    assert service.metric("received_total") == before
    assert not service.incoming()


def test_an_upload_cut_short_leaves_nothing(service):
    before, content = service.metric("received_total"), to_bytes(image())
    with socket.create_connection(("127.0.0.1", service.settings["http_port"])) as connection:
        head = f"POST /v1/images HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
        connection.sendall(head.encode() + b"\r\n\r\n" + content[:-100])
        until(service.incoming)
    until(lambda: not service.incoming())
    assert service.metric("received_total") == before


def test_filters_and_pages(service):
    name, start = "O'Neil; DROP TABLE -- é%", datetime.now(UTC)
    facts = {"InstitutionName": name, "SpecificCharacterSet": "ISO_IR 192"}
    sent = [image(1, **facts), blank(**facts), image(2, **facts, DeviceSerialNumber="second")]
    first, flagged, last = answers = [service.post(to_bytes(ds)).json() for ds in sent]

    assert service.results(site=name, limit=1) == answers[::-1]
    assert service.results(site=name[:-2] + "%") == []
    assert service.results(site=name, device=last["device"]) == [last]
    assert flagged in service.results(site=name, flagged=True)
    assert service.results(site=name, flagged=False) == [
        a for a in (last, first) if not a["flagged"]
    ]
    assert flagged in service.results(site=name, category=flagged["hints"][0]["category"])
    assert service.results(site=name, category="pacemaker") == []
    assert service.results(site=name, status="failed") == []
    assert service.results(since=flagged["received_at"]) == [last, flagged]
    assert service.results(since=start.replace(tzinfo=None).isoformat()) == answers[::-1]
    assert service.results(since=(start + timedelta(days=1)).isoformat()) == []
    assert service.results(site=name, since="0001-01-01T00:00:00+10:00") == answers[::-1]


def test_a_study_never_passes_with_an_unjudged_or_flagged_image(service):
    study = uid.generate_uid()

    def after(content):
        assert service.post(content).status_code == 200
        return service.http.get(f"/v1/studies/{study}").json()

    ct = image(StudyInstanceUID=study, SOPClassUID=uid.CTImageStorage, Modality="CT")
    assert after(to_bytes(ct))["outcome"] == "unjudged"
    seed = next(s for s in range(9) if service.post(to_bytes(image(s))).json()["outcome"] == "pass")
    assert after(to_bytes(image(seed, StudyInstanceUID=study)))["outcome"] == "pass"
    assert after(to_bytes(image(StudyInstanceUID=study))[:-5000])["outcome"] == "unjudged"
    summary = after(to_bytes(blank(StudyInstanceUID=study)))
    assert (summary["outcome"], len(summary["images"])) == ("flag", 4)
    assert summary["counts"] == {"skipped": 1, "scored": 2, "failed": 1}


def test_preview_heat_and_features_are_kept_as_the_image_was_stored(service, model, tmp_path):
    pixels = phantom(5)[:, ::-1]
    path = save(
        tmp_path / "r", dataset(pixels, ImageLaterality="R", PatientOrientation=["P", "FL"])
    )
    id = service.post(path).json()["id"]
    [(_, mammogram)] = model.read_all(path)
    [expected] = model.assess([mammogram])

    def picture(kind):
        content = service.http.get(f"/v1/images/{id}/{kind}").content
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)

    assert np.abs(picture("preview").astype(int) - pixels).mean() < 3
    assert np.array_equal(picture("heat"), expected.heat)
    [[features]] = service.sql(
        f"SELECT features FROM results JOIN images ON image=seq AND id='{id}'"
    )
    np.testing.assert_allclose(np.frombuffer(features, "<f4"), expected.features, atol=1e-5)


def test_erasing_a_study_leaves_no_trace_on_disk(service):
    study = uid.generate_uid()
    sent = [image(seed, StudyInstanceUID=study) for seed in range(2)]
    ids = [service.post(to_bytes(ds)).json()["id"] for ds in sent]
    other = service.post(to_bytes(image())).json()

    def traces():
        files = (path for path in service.settings["data_dir"].rglob("*") if path.is_file())
        return [path for path in files if study.encode() in path.read_bytes()]

    assert len(traces()) >= 3
    assert service.http.delete(f"/v1/studies/{study}").json() == {"erased": 2}
    assert traces() == []
    for path in (f"studies/{study}", f"images/{ids[0]}", f"images/{ids[1]}/preview"):
        assert service.http.get(f"/v1/{path}").status_code == 404
    assert service.result(other["id"]) == other
    trail = service.http.get("/v1/audit", params={"image_id": ids[0]}).json()["items"]
    assert [entry["action"] for entry in trail] == ["erase", "submit"]


def test_an_erasure_that_a_backup_holds_up_says_so_and_ends_later(service):
    ds, file = image(), service.settings["data_dir"] / "mammoqc.db"
    service.post(to_bytes(ds))

    def on_disk():
        content = b"".join(path.read_bytes() for path in (file, file.with_suffix(".db-wal")))
        return ds.StudyInstanceUID.encode() in content

    with closing(sqlite3.connect(file)) as backup:
        backup.execute("BEGIN").execute("SELECT count(*) FROM images").fetchall()
        assert service.http.delete(f"/v1/studies/{ds.StudyInstanceUID}").status_code == 202
    until(lambda: not on_disk())


def test_the_api_docs_load_nothing_from_elsewhere(service):
    page = service.http.get("/docs")
    links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(links) >= 2
    assert "http" not in page.text
    assert all(service.http.get(link).status_code == 200 for link in links)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
