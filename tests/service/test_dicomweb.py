from contextlib import closing
from xml.etree import ElementTree

import pytest
import requests
from dicomweb_client import DICOMwebClient
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset

from mammoqc_service.pipeline.intake import Intake, Origin
from mammoqc_service.rest import stow
from mammoqc_service.rest.stow import Failure, Store
from mammoqc_service.rest.stow_response import JSON, XML, negotiate
from mammoqc_service.settings import MB, Settings
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.storage import Storage
from testkit.orthanc import Orthanc
from testkit.senders import MAMMOGRAM, image, store, to_bytes
from testkit.servers import Redis, until
from testkit.service import Installation

RELATED = 'multipart/related; type="application/dicom"; boundary=frontier'
SECRET = "a-secret-of-some-length"
ORIGIN = Origin("dicomweb", Actor("token:test", None), Priority.LIVE)


def related(*parts):
    files = (part if isinstance(part, bytes) else to_bytes(part) for part in parts)
    head = b"--frontier\r\nContent-Type: application/dicom\r\n\r\n"
    return b"".join(head + file + b"\r\n" for file in files) + b"--frontier--\r\n"


def post(role, body, path="", kind=RELATED, **headers):
    headers = {"Content-Type": kind, **headers}
    return role.http.post(f"/dicom-web/studies{path}", content=body, headers=headers)


def outcome(response):
    """The status, the UIDs stored, the reason for each UID that was not, and the other reasons."""
    module = Dataset.from_json(response.json())
    failed = module.get("FailedSOPSequence", [])
    return (
        response.status_code,
        [item.ReferencedSOPInstanceUID for item in module.get("ReferencedSOPSequence", [])],
        {item.ReferencedSOPInstanceUID: item.FailureReason for item in failed},
        [item.FailureReason for item in module.get("OtherFailuresSequence", [])],
    )


def client(role, **options):
    session = requests.Session()
    session.trust_env = False
    return DICOMwebClient(f"{role.url}/dicom-web", session=session, **options)


def is_known(role, ds):
    return role.http.get(f"/v1/images/{ds.SOPInstanceUID}").status_code == 200


@pytest.mark.parametrize("chunk_size", [10**7, 5000], ids=["whole", "chunked"])
def test_dicomweb_client_stores_to_us(service, chunk_size):
    images = [image(seed, StudyInstanceUID=f"1.2.9.{chunk_size}") for seed in range(3)]
    web = client(service, chunk_size=chunk_size)
    answers = [
        web.store_instances(images[:2]),
        web.store_instances(images[2:], f"1.2.9.{chunk_size}"),
    ]
    stored = [item for answer in answers for item in answer.ReferencedSOPSequence]
    assert [item.ReferencedSOPInstanceUID for item in stored] == [i.SOPInstanceUID for i in images]
    assert {item.ReferencedSOPClassUID for item in stored} == {MAMMOGRAM}
    assert {service.result(ds.SOPInstanceUID)["status"] for ds in images} == {"scored"}


def test_orthanc_stores_to_us(service):
    images = [image(seed) for seed in range(2)]
    with Orthanc(DicomWeb={"Servers": {"qc": [f"{service.url}/dicom-web/"]}}) as pacs:
        sent = pacs.http.post("/dicom-web/servers/qc/stow", json={"Resources": pacs.add(*images)})
    assert sent.status_code == 200, sent.text
    assert all(is_known(service, ds) for ds in images)


def test_it_is_the_same_image_as_by_c_store(service):
    ds = image()
    assert store(service.dicom_port, ds) == 0
    before = service.metric("received_total", route="dicomweb")
    assert outcome(post(service, related(ds, ds))) == (200, [ds.SOPInstanceUID] * 2, {}, [])
    assert service.result(ds.SOPInstanceUID)["conflicts_with"] == []
    assert service.metric("received_total", route="dicomweb") == before + 2


def test_each_part_is_stored_or_fails_by_itself(service):
    ours, other = image(), image()
    body = related(b"not DICOM", other, ours, b"")
    failed = {other.SOPInstanceUID: Failure.OTHER_STUDY}
    assert outcome(post(service, body, f"/{ours.StudyInstanceUID}")) == (
        (202, [ours.SOPInstanceUID], failed, [Failure.CANNOT_UNDERSTAND] * 2)
    )
    assert outcome(post(service, related(other), "/1.2.3")) == (409, [], failed, [])
    assert is_known(service, ours)
    assert not is_known(service, other)
    assert other.SOPInstanceUID not in service.log


def test_what_cannot_be_scored_is_stored_and_gets_a_result(service):
    damaged, chest, own = image(), image(Modality="CT"), image(Manufacturer="mammoqc")
    stripped = image(SOPClassUID=None, Modality=None)
    assert (
        post(service, related(to_bytes(damaged)[:-5000], chest, own, stripped)).status_code == 200
    )
    reasons = [
        service.result(ds.SOPInstanceUID)["reason_code"] for ds in (damaged, chest, own, stripped)
    ]
    assert reasons == ["truncated", "other_modality", "own_result", None]


def test_a_body_cut_short_stores_only_its_whole_parts(service):
    first, second = image(), image()
    assert outcome(post(service, related(first, second)[:-100])) == (
        (202, [first.SOPInstanceUID], {}, [Failure.CANNOT_UNDERSTAND])
    )
    assert post(service, related(second)[:-100]).status_code == 400
    assert not is_known(service, second)


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_xml_says_the_same_and_a_uid_stays_text(service):
    odd, other = image(SOPInstanceUID="<a>&../1"), image()
    response = post(service, related(odd, other), f"/{odd.StudyInstanceUID}", Accept=XML)
    assert (response.status_code, response.headers["content-type"]) == (202, XML)
    root = ElementTree.fromstring(response.content)
    assert root.tag == "{http://dicom.nema.org/PS3.19/models/NativeDICOM}NativeDicomModel"
    assert root.findtext("*[@tag='00081199']/*/*[@tag='00081155']/{*}Value") == "<a>&../1"
    assert root.findtext("*[@tag='00081198']/{*}Item/*[@tag='00081197']/*") == str(0xC409)
    answer = client(service, headers={"Accept": XML}).store_instances([other])
    assert answer.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == other.SOPInstanceUID


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", JSON),
        ("*/*", JSON),
        ("application/json", JSON),
        (f"{JSON};q=0.5, {XML}", XML),
        (f"*/*, {JSON}; q=0", XML),
        ("text/html, image/gif, *; q=.2, */*; q=.2", JSON),
        ("Application/DICOM+XML; charset=utf-8; q=high", XML),
        ("text/html", None),
    ],
)
def test_the_accept_header_chooses(accept, chosen):
    assert negotiate(accept) == chosen


@pytest.mark.parametrize(
    ("kind", "headers", "status"),
    [
        ('Multipart/Related;type=application/dicom;Boundary="frontier"', {}, 200),
        ("multipart/related; boundary=frontier", {}, 200),
        (RELATED.replace('dicom"', 'dicom; transfer-syntax=1.2.840.10008.1.2.1"'), {}, 200),
        (RELATED.replace('dicom"', 'dicom+xml; transfer-syntax=1.2.840.10008.1.2.1"'), {}, 415),
        ('multipart/related; type="application/dicom+json"; boundary=frontier', {}, 415),
        ("multipart/form-data; boundary=frontier", {}, 415),
        (RELATED, {"Content-Encoding": "gzip"}, 415),
        (RELATED, {"Accept": "text/html"}, 406),
        ('multipart/related; type="application/dicom"', {}, 400),
        ("multipart/related; boundary=another", {}, 400),
        (f"multipart/related; boundary={'long' * 500}", {}, 400),
    ],
    ids=lambda value: str(value)[:60],
)
def test_media_types(service, kind, headers, status):
    ds = image()
    assert post(service, related(ds), kind=kind, **headers).status_code == status
    assert is_known(service, ds) == (status == 200)


def test_one_file_may_be_the_whole_body_but_it_may_not_be_empty(service):
    ds = image()
    assert outcome(post(service, to_bytes(ds), kind="application/dicom"))[1] == [ds.SOPInstanceUID]
    assert post(service, b"", kind="application/dicom").status_code == 400
    assert post(service, related()).status_code == 400


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """An API with tight limits and no worker, so that what it takes stays queued."""
    limits = {"max_image_mb": 1, "max_backlog": 3, "idle_seconds": 0.5}
    tokens = f"pacs:submit:{SECRET},viewer:read:{SECRET}-2"
    with (
        Redis() as redis,
        Installation(tmp_path_factory.mktemp("small"), redis_url=redis.url) as installation,
    ):
        (api,) = installation.start("api", api_tokens=tokens, **limits)
        api.http.headers["Authorization"] = f"Bearer {SECRET}"
        yield api


@pytest.fixture
def api(small):
    small.sql("DELETE FROM jobs")
    yield small
    until(lambda: not small.incoming())


def test_it_needs_a_token_that_may_submit(api):
    assert post(api, related(image()), Authorization="Bearer wrong").status_code == 401
    assert post(api, related(image()), Authorization=f"Bearer {SECRET}-2").status_code == 403
    client(api, headers={"Authorization": f"Bearer {SECRET}"}).store_instances([image()])
    assert api.sql("SELECT route, sender FROM images JOIN jobs ON image = seq") == [
        ("dicomweb", "token:pacs")
    ]


def test_an_image_too_large_fails_and_the_next_is_stored(api):
    large, next_one = image(), image()
    too_large, endless = (to_bytes(large) + bytes(size) for size in (MB, 3 * MB))
    failed = {large.SOPInstanceUID: Failure.TOO_LARGE}
    assert outcome(post(api, related(too_large, next_one))) == (
        (202, [next_one.SOPInstanceUID], failed, [])
    )
    assert outcome(post(api, related(endless, image()))) == (413, [], failed, [Failure.TOO_LARGE])
    assert post(api, too_large, kind="application/dicom").status_code == 413
    assert post(api, b"x" * 2 * MB + b"\r\n" + related(image())).status_code == 400


def test_a_full_backlog_asks_to_be_tried_again(api):
    images = [image() for _ in range(4)]
    failed = {images[3].SOPInstanceUID: Failure.OUT_OF_RESOURCES}
    stored = [ds.SOPInstanceUID for ds in images[:3]]
    assert outcome(post(api, related(*images))) == (202, stored, failed, [])
    again = post(api, related(images[3]))
    assert outcome(again) == (503, [], failed, [])
    assert int(again.headers["Retry-After"]) > 0


def test_bulk_images_wait_for_the_workers_and_live_ones_do_not(api):
    assert post(api, related(image(), image(), image()), "?priority=bulk").status_code == 200
    assert post(api, related(image()), "?priority=bulk").status_code == 429
    assert post(api, related(image())).status_code == 200
    ranks = [rank for (rank,) in api.sql("SELECT priority FROM jobs ORDER BY image")]
    assert ranks == [Priority.BULK] * 3 + [Priority.LIVE]


class Recording(Intake):
    def accept(self, incoming, origin):
        self.files.append(incoming.complete().read_bytes())


@pytest.fixture(scope="module")
def intake(tmp_path_factory):
    storage = Storage(Settings(data_dir=tmp_path_factory.mktemp("stow"), min_free_mb=1))
    with closing(storage.database):
        yield Recording(storage, lambda: None)


HEADER = to_bytes(image())[:1500]
NEAR_BOUNDARIES = st.lists(st.sampled_from([b"\r\n", b"--", b"front", b"--frontie", b"x", b"\0"]))


@given(st.lists(NEAR_BOUNDARIES.map(b"".join), min_size=1, max_size=3), st.integers(1, 400))
def test_files_arrive_unchanged_however_the_body_is_cut(intake, endings, step):
    files, intake.files = [HEADER + ending for ending in endings], []
    body = b"a preamble\r\n" + related(*files) + b"an epilogue"
    with closing(Store(intake, ORIGIN, None, b"frontier")) as request:
        for start in range(0, len(body), step):
            request.write(body[start : start + step])
        request.finish()
    assert intake.files == files
    assert not list(intake.storage.spool.incoming.iterdir())


def test_a_request_has_only_so_many_parts(intake, monkeypatch):
    monkeypatch.setattr(stow, "MOST_PARTS", 2)
    intake.files = []
    with (
        closing(Store(intake, ORIGIN, None, b"frontier")) as request,
        pytest.raises(stow.RequestTooLong),
    ):
        request.write(related(HEADER, HEADER, HEADER))
    assert len(intake.files) == 2
