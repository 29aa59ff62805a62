"""Margins and shutters are no part of an image."""

import cv2
import numpy as np
import pytest
from pydicom import uid

from mammoqc.reading import read
from mammoqc.reading.polarity import looks_inverted
from testkit.images import item, phantom

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}


@pytest.fixture
def read_export(tmp_path):
    def read_export(pixels, name="a.png"):
        cv2.imwrite(str(tmp_path / name), pixels)
        return read(tmp_path / name)

    return read_export


def rectangle(left, right, top, bottom):
    return {
        "ShutterShape": "RECTANGULAR",
        "ShutterLeftVerticalEdge": left,
        "ShutterRightVerticalEdge": right,
        "ShutterUpperHorizontalEdge": top,
        "ShutterLowerHorizontalEdge": bottom,
    }


@pytest.mark.parametrize("grey", [0, 114, 255])
@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("bars", [(0, 64), (40, 0), (95, 160)])
def test_bars_are_cut_off_exactly(read_export, breast, grey, negative, bars):
    down, across = bars
    padded = np.pad(breast, ((down, down), (across, across)), constant_values=grey)
    found = read_export(~padded if negative else padded)
    assert found.pose.content == (across, down, 512, 640)
    assert np.array_equal(found.pixels, breast)


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("seed", range(5))
def test_an_image_without_margins_is_kept_whole(read_export, view, seed):
    pixels = phantom(seed, view)
    pixels[:2] = pixels[-2:] = 0  # as some detectors leave them
    assert read_export(pixels).pose.content is None


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_plot_with_axes_and_a_colour_bar(read_export, breast, name):
    plot = np.pad(breast, ((70, 60), (90, 200)), constant_values=255)
    cv2.putText(plot, "Left breast, oblique", (180, 50), 0, 1, 0, 2)
    for y in range(70, 710, 100):
        cv2.putText(plot, f"{y - 70} -", (35, y + 5), 0, 0.5, 0, 1)
    plot[70:710, 640:670] = np.linspace(255, 0, 640)[:, None]
    assert read_export(plot, name).pose.content == (90, 70, 512, 640)


def test_white_bands_across_the_breast_are_no_margin(read_export, breast):
    banded = breast.copy()
    banded[:, :40] = banded[:, 50:90] = banded[:, 110:150] = 255
    assert read_export(banded).pose.content[0] <= 40


def test_a_coloured_frame(read_export, breast):
    framed = np.full((760, 632, 3), (200, 60, 0), np.uint8)
    framed[60:700, 60:572] = breast[..., None]
    assert np.array_equal(read_export(framed).pixels, breast)


@pytest.mark.parametrize("side", [(0, 170), (170, 0)])
def test_a_films_wide_border_is_blurred_noisy_and_slanted(read_export, breast, side):
    film = np.pad(breast, ((20, 20), side), constant_values=235)
    slant = cv2.getRotationMatrix2D((340, 340), 0.4, 1)
    film = cv2.warpAffine(film, slant, film.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    film = cv2.GaussianBlur(film, (0, 0), 1.5) + np.random.default_rng(0).normal(8, 3, film.shape)
    found = read_export(film.clip(0, 255).astype(np.uint8))
    assert found.warnings == ()
    assert found.pose.content == pytest.approx((side[0], 20, 512, 640), abs=4)


def test_a_wide_screen_does_not_shrink_the_breast(read_export, breast):
    found = read_export(np.pad(breast, ((0, 0), (0, 600))))
    assert np.array_equal(found.pixels[:, :512], breast)


def test_a_large_white_implant_is_no_background():
    for seed in range(5):
        pixels = phantom(seed, "CC")
        x, y, width, height = cv2.boundingRect(pixels)
        tight = pixels[y : y + height, x : x + width].copy()
        cv2.ellipse(tight, (0, height // 2), (width * 4 // 5, height * 2 // 5), 0, 0, 360, 255, -1)
        assert not looks_inverted(tight)
        assert looks_inverted(~tight)


def test_what_was_cut_still_lines_up_with_the_stored_image(read_export, breast):
    marked = cv2.rectangle(breast.copy(), (100, 300, 40, 20), 255, -1)
    stored = np.pad(
        np.rot90(marked.repeat(2, 0).repeat(2, 1)),
        ((30, 90), (200, 10)),
        "constant",
        constant_values=114,
    )
    found = read_export(stored)
    pose, shape = found.pose, found.pixels.shape
    x, y, width, height = cv2.boundingRect((stored == 255).astype(np.uint8))
    assert pose.stored_box((100, 300, 40, 20), shape) == (x, y, width, height)
    middle = x + (width - 1) / 2, y + (height - 1) / 2
    assert pose.stored_point((119.5, 309.5), shape) == pytest.approx(middle)
    assert pose.working_point(middle, shape) == pytest.approx((119.5, 309.5))
    preview = pose.undo(found.pixels)
    assert preview.shape == (len(stored) // 2, stored.shape[1] // 2)
    assert cv2.boundingRect((preview == 255).astype(np.uint8)) == (x // 2, y // 2, 20, 40)


@pytest.mark.parametrize("grey", [0, 114, 255])
def test_a_detectors_own_frame_is_kept_but_for_a_letterbox(read_with, breast, grey):
    away = np.pad(breast[:, :-80], ((0, 0), (80, 0)), constant_values=grey)
    blade = np.pad(breast[:, :-80], ((0, 0), (0, 80)), constant_values=grey)
    collimated = np.pad(breast[200:440, 40:240], ((200, 200), (156, 156)), constant_values=grey)
    for faulty in (away, blade, collimated):
        assert read_with(faulty).pose.content is None
    found = read_with(np.pad(breast, ((0, 0), (64, 64)), constant_values=grey))
    assert np.array_equal(found.pixels, breast)


@pytest.mark.parametrize("kind", [CAPTURE, {"DetectorType": "FILM"}])
def test_a_captured_or_scanned_dicom_image_loses_its_margins(read_with, breast, kind):
    padded = np.pad(breast, ((0, 100), (80, 0)), constant_values=255)
    found = read_with(padded, **kind, ImagerPixelSpacing=[0.4, 0.4])
    assert np.array_equal(found.pixels, breast)
    assert (found.spacing_mm, found.spacing_stated) == (pytest.approx(0.4), True)


def test_a_small_field_in_an_export_is_no_margin(read_export, breast):
    found = read_export(np.pad(breast[250:470, :180], ((210, 210), (0, 332))))
    assert found.pose.content is None


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2", "RGB"])
@pytest.mark.parametrize(
    "shutter",
    [
        rectangle(31, 542, 41, 680),
        {
            "ShutterShape": "POLYGONAL",
            "VerticesOfThePolygonalShutter": [41, 31, 41, 542, 680, 542, 680, 31],
        },
        {
            "SharedFunctionalGroupsSequence": [
                item(FrameDisplayShutterSequence=[item(**rectangle(31, 542, 41, 680))])
            ]
        },
    ],
)
def test_a_shuttered_border_is_cut_off(read_with, breast, photometric, shutter):
    shown = np.random.default_rng(0).integers(150, 256, (700, 600), np.uint8)
    shown[40:680, 30:542] = breast
    stored = {"MONOCHROME1": ~shown, "RGB": np.dstack([shown] * 3)}.get(photometric, shown)
    found = read_with(stored, PhotometricInterpretation=photometric, **shutter)
    assert np.array_equal(found.pixels, breast)
    assert found.spacing_mm == pytest.approx(270 / 700, abs=1e-3)


@pytest.mark.parametrize("air", [0, 20])
def test_shutters_of_several_shapes_hide_together(read_with, air):
    pixels = np.maximum(phantom(1, "CC"), air)
    y, x = np.mgrid[1:641, 1:513]
    hidden = ((y - 320) ** 2 + (x - 1) ** 2 > 470**2) | (y + x < 42)
    found = read_with(
        np.where(hidden, 255, pixels).astype(np.uint8),
        ShutterShape=["CIRCULAR", "POLYGONAL"],
        CenterOfCircularShutter=[320, 1],
        RadiusOfCircularShutter=470,
        VerticesOfThePolygonalShutter=[41, 1, 1, 41, 1, 512, 640, 512, 640, 1],
    )
    assert np.array_equal(found.pose.undo(found.pixels), pixels)


def test_a_shutter_round_a_small_field_keeps_the_frame(read_with, breast):
    found = read_with(**rectangle(1, 200, 201, 440))
    assert found.pose.content is None
    assert cv2.boundingRect(found.pose.undo(found.pixels)) == (0, 200, 200, 240)


@pytest.mark.parametrize(
    "shutter",
    [
        rectangle(0, 0, 0, 0),
        rectangle(-5, 9000, 0, 640),
        {"ShutterShape": "CIRCULAR"},
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [1, 2, 3]},
    ],
)
def test_an_empty_or_malformed_shutter_hides_nothing(read_with, breast, shutter):
    assert np.array_equal(read_with(**shutter).pixels, breast)


@pytest.mark.parametrize("bars", [((160, 0), (0, 0)), ((0, 160), (0, 0)), ((0, 300), (0, 400))])
def test_white_padding_at_one_end_of_a_small_breast_is_cut_off(read_export, bars):
    small = np.pad(phantom(1, "CC", (400, 150)), ((120, 120), (0, 362)))
    assert np.array_equal(
        read_export(np.pad(small, bars, constant_values=255)).pixels, read_export(small).pixels
    )


def test_equal_bars_are_cut_off_where_the_chest_wall_fades_to_black(read_export):
    pixels = phantom(1, "CC")
    crop = pixels[:, pixels.any(0)]
    crop = (crop * np.clip(np.arange(crop.shape[1]) / 250 + 0.02, 0, 1)).astype(np.uint8)
    left = (640 - crop.shape[1]) // 2
    found = read_export(np.pad(crop, ((0, 0), (left, 640 - crop.shape[1] - left))))
    assert found.pose.content == pytest.approx((left, 0, crop.shape[1], 640), abs=8)


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("gap", [0, 70])
@pytest.mark.parametrize("lost", [330, 430])
def test_an_export_of_a_breast_in_a_corner_is_not_turned(read_export, view, gap, lost):
    found = read_export(np.pad(phantom(1, view)[lost:, : 512 - gap], ((0, lost), (gap, 0))))
    assert (found.pose.transposed, found.pose.flipped_x) == (False, False)
