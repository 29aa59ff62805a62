import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mammoqc.imaging.preprocessing import CROP_SHAPE, Window, bounds
from mammoqc.imaging.scene import SHAPE, Scene
from mammoqc.mammogram import Pose
from testkit.cases import case_of
from testkit.images import phantom


def small_breast():
    pixels = np.zeros((640, 512), np.uint8)
    return cv2.ellipse(pixels, (0, 320), (200, 160), 0, 0, 360, 70, cv2.FILLED)


def test_text_leaves_the_crop_unchanged():
    lettered = cv2.putText(small_breast(), "L CC", (130, 150), 0, 1.0, 255, 2)
    assert np.array_equal(case_of(lettered).crop, case_of(small_breast()).crop)
    assert np.array_equal(
        Scene.of(case_of(lettered)).picture, Scene.of(case_of(small_breast())).picture
    )


@given(st.integers(0, 10**6), st.sampled_from(["CC", "MLO"]))
def test_the_window_holds_the_whole_breast_and_is_twice_as_high_as_wide(seed, view):
    case = case_of(phantom(seed, view), view=view)
    assert case.crop.shape == CROP_SHAPE
    assert case.window.height == 2 * case.window.width
    assert case.window.cut(case.breast).sum() == case.breast.sum() > 0


def test_a_bright_implant_does_not_cost_the_dark_tissue_round_it():
    pixels = small_breast() // 2
    cv2.ellipse(pixels, (0, 320), (150, 120), 0, 0, 360, 255, cv2.FILLED)
    assert case_of(pixels).breast[pixels > 0].mean() > 0.99


def test_a_large_object_beside_the_breast_is_in_the_scene_but_not_in_the_crop():
    pixels = small_breast()
    pixels[250:400, 300:500] = 255
    case = case_of(pixels)
    assert case.crop.max() < 100
    assert Scene.of(case).picture.shape == SHAPE
    assert Scene.of(case).picture.max() == 255


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((640, 512), np.uint8),
        np.full((640, 512), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (640, 512), np.uint8),
        cv2.putText(np.zeros((640, 512), np.uint8), "R MLO", (200, 80), 0, 1.0, 255, 2),
    ],
    ids=["black", "white", "noise", "text only"],
)
def test_blank(pixels):
    assert case_of(pixels).blank


@given(st.integers(-30, 30), st.integers(-30, 30), st.integers(31, 90), st.integers(31, 90))
def test_pasting_undoes_cutting(x, y, width, height):
    frame = np.random.default_rng(0).integers(1, 255, (60, 50), np.uint8)
    window = Window(x, y, width, height)
    back = window.paste(window.cut(frame), frame.shape)
    assert back.any()
    assert np.array_equal(back[back > 0], frame[back > 0])


@given(st.integers(0, 46), st.integers(0, 62), st.integers(1, 90), st.sampled_from([2, 8]))
@example(46, 62, 40, 8)  # rounds to beyond the shrunk frame
def test_a_shrunk_map_lies_where_the_full_one_does(x, y, side, shrink):
    window, ones = Window(x, y, side, side), np.ones((4, 4), np.float32)
    full, small = (bounds(window.paste(ones, (63, 47), times) > 0) for times in (1, shrink))
    if small is None:
        assert min(47 - x, 63 - y) < 1.5 * shrink
    else:
        assert np.multiply(small, shrink) == pytest.approx(full, abs=1.5 * shrink)


def test_the_box_of_some_cells_is_on_the_frame_and_cut_to_it():
    window, cells = Window(10, -20, 40, 80), np.zeros((8, 4), bool)
    cells[3:5, 1] = True
    assert window.box(cells, (100, 45)) == (20, 10, 10, 20)
    cells[0, 3] = True
    assert window.box(cells, (100, 45)) == (20, 0, 25, 30)


@given(st.booleans(), st.booleans(), st.booleans())
def test_a_box_follows_its_pixels_back_to_the_stored_image(transposed, flipped_x, flipped_y):
    stored = np.zeros((400, 240), np.uint8)
    stored[40:120, 160:200] = 255
    pose = Pose(400, 240, transposed, flipped_x, flipped_y)
    working = pose.apply(stored[::4, ::4])
    assert pose.stored_box(bounds(working > 0), working.shape) == (160, 40, 40, 80)


def test_a_black_margin_round_grey_air_is_not_the_breasts_outline():
    pixels = np.maximum(small_breast(), 25)
    pixels[:, -16:] = 0
    assert bounds(case_of(pixels).breast) == pytest.approx((0, 160, 200, 320), abs=10)
