"""Which objects go to an archive, and what is in them."""

import re
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import get_args

import highdicom as hd
import numpy as np
import pydicom
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from mammoqc.reading import limits
from mammoqc.result import Category
from mammoqc_service.delivery import patients
from mammoqc_service.delivery.objects import terms
from mammoqc_service.store import images
from mammoqc_service.store.jobs import Priority
from testkit.bench import BOX, FAILED, FAULTY, PASSED, on_both_databases, scored
from testkit.destinations import Archive, check_conformance
from testkit.images import item
from testkit.senders import to_bytes

NAMES = [
    ("ISO_IR 100", "Müller-Lefèvre^Zoë"),
    ("ISO_IR 192", "Nguyễn^Thị Hằng=山田^花子"),
    (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
    (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾔﾏﾀﾞ^ﾊﾅｺ=山田^花子=やまだ^はなこ"),
    ("GB18030", "Wang^XiaoDong=王^小东"),
]


def kinds(archive):
    return [ds.Modality for ds in archive.received()]


def named(ds):
    """The instances that a report or a key object gives as its evidence."""
    [study] = ds.CurrentRequestedProcedureEvidenceSequence
    items = (item for s in study.ReferencedSeriesSequence for item in s.ReferencedSOPSequence)
    return {item.ReferencedSOPInstanceUID for item in items}


def raw(file, keyword):
    element = pydicom.dcmread(BytesIO(file)).get_item(keyword, keep_deferred=True)
    return (element.value or b"").rstrip(b" ")


def with_bytes(ds, **values):
    """The file, with values that pydicom would not write."""
    read = pydicom.dcmread(BytesIO(to_bytes(ds)))
    for keyword, value in values.items():
        tag, vr = Tag(keyword), pydicom.datadict.dictionary_VR(keyword)
        value += b" " * (len(value) % 2)
        read._dict[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)
    read.set_original_encoding(False, True, read._character_set)  # or it would decode them
    return to_bytes(read)


def rescore(bench, verdict):
    with bench.database.write() as tx:
        images.requeue(tx, sa.true(), Priority.RESCORE, 100)
    bench.score(verdict)
    bench.deliver()


def test_the_objects_are_valid_and_hold_the_findings(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address)
    good, cut = bench.add(PASSED, "LCC"), bench.add(FAILED, "RCC")
    bad = bench.add(scored(*reversed(get_args(Category)), model="bundle-7"), "LCC")
    whole = bench.add(scored("improper_placement", box=None), "RMLO")
    bench.deliver()
    dump, *_ = (check_conformance(file, tmp_path) for file in archive.files)
    report, key, *captures = every = archive.received()
    assert kinds(archive) == ["SR", "KO", "OT", "OT"]
    assert {ds.StudyInstanceUID for ds in every} == {bench.study}
    series = {ds.SeriesInstanceUID for ds in every}
    assert len(series - {ds.SeriesInstanceUID for ds in (bad, good, cut, whole)}) == 3

    assert named(report) == {ds.SOPInstanceUID for ds in (bad, good, cut, whole)}
    for text in (
        '"bundle-7"',
        '"3.25"',
        '"Missing view")=(LMLO',
        '"Repeated view")=(LCC',
        "is cut",
    ):
        assert text in dump
    content = hd.sr.srread(BytesIO(archive.files[0])).content
    groups = content.get_planar_roi_measurement_groups()
    assert len(groups) == len(get_args(Category))
    assert {"40388003", "118378005", "111209"} < {group.finding_type.value for group in groups}
    x, y, width, height = BOX
    assert groups[0].roi.value[[0, 2]].tolist() == [[x, y], [x + width, y + height]]

    assert key.ConceptNameCodeSequence[0].CodeValue == "113010"
    assert named(key) == {bad.SOPInstanceUID, whole.SOPInstanceUID}
    for capture, source in zip(captures, (bad, whole), strict=True):
        assert capture.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
        assert "not for diagnosis" in capture.SeriesDescription
        assert capture.PatientOrientation == source.PatientOrientation


def test_the_report_says_which_implant_is_expected(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address, pacs_objects="report")
    declared = scored("implant", "paddle")
    declared.result.hints[0].expected = True
    bench.add(declared, "LCC")
    bench.add(scored("implant"), "RCC")
    bench.deliver()
    dump = check_conformance(archive.files[0], tmp_path)
    assert dump.count('"Declared in the image header")=(373066001') == 1
    summary = archive.received()[0].ContentSequence[-1].ContentSequence[-1].TextValue
    assert re.findall(r"(\w+): Implant \(\d+%, expected\)", summary) == ["LCC"]


def test_the_box_is_drawn_where_the_finding_is(open_bench, archive):
    bench = open_bench(pacs=archive.address, pacs_objects="capture")
    bench.add(FAULTY)
    bench.deliver()
    [capture] = archive.received()
    pixels = capture.pixel_array
    top = np.argmin((pixels[:, 0] == pixels[0, 0]).all(1))  # of the image, below the banner
    ink = (pixels[top : top + 640] == (255, 220, 80)).all(2)
    rows, columns = np.flatnonzero(ink.sum(1) > 50), np.flatnonzero(ink.sum(0) > 50)
    drawn = columns[0], rows[0], columns[-1] - columns[0], rows[-1] - rows[0]
    assert np.allclose(drawn, 2 * np.array(BOX), atol=2)  # the preview is twice the image's size


@pytest.mark.parametrize(("character_set", "name"), NAMES)
def test_names_survive_to_the_byte(open_bench, archive, tmp_path, character_set, name):
    bench, id = open_bench(pacs=archive.address), name.split("=")[-1].split("^")[0]
    texts = {"PatientName": name, "ReferringPhysicianName": name, "PatientID": id}
    texts |= {"StudyDescription": id, "AccessionNumber": "A1", "IssuerOfPatientID": "North"}
    sent = to_bytes(bench.image(SpecificCharacterSet=character_set, **texts))
    bench.submit(sent)
    bench.score(FAULTY)
    bench.deliver()
    assert len(archive.files) == 3
    for file, ds in zip(archive.files, archive.received(), strict=True):
        check_conformance(file, tmp_path)
        assert (ds.SpecificCharacterSet, ds.PatientName, ds.PatientID) == (character_set, name, id)
        assert [raw(file, keyword) for keyword in texts] == [raw(sent, each) for each in texts]


def test_malformed_dates_are_mended_or_left_empty(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address, deliver_max_age_days=36500)
    odd = {"StudyDate": b"2024.01.02", "StudyTime": b"10:11:12", "PatientBirthDate": b"unknown"}
    bench.submit(with_bytes(bench.image(), **odd, PatientSex=b"U", PatientOrientation=b"MLO"))
    bench.score(FAULTY)
    bench.deliver()
    assert len(archive.files) == 3
    for file in archive.files:
        check_conformance(file, tmp_path)
        assert [raw(file, keyword) for keyword in odd] == [b"20240102", b"101112", b""]


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_any_bytes_in_the_patients_details_are_taken_in_and_sent_back(open_bench, archive):
    bench = open_bench(pacs=archive.address, deliver_max_age_days=36500, pacs_objects="key_object")
    sets = [b"", b"ISO_IR 192", b"ISO_IR 13", b"\\ISO 2022 IR 87", b"ISO IR 100", b"LATIN"]
    junk = st.binary(max_size=80) | st.text("^=\\ é山\x1b$B(", max_size=9).map(str.encode)

    @settings(
        max_examples=20, phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow]
    )
    @given(st.sampled_from(sets), st.fixed_dictionaries(dict.fromkeys(patients.COPIED, junk)))
    def check(character_set, values):
        ds, before = bench.image(StudyInstanceUID=uid.generate_uid()), len(archive.files)
        bench.submit(with_bytes(ds, SpecificCharacterSet=character_set, **values))
        bench.score(FAULTY)
        bench.deliver()
        [file] = archive.files[before:]
        for keyword in ("PatientName", "PatientID"):
            assert raw(file, keyword) == values[keyword].rstrip(b" \0")

    check()


@pytest.mark.parametrize(
    ("send", "verdict", "expected"),
    [
        ("faults", scored("implant"), []),
        ("faults", scored("implant", "incorrect_exposure"), []),
        ("faults", scored("pacemaker", "improper_radiography"), []),
        ("faults", scored("pacemaker", "paddle", confidence=0.4), []),
        ("faults", scored("pacemaker", "improper_placement"), ["SR", "KO", "OT"]),
        ("faults", scored("paddle", confidence=0.6), ["SR", "KO", "OT"]),
        ("faults", scored("paddle", confidence=0.4), []),
        ("faults", scored("atypical_lesion"), []),
        ("faults", FAILED, []),
        ("flagged", scored("implant"), ["SR", "KO", "OT"]),
        ("flagged", PASSED, []),
        ("all", PASSED, ["SR"]),
        ("all", FAILED, ["SR"]),
    ],
)
def test_which_studies_are_sent(open_bench, archive, send, verdict, expected):
    bench = open_bench(pacs=archive.address, **({} if send == "faults" else {"pacs_send": send}))
    bench.add(verdict)
    bench.deliver()
    assert kinds(archive) == expected


def test_an_implant_beside_a_fault_is_shown_but_is_no_quality_issue(open_bench, archive):
    bench = open_bench(pacs=archive.address)
    bench.add(scored("implant"), "LCC")
    fault = bench.add(FAULTY, "RCC")
    bench.deliver()
    [key] = archive.received("KO")
    assert (named(key), kinds(archive).count("OT")) == ({fault.SOPInstanceUID}, 2)
    assert key.ContentSequence[0].ConceptCodeSequence[0].CodeValue == "111209"


@on_both_databases
def test_revisions_name_their_predecessors_and_repeat_nothing(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address)
    first = bench.add(FAULTY, "LCC")
    bench.deliver()
    rescore(bench, scored("improper_placement", model="model-2"))  # finds the same
    assert kinds(archive) == ["SR", "KO", "OT"]
    rescore(bench, scored("paddle"))
    late = bench.add(PASSED, "RCC")
    bench.deliver()
    rescore(bench, PASSED)
    assert kinds(archive) == ["SR", "KO", "OT", "SR", "KO", "OT", "SR", "KO", "SR"]
    dumps = [check_conformance(file, tmp_path) for file in archive.files[3:]]
    assert "FLAG" not in dumps[-1]

    reports, keys, captures = map(archive.received, ("SR", "KO", "OT"))
    assert named(reports[2]) == {first.SOPInstanceUID, late.SOPInstanceUID}
    assert "PredecessorDocumentsSequence" not in reports[0]
    for earlier, report in pairwise(reports):
        [series] = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
        assert series.SeriesInstanceUID == earlier.SeriesInstanceUID != report.SeriesInstanceUID
        assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID
    assert f"Replaces Key Object {keys[0].SOPInstanceUID}" in dumps[1]
    [replaced] = captures[1].ReferencedImageSequence
    assert replaced.ReferencedSOPInstanceUID == captures[0].SOPInstanceUID


def test_a_study_uid_that_two_patients_share_gives_each_her_own_objects(open_bench, archive):
    bench = open_bench(pacs=archive.address, keep_scored_days=0)
    anna, berta = ({"PatientID": "1", "PatientName": name} for name in ("A^Anna", "B^Berta"))
    first = bench.add(FAULTY, "LCC", **anna)
    bench.deliver()
    bench.expire()  # Anna's details are gone when the others come
    other = bench.add(FAULTY, "LCC", **berta)
    bench.deliver()
    second = bench.add(PASSED, "RCC", PatientID="1", PatientName="A^ANNA^^")
    bench.deliver()
    assert [(ds.PatientName, named(ds)) for ds in archive.received("SR")] == [
        ("A^Anna", {first.SOPInstanceUID}),
        ("B^Berta", {other.SOPInstanceUID}),
        ("A^ANNA^^", {first.SOPInstanceUID, second.SOPInstanceUID}),
    ]
    successors = ["PredecessorDocumentsSequence" in ds for ds in archive.received("SR")]
    assert successors == [False, False, True]
    assert [ds.PatientName for ds in archive.received("OT")] == ["A^Anna", "B^Berta"]


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_an_image_that_cannot_be_referred_to_is_left_out(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address, pacs_send="all")
    bench.add(FAULTY, SeriesInstanceUID=None)
    bench.add(FAULTY, SOPInstanceUID="not-a-uid")
    bench.deliver()
    assert bench.rows() == []
    bench.add(PASSED, "LCC")
    bench.deliver()
    [file] = archive.files
    summary = check_conformance(file, tmp_path).partition("Qualitative Evaluations")[2]
    assert "UNJUDGED" in summary  # and not passed, with two flags beside it


def outcomes(archive):
    """What each report says of the study."""
    summaries = (ds.ContentSequence[-1].ContentSequence for ds in archive.received("SR"))
    return [summary[0].ConceptCodeSequence[0].CodeValue for summary in summaries]


def test_an_image_with_a_damaged_header_is_in_its_patients_report(open_bench, archive):
    bench, nested = open_bench(pacs=archive.address, pacs_send="all"), item()
    for _ in range(limits.NESTING + 1):
        nested = item(ContentSequence=[nested])
    good = bench.add(PASSED, PatientID="1")
    damaged = bench.add(FAILED, "RCC", PatientID="1", ContentSequence=[nested])
    bench.deliver()
    assert outcomes(archive) == ["UNJUDGED"]
    assert named(archive.received()[0]) == {good.SOPInstanceUID, damaged.SOPInstanceUID}


@pytest.mark.parametrize(
    "late", [{"priority": Priority.BULK}, {"SeriesInstanceUID": None}, {"PatientName": "Typo"}]
)
def test_a_pass_is_taken_back_for_a_late_image_that_it_cannot_cover(open_bench, archive, late):
    bench = open_bench(pacs=archive.address, pacs_send="all", pacs_objects="report")
    first = bench.add(PASSED)
    bench.deliver()
    bench.add(FAULTY, "RCC", **late)
    bench.deliver()
    assert outcomes(archive)[:2] == ["PASS", "UNJUDGED"]
    report = archive.received()[1]
    assert named(report) == {first.SOPInstanceUID}
    remarks = report.ContentSequence[-1].ContentSequence[-1].TextValue
    assert "Missing views: LCC, RMLO. Images of the study that are not covered here: 1" in remarks


@pytest.mark.parametrize("planned", [False, True])
@on_both_databases
def test_a_patient_who_is_corrected_in_time_gets_the_objects(open_bench, planned):
    archive, right = Archive(), {"PatientID": "2", "PatientName": "Right^Rita"}
    bench = open_bench(pacs=archive.address)
    sent = [bench.add(*shot, PatientName="Wrong^Wilma") for shot in ([FAULTY], [PASSED, "LCC"])]
    if planned:
        bench.deliver()
    for ds, verdict in zip(sent, (FAULTY, PASSED), strict=True):
        ds.update(right)
        bench.submit(ds)
        bench.score(verdict)
    bench.end_backoff()
    with archive:
        bench.deliver()
        # Once they are there, the PACS moves them with the study.
        for ds, verdict in zip(sent, (FAULTY, PASSED), strict=True):
            ds.PatientName = "Married^Rita"
            bench.submit(ds)
            bench.score(verdict)
        bench.deliver()
    assert [(ds.PatientID, ds.PatientName) for ds in archive.received()] == [(*right.values(),)] * 3
    assert named(archive.received("SR")[0]) == {ds.SOPInstanceUID for ds in sent}


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
@pytest.mark.parametrize(
    "odd",
    [
        {"SOPInstanceUID": "1.02.3", "SeriesInstanceUID": "1.02", "StudyInstanceUID": "01.2"},
        {"SOPClassUID": "1.2.840.113619.4.2"},
    ],
    ids=["leading zeros", "private class"],
)
def test_uids_that_real_devices_write_are_referred_to(open_bench, archive, odd):
    bench = open_bench(pacs=archive.address)
    ds = bench.add(FAULTY, **odd)
    bench.deliver()
    assert kinds(archive) == ["SR", "KO", "OT"]
    elements = (element for each in archive.received() for element in each.iterall())
    classes = {each.value for each in elements if each.keyword == "ReferencedSOPClassUID"}
    assert (named(archive.received()[0]), classes) == ({ds.SOPInstanceUID}, {ds.SOPClassUID})


def test_the_standard_codes_are_right_and_the_manual_lists_every_finding():
    assert all(code in codes.CID7011 for code in terms.REASONS.values())
    assert all(code in codes.CID6040 for code in terms.FINDINGS.values() if code[1] == "SCT")
    page = (Path(__file__).parents[3] / "docs/reference/pacs.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(\w+)`, (\w+) \|", page, re.MULTILINE)
    assert sorted(listed) == sorted(
        (name, terms.CATEGORIES[name].value, *terms.FINDINGS[name][:2])
        for name in get_args(Category)
    )
