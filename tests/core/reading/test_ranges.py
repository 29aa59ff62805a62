"""Grey ranges that a file does not state."""

import cv2
import numpy as np
import pytest

from mammoqc.reading import read
from testkit.forms import NO_WINDOW, deepen


def difference(path, values, expected):
    cv2.imwrite(str(path), values)
    return np.abs(read(path).pixels.astype(int) - expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_white_text_does_not_set_the_range(tmp_path, breast, name, bits):
    ink = cv2.putText(np.zeros_like(breast), "L MLO", (380, 40), 0, 1, 255, 2, cv2.LINE_AA)
    values = np.maximum(np.rint(breast / 255 * (2**bits - 1)), ink * 257.0).astype("u2")
    assert not difference(tmp_path / name, values, breast)[ink == 0].any()


def test_a_mark_in_a_16_bit_dicom_image(read_with, breast):
    stored = deepen(breast)
    stored[5:12, 490:497] = 65535
    assert np.array_equal(read_with(stored, BitsStored=16, **NO_WINDOW).pixels[12:], breast[12:])


def test_12_bits_in_a_file_of_14_without_a_window(read_with, breast):
    assert np.array_equal(read_with(deepen(breast), BitsStored=14, **NO_WINDOW).pixels, breast)


@pytest.mark.parametrize("bits", [13, 14, 15])
def test_the_range_is_never_wider_than_the_bits_stored(read_with, breast, bits):
    stored = np.rint(breast / 255 * (2**bits - 1)).astype("u2")
    assert np.array_equal(read_with(stored, BitsStored=bits, **NO_WINDOW).pixels, breast)


def test_a_dark_export_stays_dark_beside_its_own_white(tmp_path, breast):
    values = deepen(breast // 5)
    values[5:12, 490:497] = 4095
    assert not difference(tmp_path / "a.png", values, breast // 5)[12:].any()


def test_overshoot_does_not_set_the_range(tmp_path, breast):
    values = deepen(breast).astype("f4")
    values[5, 500:503] = -30, 4200, np.nan
    assert not difference(tmp_path / "a.tif", values, breast)[6:].any()


@pytest.mark.parametrize("white", [1, 255, 1023, 4095, 65535])
@pytest.mark.parametrize("kernel", [cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
def test_floats_that_ring_from_resizing(tmp_path, breast, white, kernel):
    labelled = cv2.putText(breast.copy(), "L MLO", (380, 40), 0, 1, 255, 2)
    smaller = cv2.resize(labelled, (400, 500), interpolation=cv2.INTER_NEAREST).astype("f4")
    grey = cv2.resize(smaller, (512, 640), interpolation=kernel)
    assert difference(tmp_path / "a.tif", grey / 255 * white, grey.clip(0, 255)).max() <= 1


@pytest.mark.parametrize(
    "scaled",
    [
        lambda grey: (grey - grey.mean()) / grey.std(),
        lambda grey: grey / 127.5 - 1,
        lambda grey: deepen(grey) / 65535,
        lambda grey: deepen(grey) * 1000.0,
    ],
)
def test_floats_in_any_unit(tmp_path, breast, scaled):
    assert difference(tmp_path / "a.tif", scaled(breast).astype("f4"), breast).max() <= 1


def test_floats_without_steps_are_stretched(tmp_path, breast):
    smooth = cv2.GaussianBlur(breast.astype("f4"), (0, 0), 1)
    stretched = np.minimum(smooth / np.quantile(smooth, 0.999), 1) * 255
    assert difference(tmp_path / "a.tif", (smooth - 50) / 40, stretched).max() <= 1
