"""Copies of an image: unchanged, corrected, cut, mended, and sent after its file was lost."""

from copy import deepcopy

import imagecodecs
import numpy as np
import pytest
import sqlalchemy as sa
from pydicom import uid

from mammoqc.mammogram import Unjudged
from mammoqc.model import Assessment
from mammoqc.reading import read
from mammoqc.result import Result
from mammoqc_service.errors import FileLost
from mammoqc_service.pipeline import erasing, recording, scoring
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.review import overview
from mammoqc_service.store import images, jobs
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.jobs import Priority
from testkit.bench import FAULTY, on_both_databases
from testkit.destinations import Archive
from testkit.forms import compressed
from testkit.images import item, phantom, save
from testkit.senders import to_bytes

RIGHT = {"PatientID": "2", "PatientName": "Right^Rita", "AccessionNumber": "RIGHT"}
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.RLELossless]
SYNTAXES += [uid.DeflatedExplicitVRLittleEndian]


class FlagsAll:
    """A model whose score is the image's mean grey level."""

    def assess(self, mammograms):
        results = [FAULTY.result.model_copy(update={"score": m.pixels.mean()}) for m in mammograms]
        heat = np.zeros((8, 8), np.uint8)
        return [Assessment(result, features=np.zeros(1), heat=heat) for result in results]


def work(bench, order=list):
    """Decode what waits, as a worker does."""
    with bench.database.write() as tx:
        claimed = jobs.claim(tx, 100, 600, idle=True)
    outputs = {}
    for job in claimed:
        try:
            with bench.storage.spool.fetch(job.spool_key) as path:
                found = read(path)
        except FileLost:
            found = Unjudged("failed", "file_lost", "It is gone.")
        if isinstance(found, Unjudged):
            outputs[job] = ScoredImage(Result.unjudged(found, None))
        else:
            [outputs[job]] = scoring.score(FlagsAll(), [found])
    for job in order(claimed):
        with bench.database.write() as tx:
            recording.finish(tx, job, outputs[job], Tally(), 10)


def send(bench, *files, **options):
    for file in files:
        bench.submit(file, **options)
        work(bench)


def copy_of(ds, syntax=uid.ExplicitVRLittleEndian, **changes):
    ds = deepcopy(ds)
    ds.update(changes)
    if syntax.is_compressed:
        ds.compress(syntax, generate_instance_uid=False)
    ds.file_meta.TransferSyntaxUID = syntax
    return ds


def only_image(bench):
    [found] = bench.summary().images
    assert not found.conflicts_with
    return found


def patients(archive):
    return [(ds.PatientID, ds.PatientName, ds.AccessionNumber) for ds in archive.received()]


@pytest.mark.parametrize("priority", [Priority.LIVE, Priority.BULK])
@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_objects_that_wait_go_out_under_the_corrected_name(open_bench, syntax, priority):
    archive = Archive()
    bench = open_bench(pacs=archive.address, keep_scored_days=0)
    send(bench, wrong := bench.image())
    bench.deliver()
    bench.expire()
    bench.submit(copy_of(wrong, syntax, **RIGHT), priority)
    with archive:
        bench.end_backoff()
        bench.deliver()  # the PACS is back before the copy has been decoded
        work(bench)
        bench.deliver()
    assert patients(archive) == [(*RIGHT.values(),)] * 3
    assert only_image(bench).revision == 2


@on_both_databases
@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_each_correction_is_a_revision_and_an_unchanged_copy_is_none(open_bench, syntax):
    bench = open_bench()
    send(bench, ds := bench.image())
    first = only_image(bench)
    stamped = copy_of(ds, syntax, OriginalAttributesSequence=[item(ModifyingSystem="PACS")])
    stamped.private_block(0x0011, "PACS", create=True).add_new(1, "LO", "archived")
    send(bench, stamped)
    assert only_image(bench) == first

    changes = {"WindowWidth": 150, "ImageLaterality": "R", "InstitutionName": "North"}
    for revision, count in enumerate(range(1, 4), 2):
        corrected = copy_of(ds, syntax, **dict(list(changes.items())[:count]))
        send(bench, corrected, corrected)
        assert only_image(bench).revision == revision
    last = only_image(bench)
    assert (last.id, last.laterality, last.site) == (first.id, "R", "North")
    assert abs(last.score - first.score) > 1
    with bench.database.read() as tx:
        sites = overview.overview(tx, "site", None, None, {}).groups
        wanted = images.ResultFilters(site="North", category="improper_placement")
        assert images.page(tx, wanted, None, 9) == ([last], None)
    assert [(site.name, site.flagged) for site in sites] == [("North", 1)]
    bench.storage.delete_garbage()
    assert len(bench.spooled()) == 1


def test_a_view_that_the_pixels_show_is_found_also_after_a_correction(open_bench):
    bench = open_bench()
    ds = bench.image(ViewPosition=None)
    for changes in ({}, RIGHT):
        bench.submit(copy_of(ds, **changes))
        bench.score(ScoredImage(FAULTY.result.model_copy(update={"view": "MLO"})))
        with bench.database.read() as tx:
            assert images.page(tx, images.ResultFilters(view="MLO"), None, 9)[0]


def test_a_jpeg_2000_copy_is_recognised_though_it_decodes_to_other_pixels(open_bench, tmp_path):
    bench = open_bench()
    packed = copy_of(ds := bench.image(), LossyImageCompression="01")
    stream = imagecodecs.jpeg2k_encode(ds.pixel_array, 45, codecformat="j2k", reversible=False)
    files = compressed(tmp_path / "packed", packed, uid.JPEG2000, stream), save(tmp_path / "ds", ds)
    assert not np.array_equal(*(read(file).pixels for file in files))
    send(bench, ds, packed)
    assert only_image(bench).revision == 1
    packed.ImageLaterality = "R"
    send(bench, packed)
    assert only_image(bench).laterality == "R"


def test_another_image_under_the_same_uids_corrects_nothing(open_bench, archive):
    bench = open_bench(pacs=archive.address)
    send(bench, first := bench.image(PatientID="1"))
    other = phantom(1, shape=(320, 256)).tobytes()
    send(bench, copy_of(first, uid.RLELossless, PixelData=other, **RIGHT))
    bench.deliver()
    assert [image.revision for image in bench.summary().images] == [1, 1]
    assert sorted(ds.PatientID for ds in archive.received("SR")) == ["1", "2"]


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    "sent", ["wrong, RLE", "wrong, RLE wrong, right", "right, RLE wrong, right"]
)
def test_the_copy_that_came_last_stands_whichever_is_scored_first(open_bench, archive, sent, order):
    bench = open_bench(pacs=archive.address)
    ds = bench.image()
    for name in sent.split(", "):
        syntax = uid.RLELossless if "RLE" in name else uid.ExplicitVRLittleEndian
        bench.submit(copy_of(ds, syntax, **({} if "wrong" in name else RIGHT)))
    work(bench, order)
    bench.deliver()
    only_image(bench)
    assert patients(archive) == [(*RIGHT.values(),)] * 3


def test_a_study_waits_for_the_corrections_of_its_other_images(open_bench, later):
    archive = Archive()
    bench = open_bench(pacs=archive.address, study_quiet_seconds=60, pacs_objects="report")
    later(seconds=0)
    send(bench, *(sent := [bench.image(view) for view in ("LCC", "RCC", "LMLO")]))
    later(seconds=100)
    bench.deliver()
    with archive:
        for seconds, ds, syntax in zip((110, 160, 210), sent, SYNTAXES, strict=False):
            later(seconds=seconds)
            send(bench, copy_of(ds, syntax, **RIGHT))
            bench.end_backoff()
            bench.deliver()
        later(seconds=271)
        bench.deliver()
    assert patients(archive) == [(*RIGHT.values(),)]


@on_both_databases
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_images_that_move_to_another_study_are_reported_only_there(open_bench, syntax):
    archive = Archive()
    bench = open_bench(pacs=archive.address, pacs_objects="report", study_quiet_seconds=0)
    send(bench, *(sent := [bench.image(view) for view in ("LCC", "RCC")]))
    ids, wrong_study = [image.id for image in bench.summary().images], bench.study
    bench.deliver()
    for ds in sent:
        bench.submit(copy_of(ds, syntax, StudyInstanceUID="2.25.7", **RIGHT), Priority.BULK)
    with archive:
        bench.end_backoff()
        bench.deliver()  # the PACS is back before the copies have been decoded
        work(bench)
        bench.deliver()
    assert patients(archive) == [(*RIGHT.values(),)]
    assert (bench.summary(), archive.received()[0].StudyInstanceUID) == (None, "2.25.7")
    bench.study = "2.25.7"
    assert [(i.id, i.revision, i.conflicts_with) for i in bench.summary().images] == [
        (id, 2, []) for id in ids
    ]

    send(bench, sent[0])  # the correction is undone for one image
    assert only_image(bench).id == ids[1]
    bench.study = wrong_study
    assert (only_image(bench).id, only_image(bench).revision) == (ids[0], 3)


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("length", [None, -1], ids=["whole", "cut"])
def test_the_study_that_came_last_stands_whichever_is_scored_first(
    open_bench, archive, order, length
):
    bench = open_bench(pacs=archive.address, pacs_objects="report", pacs_send="all")
    bench.submit(to_bytes(ds := bench.image())[:length])
    bench.submit(to_bytes(copy_of(ds, StudyInstanceUID="2.25.7", **RIGHT))[:length])
    work(bench, order)
    bench.deliver()
    assert (bench.summary(), patients(archive)) == (None, [(*RIGHT.values(),)])


def test_neither_another_image_nor_an_upload_takes_an_image_out_of_its_study(open_bench, archive):
    bench = open_bench(pacs=archive.address, pacs_objects="report")
    send(bench, ds := bench.image(PatientID="1"))
    bench.close()
    other = phantom(1, shape=(320, 256)).tobytes()
    send(bench, copy_of(ds, StudyInstanceUID="2.25.7", PixelData=other, **RIGHT))
    send(bench, copy_of(ds, StudyInstanceUID="2.25.8", PatientID="ANON"), route="rest")
    bench.deliver()
    assert sorted(report.PatientID for report in archive.received()) == ["1", "2"]
    assert [(i.revision, len(i.conflicts_with)) for i in bench.summary().images] == [(1, 2)]


def test_a_corrected_side_is_reported_anew(open_bench, archive):
    bench = open_bench(pacs=archive.address, pacs_objects="report")
    ds = bench.image("LCC")
    for changes in ({}, RIGHT, RIGHT | {"ImageLaterality": "R"}):
        send(bench, copy_of(ds, **changes))
        bench.deliver()
    first, second = archive.received()
    assert first.SOPInstanceUID in str(second.PredecessorDocumentsSequence[0])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_an_upload_that_the_archive_then_forwards_is_delivered(open_bench, archive, syntax):
    bench = open_bench(pacs=archive.address)
    send(bench, ds := bench.image(**RIGHT), route="rest")
    bench.deliver()
    assert archive.files == []
    for _ in range(2):
        send(bench, copy_of(ds, syntax))
        bench.deliver()
    assert (patients(archive), only_image(bench).revision) == ([(*RIGHT.values(),)] * 3, 1)


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("cut_first", [True, False])
def test_a_cut_upload_and_the_whole_file_are_one_image(open_bench, cut_first, order):
    for length in (520, 900, -1):
        bench = open_bench()
        whole = to_bytes(ds := bench.image())
        seqs = [bench.submit(file) for file in (whole[:length], whole)[:: 1 if cut_first else -1]]
        work(bench, order)
        bench.close()
        study = bench.summary()
        assert (study.counts, study.complete) == ({"scored": 1}, True)
        with bench.database.read() as tx:
            assert len(images.named(tx, ds.SOPInstanceUID)) == 1
            assert [images.get(tx, seq) for seq in seqs] == study.images * 2, length


def test_a_failure_of_another_view_under_the_same_uid_is_not_hidden(open_bench):
    bench = open_bench()
    ds = bench.image("LCC")
    send(bench, to_bytes(copy_of(ds, ImageLaterality="R"))[:-999], ds)
    assert bench.summary().counts == {"failed": 1, "scored": 1}


def test_a_mended_copy_takes_the_place_of_a_queued_one_that_only_decoding_would_fail(open_bench):
    bench = open_bench()
    sound = copy_of(bench.image(), uid.RLELossless)
    broken = deepcopy(sound)
    broken.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    assert bench.submit(broken) == bench.submit(sound)
    work(bench)
    assert only_image(bench).status == "scored"


@on_both_databases
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("rescored", [False, True])
def test_a_lost_file_costs_no_result_and_a_copy_restores_it(
    open_bench, archive, hook, syntax, rescored
):
    bench = open_bench(pacs=archive.address, webhooks=hook.url)
    send(bench, ds := bench.image())
    bench.deliver()
    before, told = only_image(bench), (len(archive.files), len(hook.requests))
    bench.storage.spool.delete(bench.spooled()[0][0])

    def rescore():
        with bench.database.write() as tx:
            assert images.requeue(tx, sa.true(), Priority.RESCORE)
        work(bench)
        bench.deliver()

    if rescored:
        rescore()
        assert only_image(bench) == before.model_copy(update={"kept": False})
        assert (len(archive.files), len(hook.requests)) == told
    send(bench, copy_of(ds, syntax))
    rescore()
    after = only_image(bench)
    assert (after.status, after.kept, after.revision) == ("scored", True, 2 + rescored)
    assert len(archive.files) == told[0]


def test_a_file_that_a_restore_gave_up_comes_back_but_an_expired_one_does_not(open_bench):
    bench = open_bench()
    send(bench, ds := bench.image())
    with bench.database.write() as tx:
        erasing.give_up_these_files(tx, [key for key, _ in bench.spooled()])
    send(open_bench(keep_scored_days=0), ds)
    assert not only_image(bench).kept
    send(bench, ds)
    assert (only_image(bench).kept, only_image(bench).revision) == (True, 1)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_an_anonymised_upload_creates_no_patient_in_the_archive(open_bench, archive, syntax):
    bench = open_bench(pacs=archive.address)
    send(bench, ds := bench.image(**RIGHT))
    nobody = {"PatientID": "ANON", "PatientName": "ANON", "AccessionNumber": ""}
    send(bench, copy_of(ds, syntax, **nobody), route="rest")
    bench.deliver()
    assert patients(archive) == [(*RIGHT.values(),)] * 3


def test_a_clock_that_comes_back_amid_closing_completes_no_study_that_waits(
    open_bench, archive, later, monkeypatch
):
    bench = open_bench(pacs=archive.address, study_quiet_seconds=60)
    later(seconds=0)
    send(bench, wrong := bench.image())
    bench.submit(copy_of(wrong, uid.RLELossless, **RIGHT))
    write = bench.database.write_concurrently
    monkeypatch.setattr(
        bench.database, "write_concurrently", lambda *keys: later(seconds=100) or write(*keys)
    )
    later(days=3650)
    bench.close()
    assert bench.rows() == []
