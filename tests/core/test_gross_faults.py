"""Faults that spoil a whole picture are flagged by the checks, whatever the detectors see."""

import cv2
import numpy as np
import pytest

import mammoqc
from mammoqc.checks.base import Answer
from mammoqc.checks.confidence import confidence_past
from mammoqc.checks.grading import hints_of
from mammoqc.checks.quality import image_quality
from mammoqc.checks.rules import Rules, read_rules
from mammoqc.explaining import merge_hints
from mammoqc.imaging.preprocessing import prepare
from mammoqc.measurements.positioning import Positioning
from mammoqc.reading import read
from mammoqc.result import Hint, Landmarks
from testkit.cases import case_of
from testkit.gross_faults import CATEGORIES, FAULTS, blanked, noisy, scaled
from testkit.images import phantom, write

RULES = read_rules()
CHECKS = ("image_complete", "exposure_level", "contrast", "noise")


def quality(pixels, rules=RULES, **seen):
    return quality_of(case_of(pixels), rules, **seen)


def quality_of(case, rules=RULES, **seen):
    return image_quality(case, Positioning(None, Landmarks(), {}), rules, **seen)


def unmet(found):
    return [name for name in CHECKS if found.checks[name].met is False]


@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_ordinary_images_meet_the_checks_under_any_usual_look(view):
    for seed in range(12):
        gamma = np.random.default_rng(seed).uniform(0.5, 1.1)
        found = quality(scaled((phantom(seed, view) / 255) ** gamma, 255))
        assert [found.checks[name].met for name in CHECKS] == [True] * 4
        assert not found.hints


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_a_gross_fault_is_inadequate_with_its_own_hint(tmp_path, fault, view):
    path = write(tmp_path / "a.dcm", FAULTS[fault](phantom(4, view)), ViewPosition=view)
    found = quality_of(prepare(read(path)))
    assert found.grade == "inadequate"
    assert found.hints[0].category == CATEGORIES[fault]


@pytest.mark.parametrize(
    "fault", ["a tenth of the brightness", "saturated fourfold", "lower half black"]
)
def test_the_starter_gives_one_sure_hint_for_dicom_and_for_an_export(tmp_path, starter, fault):
    pixels = FAULTS[fault](phantom(2)[:, ::-1])
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    for path in (tmp_path / "a.png", write(tmp_path / "a.dcm", pixels, PatientOrientation=None)):
        result = starter.score(path)
        assert result.outcome == "flag"
        assert [hint.category for hint in result.hints] == [CATEGORIES[fault]]
        assert 0.9 <= result.hints[0].confidence < 1


@pytest.fixture(scope="module")
def starter():
    return mammoqc.load()


def test_a_dark_file_without_a_window_is_not_rescued_by_the_guess_of_its_depth(tmp_path):
    bright = phantom(3).astype(np.uint16) * 20
    for values, expected in ((bright, []), (bright // 10, ["exposure_level"])):
        cv2.imwrite(str(tmp_path / "a.png"), values)
        assert unmet(quality_of(prepare(read(tmp_path / "a.png")))) == expected


def test_the_box_shows_the_blank_part_in_the_stored_image(tmp_path):
    pixels = blanked(phantom(1)[:, ::-1], 0, down=(0.5, 1))
    found = quality_of(prepare(read(write(tmp_path / "a.dcm", pixels, PatientOrientation=None))))
    x, y, width, height = found.hints[0].box
    assert (y, y + height, x + width) == pytest.approx((320, 640, 512), abs=3)
    assert width == pytest.approx(np.count_nonzero(pixels[315]), abs=15)


def test_a_blank_part_leaves_the_grey_levels_untold():
    found = quality(blanked(phantom(1), 255, down=(0.5, 1)))
    assert [found.checks[name].met for name in CHECKS] == [False, None, None, None]


def test_the_unexposed_end_of_a_small_paddle_is_no_missing_part():
    pixels = np.pad(phantom(1, shape=(640, 410))[:512], ((0, 128), (0, 102)))
    assert not unmet(quality(pixels))


def test_skin_that_runs_straight_is_no_missing_part():
    pixels = phantom(1)
    pixels[:200] = 0
    pixels[:200, :120] = 120 + phantom(2)[300:500, :120] // 8  # an armpit with an abrupt edge
    assert not unmet(quality(pixels))


def test_a_white_implant_is_no_overexposure():
    pixels = phantom(1, "CC")
    cv2.ellipse(pixels, (30, 320), (150, 125), 0, 0, 360, 255, cv2.FILLED)
    assert np.mean(pixels[pixels > 0] == 255) > 0.3
    assert not unmet(quality(pixels))


def test_an_implant_that_the_detectors_see_makes_white_tissue_less_sure():
    pixels = scaled(phantom(1), 2.4)
    assert quality(pixels).spoiled
    beside_an_implant = quality(pixels, implant=True)
    assert unmet(beside_an_implant) == ["exposure_level"]
    assert not beside_an_implant.spoiled


def test_twice_the_noise_costs_about_six_decibels():
    low, high = (quality(noisy(phantom(1), n)).values["tissue_to_noise_db"] for n in (3, 6))
    assert low - high == pytest.approx(5, abs=1.5)


def test_confidence_rises_with_the_fault():
    confidences = [quality(scaled(phantom(1), g)).hints[0].confidence for g in (0.4, 0.25, 0.1)]
    assert confidences[0] < confidences[1] < confidences[2]
    assert confidences[0] < 0.9 < confidences[2]


def test_confidence_stays_in_its_range_whatever_limit_a_site_sets():
    assert confidence_past(0.5, 0, 0) == confidence_past(1, 0.2, 0.3) == 0.97
    assert confidence_past(0.25, 0.25, 0.1) == 0.6


def test_a_site_can_take_the_checks_out_of_the_grade():
    found = quality(scaled(phantom(1), 4), Rules(grade={}))
    assert "exposure_level" in unmet(found)
    assert (found.hints, found.spoiled) == ([], False)


def test_a_category_keeps_the_first_checks_words_and_the_highest_confidence():
    answers = {"contrast": Answer(False, "Flat.", None, 0.6), "noise": Answer(False, "", None, 0.7)}
    (hint,) = hints_of(answers, None)
    assert (hint.evidence, hint.confidence) == ("Flat.", 0.7)
    of_detector = Hint(category="incorrect_exposure", confidence=0.8, evidence="Unusual.")
    (hint,) = merge_hints([of_detector], [hint])
    assert (hint.evidence, hint.confidence) == ("Flat.", 0.8)


def test_black_padding_under_the_abdomen_is_no_missing_part():
    pixels = phantom(1)
    pixels[540:, :70] = 120
    padded = cv2.resize(np.pad(pixels, ((0, 300), (0, 0))), (349, 640), None, 0, 0, cv2.INTER_AREA)
    assert not unmet(quality(padded))
