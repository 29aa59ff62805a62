"""Verdicts over REST: who may give and see them, their history, and the label file."""

import codecs
import csv
import io

import cv2
import numpy as np
import pytest

from mammoqc.reading import read_header
from mammoqc_training.labels import read_labels
from testkit.senders import image, to_bytes


@pytest.fixture
def flag(service, blank):
    def flag(grey=0, **attributes):
        result = service.post(to_bytes(blank(grey, **attributes))).json()
        assert result["flagged"]
        return result

    return flag


def review(result):
    return f"/v1/images/{result['id']}/review"


def label_rows(client):
    text = client.get("/v1/labels.csv").raise_for_status().text
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_every_verdict_is_kept_with_who_gave_it(service, client, flag):
    result = flag()
    ann, ben, url = client("ann"), client("ben"), review(result)
    assert ann.get(url).json()["label"] is None
    first = ann.put(url, json={"label": "outlier"}).json()
    assert (first["category"], first["reviewer"]) == ("incorrect_exposure", "token:ann")
    assert ann.put(url, json={"label": "outlier"}).json() == first  # a repeated request
    by_uid = f"/v1/images/{result['sop_instance_uid']}/review"
    ben.put(by_uid, json={"label": "outlier", "category": "paddle", "note": " See priors "})
    ann.put(url, json={"label": "inlier", "category": "paddle"})
    last = ben.delete(url).json()

    assert last["label"] is None
    assert [(v["reviewer"], v["label"], v["category"], v["note"]) for v in last["history"]] == [
        ("token:ben", None, None, None),
        ("token:ann", "inlier", None, None),
        ("token:ben", "outlier", "paddle", "See priors"),
        ("token:ann", "outlier", "incorrect_exposure", None),
    ]
    times = [verdict["reviewed_at"] for verdict in last["history"]]
    assert times == sorted(set(times), reverse=True)
    assert label_rows(ann) == []
    assert service.result(result["id"]) == result


def test_a_verdict_outlasts_a_new_result(service, client, flag):
    result = flag()
    client("ann").put(review(result), json={"label": "inlier"})
    service.http.post(f"/v1/images/{result['id']}/rescore").raise_for_status()
    assert service.result(result["id"])["revision"] == 2
    worklist = service.http.get("/v1/worklist").json()
    assert [item["verdict"]["revision"] for item in worklist["items"]] == [1]
    assert worklist["waiting"]["flagged"] == 0


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 422, "body"),
        (b'{"label": "Zebedee', 422, "body"),
        (b'{"label": "Zebedee"}', 422, "label"),
        (b'{"label": "outlier", "category": "Zebedee"}', 422, "category"),
        (rb'{"label": "inlier", "note": "Zebedee\u0000"}', 422, "note"),
        (rb'{"label": "inlier", "note": "Zebedee\ud800"}', 422, "note"),
        (b'{"label": "inlier", "note": "%s"}' % (b"Zebedee" * 300), 422, "note"),
        (b'{"label": "inlier", "note": "%s"}' % (b"Zebedee" * 10_000), 413, "Too Large"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_verdict_is_refused_by_name(running, body, status, says):
    headers = {"Content-Type": "application/json"}
    response = running.http.put("/v1/images/1.2.3/review", content=body, headers=headers)
    assert response.status_code == status
    assert says in response.text
    assert "Zebedee" not in response.text


def test_only_a_scored_image_can_be_judged(service):
    failed = service.post(to_bytes(image())[:-999]).json()
    assert service.http.put(review(failed), json={"label": "inlier"}).status_code == 409
    assert service.http.put(review({"id": "none"}), json={"label": "inlier"}).status_code == 404
    [entry] = service.http.get("/v1/worklist?show=failed").json()["items"]
    assert entry["reason"] == failed["reason"]


def test_notes_and_accession_numbers_need_the_review_scope(client, flag):
    result = flag(AccessionNumber="A8675309")
    client("ann").put(review(result), json={"label": "inlier", "note": "Zebedee"})
    case = f"/v1/worklist/{result['id']}"
    for path in (review(result), case, "/v1/worklist", "/v1/labels.csv"):
        seen = client("reader").get(path).text
        assert "inlier" in seen
        assert "Zebedee" not in seen
        assert "8675309" not in seen
        assert "Zebedee" in client("ben").get(path).text
    assert client("ben").get(case).json()["accession_number"] == "A8675309"


def test_images_are_found_by_their_accession_number(client, flag):
    study = {"AccessionNumber": "A 1/2", "StudyInstanceUID": "1.2", "StudyDate": "20240229"}
    first, second = (flag(grey, **study)["id"] for grey in (0, 1))
    other = flag(AccessionNumber="A 1/2", StudyDate="20240230")["id"]
    flag(AccessionNumber="A 1")
    ben = client("ben")

    def found(**filters):
        page = ben.get("/v1/images", params={"accession_number": "A 1/2", **filters}).json()
        return [item["id"] for item in page["items"]]

    assert found() == [other, second, first]
    assert found(study_instance_uid="1.2", limit=1) == [second]
    assert found(outcome="pass") == []
    assert client("reader").get("/v1/images?accession_number=A").status_code == 403
    dates = [ben.get(f"/v1/worklist/{id}").json()["study_date"] for id in (first, other)]
    assert dates == ["2024-02-29", None]
    assert client("reader").get(f"/v1/worklist/{first}").json()["study_date"] is None


def test_verdicts_on_files_without_a_uid_of_their_own_match_them(service, client, blank, tmp_path):
    ann, uids = client("ann"), {"SOPInstanceUID": "1.2.3", "StudyInstanceUID": "1.2"}
    files = [tmp_path / name for name in ("0.jpg", "1.jpg", "2.png", "3.dcm", "4.dcm")]
    for grey, file in enumerate(files[:3]):
        cv2.imwrite(str(file), np.full((320, 256), 2 * grey, np.uint8))
    for grey, file in enumerate(files[3:]):
        file.write_bytes(to_bytes(blank(grey, InstitutionName="Klinikum Süd", **uids)))
    labels = dict(zip(files, ["outlier", None, "inlier", "outlier", "inlier"], strict=True))
    for file, label in labels.items():
        result = service.post(file).json()
        if label:
            ann.put(review(result), json={"label": label})

    plain, for_excel = (ann.get(f"/v1/labels.csv{query}").content for query in ("", "?for=excel"))
    assert plain.startswith(b"sop_instance_uid,")
    assert for_excel == codecs.BOM_UTF8 + plain
    assert "Klinikum Süd".encode() in plain
    (saved := tmp_path / "labels.csv").write_bytes(for_excel)
    matches = read_labels(saved).match((file, read_header(file)) for file in files)
    assert {file: row.label for file, row in matches.rows.items()} | {files[1]: None} == labels
    assert files[1] not in matches.rows


def test_a_proxy_names_the_reviewer_and_nobody_else_can(service, client, flag):
    url, body = review(flag()), {"label": "inlier"}
    named = {"X-Forwarded-User": "zoë@example.org".encode()}
    assert client("sso", **named).put(url, json=body).json()["reviewer"] == "user:zoë@example.org"
    assert client("ann", **named).put(url, json=body).json()["reviewer"] == "token:ann"
    assert client("boss", **named).get("/v1/me").json()["name"] == "token:boss"

    proxy = client("sso")
    assert proxy.put(url, json=body).status_code == 403
    twice = [("X-Forwarded-User", "ann"), ("X-Forwarded-User", "ben")]
    assert proxy.put(url, json=body, headers=twice).status_code == 403
    for headers, status in [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": service.url}, 200),
        ({"Origin": "https://qc.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ]:
        assert proxy.put(url, json=body, headers=named | headers).status_code == status


def test_the_label_file_names_the_files_of_an_archive(service, client, flag, tmp_path):
    ann = client("ann")
    confirmed, unsure, _ = flag(), flag(), flag()
    passed = service.post(to_bytes(image())).json()
    assert passed["outcome"] == "pass"
    uids = {"SOPInstanceUID": "1.2.3", "StudyInstanceUID": "1.2"}
    namesake, _ = flag(0, **uids), flag(1, **uids)
    export = service.post(cv2.imencode(".png", np.zeros((320, 256), np.uint8))[1].tobytes()).json()
    note = '=1+1, "two"\nlines'
    ann.put(review(confirmed), json={"label": "outlier", "note": note})
    ann.put(review(unsure), json={"label": "uncertain"})
    ann.put(review(passed), json={"label": "outlier"})
    ann.put(review(namesake), json={"label": "outlier"})
    ann.put(review(export), json={"label": "inlier"})

    rows = label_rows(ann)
    assert [row["picked_by"] for row in rows] == ["flag", "flag", "random", "flag", "flag"]
    assert rows[0]["note"] == f"'{note}"
    assert [(row["id"], row["sop_instance_uid"]) for row in rows[3:]] == [
        (namesake["id"], ""),
        (export["id"], ""),
    ]
    (file := tmp_path / "labels.csv").write_bytes(ann.get("/v1/labels.csv").content)
    assert [(row.uid, row.label, row.category) for row in read_labels(file).rows[:3]] == [
        (confirmed["sop_instance_uid"], "outlier", "incorrect_exposure"),
        (unsure["sop_instance_uid"], "uncertain", None),
        (passed["sop_instance_uid"], "outlier", "other"),
    ]


def test_a_copy_that_was_cut_short_takes_no_uid_from_the_label_file(service, client, blank):
    file = to_bytes(blank(SOPInstanceUID="1.2.3"))
    assert service.post(file[:-999]).json()["status"] == "failed"
    whole = service.post(file).json()
    assert not whole["conflicts_with"]
    client("ann").put(review(whole), json={"label": "outlier"})
    assert [row["sop_instance_uid"] for row in label_rows(client("ann"))] == ["1.2.3"]


def test_reviewing_is_audited_and_erasure_leaves_no_note(service, client):
    ann, result = client("ann"), service.post(to_bytes(image())).json()
    id = result["id"]
    ann.get("/v1/worklist?show=sampled")
    frame = ann.get(f"/v1/worklist/{id}").json()["frame"]
    assert frame == {"rows": 320, "columns": 256, "has_reconstruction": True}
    picture = ann.get(f"/v1/images/{id}/reconstruction").content
    rebuilt = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert rebuilt.shape[0] / rebuilt.shape[1] == pytest.approx(320 / 256, abs=0.02)
    ann.put(review(result), json={"label": "inlier", "note": "Ask Mrs Quenneville"})
    ann.get("/v1/labels.csv")

    def on_disk():
        files = service.settings["data_dir"].glob("mammoqc.db*")
        return b"Quenneville" in b"".join(path.read_bytes() for path in files)

    assert on_disk()
    assert service.http.delete(f"/v1/studies/{result['study_instance_uid']}").status_code == 200
    assert not on_disk()
    assert "Quenneville" not in service.log
    assert ann.get(f"/v1/images/{id}/reconstruction").status_code == 404
    assert ann.get("/v1/overview").json()["total"]["scored"] == 0
    trail = service.http.get("/v1/audit", params={"image_id": id}).json()["items"]
    hers = [entry["action"] for entry in reversed(trail) if entry["actor"] == "token:ann"]
    assert hers == ["list", "read", "view", "review", "export"]
