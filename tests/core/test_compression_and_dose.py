import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mammoqc
from mammoqc.acquisition import Acquisition
from mammoqc.checks.base import MeasuredImage
from mammoqc.checks.grading import check_image
from mammoqc.checks.rules import read_rules
from mammoqc.mammogram import Header
from mammoqc.measurements.compression import compression_values, contact_area_cm2
from mammoqc.measurements.dose import dose_by_breast
from mammoqc.result import Result
from testkit.cases import case_of
from testkit.images import phantom, write

RULES = read_rules()


def half_disc(radius_mm, spacing=0.4, margin=0):
    y, x = np.mgrid[-320:320, -margin : 512 - margin]
    return (np.hypot(x, y) * spacing < radius_mm) & (x >= 0)


def checked(name, values=None, header=None, **stated):
    header = Header(acquisition=Acquisition(**stated), **(header or {}))
    return check_image(MeasuredImage(header, "CC", values or {}), RULES)[name]


@pytest.mark.parametrize(
    ("radius", "thickness", "margin"), [(100, 50, 0), (70, 30, 0), (100, 50, 30)]
)
def test_contact_ends_half_a_thickness_from_the_skin_but_reaches_the_chest(
    radius, thickness, margin
):
    mask = half_disc(radius + 0.8, margin=margin)  # a breast's mask takes in two pixels of air
    expected = np.pi / 2 * (radius - thickness / 2) ** 2 / 100
    assert contact_area_cm2(mask, 0.4, thickness) == pytest.approx(expected, rel=0.03)


def test_what_the_device_states_comes_first():
    def values(**stated):
        return compression_values(case_of(phantom(1), acquisition=Acquisition(**stated)))

    expected = {"contact_area_cm2": 80, "pressure_kpa": 12.5}
    assert values(force_n=100, thickness_mm=50, contact_area_cm2=80) == expected
    assert values(force_n=100, thickness_mm=50, pressure_kpa=12.5) == expected
    assert set(values(force_n=100, thickness_mm=50).values()) == {None}  # the spacing is assumed


@pytest.mark.parametrize(
    ("pressure", "stated", "met"),
    [
        (10, {"force_n": 90}, True),
        (6, {"force_n": 90}, True),
        (6, {"pressure_kpa": 6}, False),
        (3, {"force_n": 30}, False),
        (20, {"force_n": 150}, False),
        (None, {"force_n": 20}, False),
        (None, {"force_n": 90}, None),
        (None, {}, None),
    ],
)
def test_compression(pressure, stated, met):
    assert checked("compression", {"pressure_kpa": pressure}, **stated).met is met


def test_an_implant_excuses_light_compression_unless_it_is_displaced():
    implant = {"implant_declared": True}
    assert checked("compression", header=implant, force_n=20).met is None
    displaced = implant | {"implant_displaced": True}
    assert checked("compression", header=displaced, force_n=20).met is False


@pytest.mark.parametrize(
    ("dose", "thickness", "met"),
    [
        (1.5, 54, True),
        (3.5, 53, False),
        (3.5, 75, True),
        (9, 105, True),
        (12, 105, False),
        (12, None, False),
        (3, None, None),
        (None, 50, None),
    ],
)
def test_dose(dose, thickness, met):
    assert checked("dose", dose_mgy=dose, thickness_mm=thickness).met is met


def test_neither_flags_and_a_site_can_change_both(tmp_path, bundle, model):
    stated = {"CompressionForce": 20, "BodyPartThickness": 50, "OrganDose": 0.12}
    path = write(tmp_path / "a.dcm", phantom(3, "CC"), ViewPosition="CC", **stated)
    result = model.score(path)
    plain = model.score(write(tmp_path / "b.dcm", phantom(3, "CC"), ViewPosition="CC"))
    assert (result.checks["compression"].met, result.checks["dose"].met) == (False, False)
    assert (result.score, result.flagged) == (plain.score, plain.flagged)
    area, pressure = (result.measurements[name] for name in ("contact_area_cm2", "pressure_kpa"))
    assert pressure == pytest.approx(200 / area, abs=0.06)

    rules = tmp_path / "rules.toml"
    rules.write_text("[limits]\ncompression.least_kpa = 0.5\ndose.allowance = 6\n")
    checks = mammoqc.load(bundle, rules=rules).score(path).checks
    assert (checks["compression"].met, checks["dose"].met) == (True, True)


def taken(kind, dose, side="L", view="CC", at=None):
    moment = at and f"2024-01-02T10:{at}"
    acquisition = Acquisition(kind=kind, dose_mgy=dose, acquired_at=moment)
    return Result(status="scored", laterality=side, view=view, acquisition=acquisition)


STUDY = [
    taken("2d", 1.5, at="00:00"),
    taken("for_processing", 1.5, view=None, at="00:00"),
    taken("2d", 1.5, at="00:00"),  # processed once more
    taken("2d", 1.5, at="05:00"),  # a repeat, by chance at the same dose
    taken("tomosynthesis", 2.0, view="MLO", at="01:00"),
    taken("projections", 2.0, view="MLO", at="01:00"),
    taken("synthetic", 2.0, view="MLO", at="01:20"),
    taken("synthetic", 1.5, side="R"),  # its sweep was not sent
    taken("2d", None, side="R"),
    Result(status="failed"),
]


def test_a_2d_image_and_a_sweep_are_two_exposures_even_at_one_dose():
    combined = [taken(kind, 1.5, at="00:00") for kind in ("2d", "tomosynthesis", "synthetic")]
    assert dose_by_breast(combined) == {"L": 3.0}


@pytest.mark.parametrize("times", [[None] * 60, [f"00:{second:02}" for second in range(60)]])
def test_a_sweep_that_is_stored_slice_by_slice_counts_once(times):
    slices = [taken("tomosynthesis", 2.0, at=at) for at in times]
    assert dose_by_breast(slices) == {"L": 2.0}
    repeated = [taken("tomosynthesis", 2.0, at=at) for at in ("00:00", "03:00", "03:01")]
    assert dose_by_breast(slices + repeated) == {"L": 4.0}


def test_single_projections_add_up_unless_their_sweep_is_there():
    projections = [taken("projections", 0.1, at="00:00") for _ in range(15)]
    assert dose_by_breast(projections) == {"L": 1.5}
    assert dose_by_breast([*projections, taken("tomosynthesis", 1.52)]) == {"L": 1.52}


@given(st.permutations(STUDY))
def test_each_exposure_counts_once(results):
    assert dose_by_breast(results) == {"L": 5.0, "R": 1.5}
