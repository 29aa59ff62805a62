import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle, pairwise
from random import Random
from threading import Barrier

import pytest
from pydicom import uid

from mammoqc.result import Result
from testkit.images import item, save
from testkit.senders import (
    A_ABORT,
    EXPLICIT,
    MAMMOGRAM,
    P_DATA_TF,
    RawAssociation,
    associate,
    data_set,
    dcmtk,
    image,
    store,
    to_bytes,
)
from testkit.servers import until


def test_dcmtk_echoes_and_stores(service, model, tmp_path):
    assert "dcmtk" in dcmtk("storescu", 0, options=["--version"]).stdout
    assert dcmtk("echoscu", service.dicom_port).returncode == 0
    paths = [save(tmp_path / f"{seed}.dcm", image(seed)) for seed in range(3)]
    assert dcmtk("storescu", service.dicom_port, *paths).returncode == 0
    for expected in map(model.score, paths):
        answer = service.result(expected.sop_instance_uid)
        assert Result.model_validate({**answer, "id": None}).score == pytest.approx(
            expected.score, abs=1e-3
        )
    assert not service.incoming()


@pytest.mark.parametrize("seed", range(5))
def test_however_a_data_set_is_cut_up_it_is_spooled_whole(service, seed):
    random, ds = Random(seed), image(seed)
    data, before = data_set(ds), set(service.spooled())
    cuts = sorted([*random.choices(range(len(data)), k=20), 100, 100, 101, 107])
    pieces = [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
    items = [struct.pack(">IBB", len(piece) + 2, 1, 0) + piece for piece in pieces]
    items.append(struct.pack(">IBB", 2, 1, 2))  # the last, and empty
    with RawAssociation(service.dicom_port).associate() as wire:
        wire.command(ds.SOPInstanceUID)
        while items:
            together = random.choice([1, 1, 1, 2])
            wire.send(P_DATA_TF, b"".join(items[:together]))
            del items[:together]
        assert wire.status() == 0
    (spooled,) = set(service.spooled()) - before
    assert spooled.read_bytes().endswith(data)


@pytest.mark.parametrize(
    "sop_class",
    [
        uid.BasicTextSRStorage,
        uid.BreastTomosynthesisImageStorage,
        "1.2.840.10008.5.1.4.1.1.6",  # a retired ultrasound class
        "1.3.12.2.1107.5.9.1",  # a vendor's own
    ],
)
def test_whatever_a_pacs_forwards_is_acknowledged_and_skipped(service, sop_class):
    ds, before = image(SOPClassUID=sop_class, Modality="OT"), set(service.spooled())
    del ds.PixelData, ds.Rows, ds.Columns
    assert store(service.dicom_port, ds) == store(service.dicom_port, ds) == 0
    answer = service.result(ds.SOPInstanceUID)
    assert (answer["status"], answer["kept"], answer["revision"]) == ("skipped", False, 1)
    assert set(service.spooled()) <= before


def test_storage_commitment_and_queries_are_not_offered(service):
    classes = ["1.2.840.10008.1.20.1", "1.2.840.10008.5.1.4.1.2.2.1", MAMMOGRAM]
    with associate(service.dicom_port, [(sop_class, EXPLICIT) for sop_class in classes]) as assoc:
        assert [context.abstract_syntax for context in assoc.accepted_contexts] == [MAMMOGRAM]


@pytest.mark.parametrize(
    ("offered", "taken"),
    [
        ([uid.JPEGBaseline8Bit, uid.JPEG2000, EXPLICIT], EXPLICIT),
        ([uid.JPEGLosslessSV1, EXPLICIT], uid.JPEGLosslessSV1),
        ([EXPLICIT, uid.JPEG2000Lossless], EXPLICIT),
        ([uid.DeflatedExplicitVRLittleEndian, EXPLICIT], EXPLICIT),
        ([uid.JPEGExtended12Bit], uid.JPEGExtended12Bit),
    ],
)
def test_lossless_is_chosen_and_lossy_is_not_refused(service, offered, taken):
    with associate(service.dicom_port, [(MAMMOGRAM, offered)]) as assoc:
        assert assoc.accepted_contexts[0].transfer_syntax == [taken]


def test_a_damaged_image_is_stored_and_fails_as_a_result(service):
    ds = image()
    with RawAssociation(service.dicom_port).associate() as wire:
        assert wire.store(data_set(ds)[:-5000]) == 0
    assert service.result(ds.SOPInstanceUID)["status"] == "failed"


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_a_uid_is_not_a_file_name(service):
    name = "../../../escaped"
    with RawAssociation(service.dicom_port).associate() as wire:
        assert wire.store(data_set(image(SOPInstanceUID=name)), name) == 0
    assert service.result(service.results()[0]["id"])["status"] == "scored"
    assert not list(service.settings["data_dir"].parents[1].rglob("*escaped*"))


def test_one_image_by_any_route_and_encoding_is_scored_once(service):
    ds, before = image(6), service.metric("images_total")
    first = service.post(to_bytes(ds)).json()
    assert store(service.dicom_port, ds, calling="ONE") == 0
    ds.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    ds.OriginalAttributesSequence = [item(ModifyingSystem="PACS")]
    assert store(service.dicom_port, ds, calling="OTHER") == 0
    assert service.result(ds.SOPInstanceUID) == first

    ds.file_meta.TransferSyntaxUID = EXPLICIT
    ds.compress(uid.RLELossless, generate_instance_uid=False)
    assert service.post(to_bytes(ds)).json() == first
    assert store(service.dicom_port, ds) == 0
    assert service.result(ds.SOPInstanceUID) == first
    assert service.http.get(f"/v1/studies/{ds.StudyInstanceUID}").json()["images"] == [first]
    assert service.metric("images_total") == before + 1


def test_the_same_uid_with_other_pixels_is_kept_apart_and_says_so(service):
    ds = image()
    first = service.post(to_bytes(ds)).json()
    ds.PixelData = ds.PixelData[:-1] + b"\1"
    ds.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert store(service.dicom_port, ds) == 0

    response = service.http.get(f"/v1/images/{ds.SOPInstanceUID}")
    assert response.status_code == 409
    one, other = map(service.result, response.json()["ids"])
    assert (one["id"], one["score"], other["status"]) == (first["id"], first["score"], "scored")
    assert (one["conflicts_with"], other["conflicts_with"]) == ([other["id"]], [one["id"]])
    assert all("other pixel data" in answer["warnings"][-1] for answer in (one, other))


def test_a_mirrored_image_under_the_same_uid_is_no_copy(service):
    ds = image(7, PatientOrientation=None)
    first = service.post(to_bytes(ds)).json()
    ds.PixelData = ds.pixel_array[:, ::-1].tobytes()
    ds.compress(uid.RLELossless, generate_instance_uid=False)
    assert service.post(to_bytes(ds)).json()["conflicts_with"] == [first["id"]]


def test_a_failed_image_that_comes_again_mended_is_scored(service):
    ds = image(NumberOfFrames=1)
    ds.BitsStored = 99
    failed = service.post(to_bytes(ds)).json()
    assert failed["status"] == "failed"
    assert service.post(to_bytes(ds)).json() == failed
    ds.BitsStored = 8
    assert service.post(to_bytes(ds)).json()["status"] == "scored"


def test_silent_connections_take_no_association(service):
    with ExitStack() as probes:
        for _ in range(100):
            probes.enter_context(socket.create_connection(("127.0.0.1", service.dicom_port)))
        assert store(service.dicom_port, image()) == 0


def test_fifty_senders_at_once(service):
    everyone = Barrier(50)

    def send(ds):
        with RawAssociation(service.dicom_port).associate() as wire:
            everyone.wait(120)
            return wire.store(data_set(ds)), wire.store(data_set(shared))

    shared, sent = image(), [image() for _ in range(50)]
    with ThreadPoolExecutor(50) as senders:
        assert set(senders.map(send, sent)) == {(0, 0)}
    answers = [service.result(ds.SOPInstanceUID) for ds in [*sent, shared]]
    assert {(answer["status"], answer["revision"]) for answer in answers} == {("scored", 1)}


def test_a_connection_cut_mid_image_leaves_nothing(service):
    ds = image()
    with RawAssociation(service.dicom_port).associate() as wire:
        wire.command()
        wire.fragment(data_set(ds)[:50_000])
        until(service.incoming)
    until(lambda: not service.incoming())
    assert service.http.get(f"/v1/images/{ds.SOPInstanceUID}").status_code == 404


def test_fragments_of_any_sizes_make_the_same_file(service):
    ds, draw = image(), Random(0)
    ds.DataSetTrailingPadding = draw.randbytes(5 << 20)
    data, start = data_set(ds), 0
    with RawAssociation(service.dicom_port).associate() as wire:
        wire.command(ds.SOPInstanceUID)
        for size in cycle([1, 5, 12, 13, 16_384, 0, 131_072, 500_000, (1 << 20) - 6, 2]):
            wire.fragment(data[start : (start := start + size)])
            if start >= len(data):
                break
        wire.fragment(b"", last=True)
        assert wire.status() == 0
    assert sum(path.read_bytes().endswith(data) for path in service.spooled()) == 1


def endless_pdu(wire):
    wire.socket.sendall(struct.pack(">BxI", 4, 0xFFFFFFF0))


def endless_command(wire):
    for _ in range(3):
        wire.fragment(bytes(30_000), command=True)


def data_without_command(wire):
    wire.fragment(b"data", last=True)


def nonsense_command(wire):
    wire.fragment(b"nonsense", command=True, last=True)


@pytest.mark.parametrize(
    "misbehave", [endless_pdu, endless_command, data_without_command, nonsense_command]
)
def test_a_sender_that_breaks_the_protocol_is_dropped(service, misbehave):
    with RawAssociation(service.dicom_port).associate() as wire:
        wire.socket.settimeout(60)  # half the idle time, after which it would be dropped anyway
        misbehave(wire)
        assert wire.receive()[0] in (A_ABORT, None)
    assert store(service.dicom_port, image()) == 0
    assert not service.events("thread_died")


def test_limits_on_size_associations_and_idle_time(site):
    service = site.serve(max_image_mb=1, max_associations=2, idle_seconds=5)
    port, large = service.dicom_port, bytes(3 << 19)
    with RawAssociation(port).associate() as wire:
        assert wire.store(large) == 0xC000
        assert wire.store(data_set(image())) == 0
        with pytest.raises(ConnectionError):
            wire.store(bytes(8 << 20))
    assert service.post(large).status_code == 413
    assert service.http.post("/v1/images", content=iter([large])).status_code == 413
    assert service.http.post("/v1/images", files={"file": large}).status_code == 413

    def admitted():
        return until(lambda: RawAssociation(port).associate(), ignore=ConnectionRefusedError)

    http = socket.create_connection(("127.0.0.1", service.settings["http_port"]), timeout=60)
    with admitted() as idle, admitted() as dripping, RawAssociation(port) as silent, http:
        assert store(port, image()) is None
        http.sendall(b"POST /v1/images HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx")
        dripping.socket.sendall(struct.pack(">BxI", 4, 1000))
        with suppress(ConnectionError):
            for _ in range(900):
                dripping.socket.sendall(b"\0")
                time.sleep(0.1)
            pytest.fail("a byte now and then kept the association open")
        assert idle.receive()[0] == A_ABORT
        assert silent.receive()[0] is None
        assert b" 408 " in http.recv(100)
    assert until(lambda: store(port, image()) == 0)
    until(lambda: not service.incoming())
    assert service.metric("refused_total", cause="too_large") == 4
