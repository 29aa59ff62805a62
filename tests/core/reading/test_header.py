"""What the header says of an image, and which images it rules out."""

import pydicom
import pytest
from pydicom import uid
from pydicom.sr import codes
from pydicom.sr._snomed_dict import mapping

from mammoqc.mammogram import Header, Mammogram
from mammoqc.reading import read, read_header, views
from mammoqc.reading.container import Container
from testkit.forms import STRIPPED, dcmtk
from testkit.images import code, dataset, item, save

NO_VIEW = {"ViewPosition": None, "ViewCodeSequence": None}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
TOMO = {"SOPClassUID": uid.BreastTomosynthesisImageStorage}
DX = STRIPPED | {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation}


def typed(*values):
    return {"ImageType": ["DERIVED", "PRIMARY", *values]}


def modified(*modifier):
    return {"ViewCodeSequence": [code("399368009", ViewModifierCodeSequence=[code(*modifier)])]}


@pytest.mark.parametrize(
    ("attributes", "fact", "expected"),
    [
        ({}, "device", "Test Phantom 1"),
        ({"DeviceSerialNumber": None, "StationName": "Room 2"}, "device", "Test Phantom Room 2"),
        (STRIPPED, "device", None),
        ({"SpecificCharacterSet": "ISO_IR 192", "InstitutionName": "Tromsø"}, "site", "Tromsø"),
        ({"InstitutionName": "a\0b\x1b\nc\\d"}, "site", "a b c d"),
        ({"InstitutionName": "x" * 500}, "site", "x" * 64),
        ({"StudyInstanceUID": "1." * 40}, "study_instance_uid", None),
        ({"ImageLaterality": "R", "Laterality": "L"}, "laterality", "R"),
        ({"ImageLaterality": "", "Laterality": "R"}, "laterality", "R"),
        ({"ImageLaterality": "B"}, "laterality", None),
        (STRIPPED | {"SeriesDescription": "R CC"}, "laterality", "R"),
        ({"ViewPosition": "CC", "ViewCodeSequence": None}, "view", "CC"),
        (NO_VIEW | {"ViewCodeSequence": [code("399192008")]}, "view", "XCCL"),
        (NO_VIEW | {"ViewCodeSequence": [code("R-10226", scheme="SRT")]}, "view", "MLO"),
        (NO_VIEW | {"ViewCodeSequence": [code("R-10242", scheme="SNM3")]}, "view", "CC"),
        (NO_VIEW | {"AcquisitionDeviceProcessingDescription": "L MAMMOGRAPHY,MLO"}, "view", "MLO"),
        ({"ViewPosition": "LMLO"}, "view", "MLO"),
        ({"ViewPosition": "LMO"}, "view", "LMO"),
        (NO_VIEW | {"SeriesDescription": "CC and MLO"}, "view", None),
        (NO_VIEW | {"SeriesDescription": "Screening at the van"}, "view", None),
        ({}, "implant_declared", None),
        ({"BreastImplantPresent": "NO"}, "implant_declared", False),
        ({"BreastImplantPresent": "YES"}, "implant_declared", True),
        (modified("R-102D5", "", "SRT"), "implant_displaced", True),
        ({"ViewPosition": "MLOID"}, "implant_displaced", True),
        ({"PartialView": "YES"}, "partial_view", True),
        ({"PartialView": "YES"}, "supplementary_view", False),
        ({"ViewPosition": "AT"}, "partial_view", True),
        ({"PartialView": "NO"}, "partial_view", False),
        (typed("TOMOSYNTHESIS", "GENERATED_2D"), "synthetic", True),
        (CAPTURE | {"SeriesDescription": "L MLO C-View"}, "synthetic", True),
        ({"SeriesDescription": "L CC view"}, "synthetic", False),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_facts(file_of, attributes, fact, expected):
    path = file_of(**attributes)
    assert getattr(read_header(path), fact) == expected
    assert read(path).header == read_header(path)


def test_the_codes_are_those_of_the_standard():
    standard = {concept.value for concept in codes.cid4014.concepts.values()}
    assert standard <= {known[0] for known in views.VIEW_CODES.values()}
    for current, retired, *_ in views.VIEW_CODES.values():
        assert mapping["SCT"][current] == retired
    modifiers = {(c.value, mapping["SCT"][c.value]) for c in codes.cid4015.concepts.values()}
    assert set(views.MODIFIER_CODES.values()) == modifiers


@pytest.mark.parametrize("concept", codes.cid4015.concepts.values(), ids=lambda c: c.meaning)
def test_every_modifier_is_known_by_either_code_and_by_its_meaning(file_of, concept):
    forms = [(concept.value,), (mapping["SCT"][concept.value], "", "SRT"), ("7", concept.meaning)]
    for form in forms:
        found = read_header(file_of(**modified(*form)))
        if concept.meaning in ("Spot Compression", "Magnification"):
            assert found.reason_code == "not_screening_view"
        else:
            displaced = concept.meaning == "Implant Displaced"
            assert (found.view, found.implant_displaced) == ("MLO", displaced)
            assert found.partial_view == found.supplementary_view == (not displaced)


@pytest.mark.parametrize(
    ("label", "side", "view", "supplementary"),
    [
        ("LMLO", "L", "MLO", False),
        ("LML", "L", "ML", False),
        ("RLM", "R", "LM", False),
        ("RXCCM", "R", "XCCM", False),
        ("RCCRS", "R", "CC", True),
        ("RSIO", "R", "SIO", False),
        ("LMLOIMF", "L", "MLO", True),
        ("R CC RL", "R", "CC", True),
        ("RCCRM", "R", "CC", True),
        ("L_MLO_NP", "L", "MLO", True),
        ("L MLO axillary tail", "L", "MLO", True),
        ("R CC nipple in profile", "R", "CC", True),
    ],
)
def test_labels(file_of, label, side, view, supplementary):
    found = read_header(file_of(**STRIPPED, SeriesDescription=label))
    assert (found.laterality, found.view, found.supplementary_view) == (side, view, supplementary)


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("PaddleDescription", "7.5CM SPTMAG|SPT_10|MagSpot|10cmSpot|10CM PERF LOC|Biopsy"),
        ("ViewPosition", "CC SPOT|SPOT|MAG|MLO_MAG|RMCC|LSMLO|SCC|RMML|LSMCC|SPECIMEN"),
        ("SeriesDescription", "L CC SPOT MAG|R MCC|LSCC|Mag1.8 R ML|Magnified|Coned view|Stereo"),
        ("SeriesDescription", "Vergrößerung|Agrandissement|Specimen|Präparat"),
        ("SeriesDescription", "LCCMAG|RMLOSPOT|LCCSPOTMAG|LMAG|RSPOT"),
        ("ViewPosition", "CCMAG|MLOSPOT|LCCM|CCS|RMLOS|LMLM|RCCSM|LXCCMM|LCCIDM"),
        ("SeriesDescription", "LCCM|CCS|R CCS|L_CC_M|R MLO S|LMLM 1.8"),
        ("SeriesDescription", "Biopsy|L CC Needle loc|Wire localization|Biopsie|Biopsia|Arpón"),
        ("SeriesDescription", "Compresión focal|CC focalizada|Compresion localizada|Cono CC"),
        ("SeriesDescription", "Magnificación|CC ampliada|Ampliación|Pieza quirúrgica"),
        ("SeriesDescription", "Ampliação|Compressão seletiva|Compressione mirata|Cliché localisé"),
        ("AcquisitionDeviceProcessingDescription", "R MAMMOGRAPHY,CC SPOT"),
        ("ProtocolName", "L CC Mag"),
        ("BodyPartExamined", "SPECIMEN"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_spellings_of_special_views(file_of, keyword, values):
    for value in values.split("|"):
        assert read_header(file_of(**{keyword: value})).reason_code == "not_screening_view", value


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("PaddleDescription", "18X24 SML|24X29 FAST|SMALL BREAST|LOCKED"),
        ("SeriesDescription", "Imaging Magdeburg|L CC non-mag|CC and MLO, spot if needed|SML"),
        ("SeriesDescription", "full mammogram images|Screening at the van|MAMMOGRAM"),
        ("SeriesDescription", "R MLO w/o mag|L CC without spot|CC sin magnificación"),
        ("SeriesDescription", "R MLO S-View|Bilateral MLOs|LXCCM|L CC MID|L CC Mammo|L MLO Std"),
        ("SeriesDescription", "L CC prior biopsy|Mamografía de cribado|L CC con compresión"),
        ("ProtocolName", "Diagnostic with spot and mag"),
        ("StudyDescription", "MAMMO SPOT MAG"),
    ],
)
def test_words_that_declare_no_special_view(file_of, keyword, values):
    for value in values.split("|"):
        assert not read_header(file_of(**{keyword: value})).partial_view, value


@pytest.mark.parametrize(
    ("attributes", "reason_code"),
    [
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, "for_processing"),
        (CAPTURE | {"PresentationIntentType": "FOR PROCESSING"}, "for_processing"),
        (TOMO, "tomosynthesis"),
        ({"SOPClassUID": uid.CTImageStorage}, "tomosynthesis"),
        (CAPTURE | {"SeriesDescription": "L MLO Tomosynthesis Projection"}, "tomosynthesis"),
        (typed("TOMO_PROJ"), "tomosynthesis"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "other_modality"),
        ({"SOPClassUID": uid.MRImageStorage, "Modality": None}, "other_modality"),
        (CAPTURE | {"Modality": "US", "BodyPartExamined": "BREAST"}, "other_modality"),
        (DX | {"BodyPartExamined": "CHEST"}, "other_modality"),
        (DX | {"ViewPosition": "PA"}, "other_modality"),
        (DX | {"Modality": "DX"}, "other_modality"),
        (typed("POST_CONTRAST", "SUBTRACTION"), "contrast_enhanced"),
        (typed("STEREO_MINUS"), "not_screening_view"),
        (modified("399055006"), "not_screening_view"),
        (modified("R-102D6", "", "SNM3"), "not_screening_view"),
        ({"PaddleDescription": "7.5cm SPOT"}, "not_screening_view"),
        ({"PaddleDescription": "10CM MAG"}, "not_screening_view"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "not_screening_view"),
        ({"ViewCodeSequence": [code("127457009")]}, "not_screening_view"),
        ({"QualityControlImage": "YES"}, "not_screening_view"),
        (CAPTURE | {"ConversionType": "SD"}, "not_a_mammogram"),
        (CAPTURE | {"ConversionType": "DRW", "Modality": "OT"}, "not_a_mammogram"),
        (CAPTURE | {"SeriesDescription": "ROI mask images"}, "not_a_mammogram"),
        (CAPTURE | {"SeriesDescription": "Dose Report"}, "not_a_mammogram"),
        (CAPTURE | {"Manufacturer": "mammoqc"}, "own_result"),
        ({"SOPClassUID": uid.MammographyCADSRStorage}, "not_an_image"),
    ],
)
def test_skipped_from_the_header(file_of, attributes, reason_code):
    path = file_of(SOPInstanceUID="1.2.3", **attributes)
    found = read_header(path)
    assert (found.status, found.reason_code) == ("skipped", reason_code)
    assert found.header.sop_instance_uid == "1.2.3"
    assert read(path) == found


@pytest.mark.parametrize(
    "attributes",
    [
        STRIPPED,
        DX,
        DX | {"Modality": "CR", "BodyPartExamined": "BREAST"},
        STRIPPED | CAPTURE | {"Modality": "OT"},
        CAPTURE | {"ConversionType": "DF"},
        CAPTURE | {"ConversionType": "WSD", "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]},
        TOMO | typed("TOMOSYNTHESIS", "GENERATED_2D"),
        typed("TOMO_2D") | {"SeriesDescription": "L MLO Tomo"},
        typed("POST_CONTRAST", "", "LOW_ENERGY"),
        {"PaddleDescription": "24X30 IMAGING", "EstimatedRadiographicMagnificationFactor": 1.07},
    ],
)
def test_judged(read_with, attributes):
    assert isinstance(read_with(**attributes), Mammogram)


@pytest.mark.parametrize(
    ("modality", "reason_code"), [("MG", "tomosynthesis"), (None, "multi_frame")]
)
def test_several_frames(tmp_path, breast, modality, reason_code):
    ds = dataset(breast, Modality=modality, **CAPTURE)
    ds.NumberOfFrames = 40
    assert read(save(tmp_path / "a", ds)).reason_code == reason_code


def test_functional_groups_of_a_synthetic_image(read_with, breast):
    group = item(
        FrameAnatomySequence=[item(FrameLaterality="R")],
        FrameVOILUTSequence=[item(WindowCenter=256, WindowWidth=512)],
        PixelMeasuresSequence=[item(PixelSpacing=[0.3, 0.3])],
    )
    found = read_with(
        **STRIPPED | TOMO | typed("GENERATED_2D"), SharedFunctionalGroupsSequence=[group]
    )
    assert (found.header.laterality, found.spacing_mm) == ("R", 0.3)
    assert found.pixels.max() == pytest.approx(breast.max() / 2, abs=1)


def test_a_dicomdir_is_skipped(tmp_path):
    index = item(FileSetID="SET", DirectoryRecordSequence=[])
    index.file_meta = pydicom.FileMetaDataset()
    index.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    index.file_meta.MediaStorageSOPInstanceUID = "1.2"
    index.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    assert read(save(tmp_path / "DICOMDIR", index)).reason_code == "not_an_image"


@pytest.mark.parametrize("options", [["+te"], ["+ti"], ["+tb", "-e"], ["+td"]])
def test_the_container_gives_what_pydicom_does(tmp_path, file_of, options):
    text = {"SpecificCharacterSet": "ISO_IR 192", "KVP": 29}
    source = file_of(**text, **modified("399209000", "Implantat verschoben, größer"))
    path = dcmtk(["dcmconv", *options], source, tmp_path / "converted")
    expected = pydicom.dcmread(path, stop_before_pixels=True)
    with path.open("rb") as file:
        assert Container(file).dataset.to_json_dict() == expected.to_json_dict()
    assert isinstance(read_header(path), Header)


@pytest.mark.parametrize(
    "words",
    [
        {"PaddleDescription": "24CM NON-SPOT"},
        {"PaddleDescription": "NONSPOT"},
        {"SeriesDescription": "L MLO at 28 kV"},
    ],
)
def test_words_that_only_look_like_a_modifier_leave_a_standard_view(read_with, words):
    found = read_with(**words)
    assert (found.header.view, found.header.variant) == ("MLO", None)
    assert hasattr(found, "pixels")
