from datetime import datetime, timedelta

import pytest
from pydicom import uid

from mammoqc.mammogram import Unjudged
from mammoqc.reading import read_header
from mammoqc.result import Result
from testkit.images import code, item, phantom, write

PIXELS = phantom(0, shape=(80, 64))


@pytest.fixture
def acquired(tmp_path):
    def acquired(**attributes):
        read = read_header(write(tmp_path / "image.dcm", PIXELS, **attributes))
        if isinstance(read, Unjudged):
            return Result.unjudged(read, None).acquisition
        return read.acquisition

    return acquired


def test_units_are_converted(acquired):
    found = acquired(
        CompressionForce=92,
        BodyPartThickness=54,
        CompressionPressure=10.5,
        CompressionContactArea=8760,
        OrganDose=0.01521,
        EntranceDoseInmGy=6.1,
        KVP=29,
        ExposureInuAs=71400,
        Exposure=71,
        ExposureTime=1100,
        AnodeTargetMaterial="TUNGSTEN",
        FilterMaterial=["RHODIUM", "ALUMINUM"],
        PositionerPrimaryAngle=-45,
    )
    assert found.model_dump(exclude_none=True) == {
        "kind": "2d",
        "force_n": 92,
        "thickness_mm": 54,
        "pressure_kpa": 10.5,
        "contact_area_cm2": 87.6,
        "dose_mgy": 1.521,
        "entrance_dose_mgy": 6.1,
        "kvp": 29,
        "mas": 71.4,
        "exposure_ms": 1100,
        "anode": "TUNGSTEN",
        "filter": "RHODIUM ALUMINUM",
        "angle_deg": -45,
    }


def test_a_silent_header_gives_none(acquired):
    assert acquired() is None


@pytest.mark.parametrize(
    "attributes",
    [
        {"CompressionForce": 0, "OrganDose": 0, "BodyPartThickness": -3},
        {"OrganDose": 1.521},  # mGy where dGy belongs
        {"CompressionForce": [80, 90]},
        {"CompressionForce": "", "AcquisitionDate": "20240102"},
        {"AcquisitionDateTime": "20241302101500"},
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_impossible_values_are_unknown(acquired, attributes):
    assert acquired(KVP=28, **attributes).model_dump(exclude_defaults=True) == {"kvp": 28}


def test_the_coarser_attribute_stands_in_for_an_empty_one(acquired):
    assert acquired(ExposureInuAs=0, Exposure=71).mas == 71


def test_the_time_has_an_offset_only_if_the_header_gives_one(acquired):
    parts = {"AcquisitionDate": "20240102", "AcquisitionTime": "101530.25"}
    assert acquired(**parts).acquired_at == datetime.fromisoformat("2024-01-02T10:15:30.25")
    assert acquired(**parts, TimezoneOffsetFromUTC="-0500").acquired_at.utcoffset() == timedelta(
        hours=-5
    )
    both = acquired(AcquisitionDateTime="20240102101530+0100", TimezoneOffsetFromUTC="-0500")
    assert both.acquired_at == datetime.fromisoformat("2024-01-02T10:15:30+01:00")


def test_a_raw_image_is_skipped_with_its_acquisition(acquired):
    raw = uid.DigitalMammographyXRayImageStorageForProcessing
    found = acquired(SOPClassUID=raw, OrganDose=0.02)
    assert (found.kind, found.dose_mgy) == ("for_processing", 2)


def test_a_volume_in_another_class_is_tomosynthesis(acquired):
    found = acquired(SOPClassUID=uid.CTImageStorage, Modality="MG", OrganDose=0.02)
    assert found.kind == "tomosynthesis"


@pytest.mark.parametrize(("total", "dose"), [({"OrganDose": 0.021}, 2.1), ({}, 1.8)])
def test_a_volume_has_the_dose_of_its_sweep(acquired, total, dose):
    projections = [
        item(OrganDose=0.002, ExposureInmAs=6.0, KVP=31, PositionerPrimaryAngle=angle)
        for angle in range(41, 50)
    ]
    sweep = item(
        CompressionForce=85,
        BodyPartThickness=61,
        FilterMaterial="ALUMINUM",
        StartAcquisitionDateTime="20240102101530",
        PerProjectionAcquisitionSequence=projections,
        **total,
    )
    found = acquired(
        SOPClassUID=uid.BreastTomosynthesisImageStorage, XRay3DAcquisitionSequence=[sweep]
    )
    assert found.model_dump(exclude_none=True, mode="json") == {
        "kind": "tomosynthesis",
        "acquired_at": "2024-01-02T10:15:30",
        "force_n": 85,
        "thickness_mm": 61,
        "dose_mgy": dose,
        "kvp": 31,
        "mas": 54,
        "filter": "ALUMINUM",
        "angle_deg": 45,
    }


def test_projections_add_up_over_their_frames(acquired):
    def projections(frames, **shared):
        return acquired(
            SOPClassUID=uid.BreastProjectionXRayImageStorageForProcessing,
            PerFrameFunctionalGroupsSequence=frames,
            SharedFunctionalGroupsSequence=[
                item(FrameAcquisitionSequence=[item(KVP=30)], **shared)
            ],
        )

    dose = {"XRayAcquisitionDoseSequence": [item(OrganDose=0.001)]}
    found = projections([item(**dose) for _ in range(15)])
    assert (found.kind, found.dose_mgy, found.kvp) == ("projections", 1.5, 30)
    assert projections([item() for _ in range(15)], **dose).dose_mgy == 1.5
    assert projections([item(**dose), item()]).dose_mgy is None


def test_the_slices_of_a_volume_do_not_add_up(acquired):
    found = acquired(
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        PerFrameFunctionalGroupsSequence=[item() for _ in range(20)],
        SharedFunctionalGroupsSequence=[item(XRayAcquisitionDoseSequence=[item(OrganDose=0.02)])],
    )
    assert found.dose_mgy == 2


def person(value, meaning=""):
    return [item(PersonIdentificationCodeSequence=[code(value, meaning)])]


@pytest.mark.parametrize(
    ("attributes", "operator"),
    [
        ({"OperatorsName": "Berg^Anna^^^"}, "Berg Anna"),
        ({"OperatorsName": ["AB", "", "CD", "AB"]}, "AB, CD"),
        ({"SpecificCharacterSet": "ISO_IR 192", "OperatorsName": "=山田^花子"}, "山田 花子"),
        ({"OperatorsName": "^", "OperatorIdentificationSequence": person("R17")}, "R17"),
        ({"OperatorIdentificationSequence": person("R17", "Berg^Anna")}, "Berg Anna"),
        ({"ContributingSourcesSequence": [item(OperatorsName="AB")]}, "AB"),
        ({"OperatorsName": ""}, None),
    ],
)
def test_the_operator(acquired, attributes, operator):
    found = acquired(KVP=28, **attributes)
    assert found.operator == operator
    assert "operator" not in repr(found)
