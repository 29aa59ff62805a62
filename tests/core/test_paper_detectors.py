import cv2
import numpy as np
import pytest

from mammoqc.detectors.erosion import ErosionSettings, erode
from mammoqc.detectors.pectoral import PectoralSettings, count_lines
from testkit.cases import case_of


def oblique_view():
    pixels = np.zeros((640, 512), np.uint8)
    cv2.ellipse(pixels, (0, 250), (300, 360), 0, 0, 360, 60, cv2.FILLED)
    return cv2.fillPoly(pixels, [np.array([[0, 0], [190, 0], [0, 400]])], 130)


def test_erosion_removes_specks_and_keeps_solid_regions():
    specks = oblique_view()
    specks[300:400:6, 100:200:6] = 255
    assert erode(case_of(specks), ErosionSettings()).raw == 0

    solid = cv2.circle(oblique_view(), (80, 90), 50, 255, cv2.FILLED)
    found = erode(case_of(solid), ErosionSettings())
    assert found.raw > 0.02
    assert found.hints[0].category == "pacemaker"
    assert found.hints[0].box == pytest.approx((30, 40, 100, 100), abs=6)


def test_erosion_is_in_millimetres():
    pixels = oblique_view()
    pixels[300:306, 100:106] = 255
    assert erode(case_of(pixels, spacing_mm=0.42), ErosionSettings()).raw > 0
    assert erode(case_of(pixels, spacing_mm=0.2), ErosionSettings()).raw == 0


def test_lines_count_only_inside_the_muscle_of_an_oblique_view():
    folded = cv2.line(oblique_view(), (50, 20), (12, 230), 215, 3)
    elsewhere = cv2.line(oblique_view(), (200, 250), (162, 460), 215, 3)
    settings = PectoralSettings()
    assert count_lines(case_of(folded, view="MLO"), settings).raw >= 1
    assert count_lines(case_of(elsewhere, view="MLO"), settings).raw == 0
    assert count_lines(case_of(folded, view="CC"), settings).raw is None
