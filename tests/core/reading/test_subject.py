"""Pictures that are no mammogram are skipped, and faulty mammograms are not."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from pydicom import uid
from sklearn.datasets import load_sample_image

from mammoqc.mammogram import Mammogram
from mammoqc.reading import read
from mammoqc.simulation import FAULTS, simulate
from testkit.cases import case_of
from testkit.images import phantom

sides = integers(64, 640)


def black(shape=(640, 512)):
    return np.zeros(shape, np.uint8)


def grainy(pixels, spread):
    noise = np.random.default_rng(0).normal(0, spread, pixels.shape)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


def lettered(pixels, lines, left, size, grey):
    for line in range(lines):
        text = "Exposure 28 kV 63 mAs, yes / no"
        cv2.putText(pixels, text, (left, round(60 * size * (line + 1))), 0, size, grey, 1)
    return pixels


def chest():
    pixels = cv2.ellipse(black((600, 640)), (320, 520), (290, 480), 0, 0, 360, 190, -1)
    for x in (200, 440):
        cv2.ellipse(pixels, (x, 320), (85, 190), 0, 0, 360, 60, -1)
    ribs = 1 + 0.2 * np.sin(np.arange(600) / 7)[:, None]
    return (cv2.GaussianBlur(pixels, (0, 0), 6) * ribs).astype(np.uint8)


def slice_of_a_head():
    head = cv2.ellipse(black((512, 512)), (256, 256), (170, 210), 0, 0, 360, 240, -1)
    return grainy(cv2.ellipse(head, (256, 256), (155, 195), 0, 0, 360, 110, -1), 4) * (head > 0)


def scan_of_a_body():
    body = cv2.ellipse(black((1024, 300)), (150, 420), (70, 400), 0, 0, 360, 90, -1)
    return grainy(cv2.line(body, (150, 60), (150, 780), 220, 9), 12) * (body > 0)


def spot_of_a_beam():
    glow = cv2.GaussianBlur(cv2.circle(black((640, 640)), (320, 320), 28, 60, -1), (0, 0), 14)
    return cv2.GaussianBlur(cv2.circle(glow, (320, 320), 18, 210, -1), (0, 0), 3)


OTHERS = {
    "form": lambda: grainy(lettered(black((1100, 850)) + 240, 15, 60, 0.9, 0), 3),
    "screen": lambda: lettered(black((768, 1024)), 8, 40, 0.8, 255),
    "lesion mask": lambda: cv2.circle(black(), (200, 300), 45, 255, -1),
    "small mask": lambda: cv2.circle(black((2000, 1500)), (200, 300), 20, 255, -1),
    "breast mask": lambda: (phantom(1) > 0) * np.uint8(255),
    "crop": lambda: cv2.resize(phantom(1)[330:430, 90:190], (400, 400)),
    "test card": lambda: cv2.putText(black((400, 400)) + 90, "TEST", (80, 220), 0, 3, 230, 8),
    "grey scale": lambda: np.tile(np.arange(256, dtype=np.uint8), (200, 1)),
    "photograph": lambda: load_sample_image("flower.jpg")[..., 0],
    "chest": chest,
    "negative chest": lambda: ~chest(),
    "head": slice_of_a_head,
    "whole body": scan_of_a_body,
    "spot of a beam": spot_of_a_beam,
}
MAMMOGRAMS = {
    "black": black,
    "noise": lambda: grainy(black() + 60, 20),
    "label alone": lambda: cv2.putText(black(), "R CC", (300, 80), 0, 1.5, 255, 8),
    "annotated": lambda: cv2.circle(lettered(phantom(1), 6, 290, 0.4, 255), (90, 400), 40, 255, 2),
    "fogged film": lambda: grainy(phantom(1) * 0.7 + np.linspace(50, 25, 512), 5),
    "nearly black": lambda: phantom(1) // 16,
}


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("name", OTHERS)
def test_other_pictures_are_skipped(tmp_path, name, suffix):
    path = (tmp_path / "a").with_suffix(suffix)
    cv2.imwrite(str(path), OTHERS[name]())
    found = read(path)
    assert (found.status, found.reason_code) == ("skipped", "not_a_mammogram")


def test_the_pixels_decide_for_a_capture_but_not_for_a_detectors_image(read_with):
    capture = read_with(OTHERS["crop"](), SOPClassUID=uid.SecondaryCaptureImageStorage)
    assert capture.reason_code == "not_a_mammogram"
    assert isinstance(read_with(OTHERS["crop"]()), Mammogram)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=8)), sides, sides)
def test_no_picture_of_blocks_is_taken_for_a_damaged_file(tmp_path_factory, blocks, rows, columns):
    path = tmp_path_factory.mktemp("blocks") / "a.png"
    cv2.imwrite(str(path), cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_NEAREST))
    found = read(path)
    assert isinstance(found, Mammogram) or found.reason_code == "not_a_mammogram"


@pytest.mark.parametrize("name", MAMMOGRAMS)
def test_odd_mammograms_are_read(tmp_path, name):
    cv2.imwrite(str(tmp_path / "a.png"), MAMMOGRAMS[name]())
    assert isinstance(read(tmp_path / "a.png"), Mammogram)


@pytest.mark.parametrize("name", [n for n, f in FAULTS.items() if f.of_frame or f.everywhere])
def test_gross_faults_are_read(tmp_path, breast, name):
    made = simulate(case_of(breast), [name], np.random.default_rng(0), restyle=False)
    cv2.imwrite(str(tmp_path / "a.png"), made.mammogram.pixels)
    assert isinstance(read(tmp_path / "a.png"), Mammogram)


def beside(one, other, gap=0, grey=0):
    return np.hstack([one, black((640, gap)) + grey, other])


HANGINGS = {
    "back to back": lambda a, b: beside(a[:, ::-1], b),
    "with its mirror image": lambda a, _: beside(a[:, ::-1], a),
    "with a black gap": lambda a, b: beside(a[:, ::-1], b, 10),
    "with a white line": lambda a, b: beside(a[:, ::-1], b, 10, 255),
    "facing each other": lambda a, b: beside(a, b[:, ::-1]),
    "facing one way": beside,
    "four": lambda a, b: np.tile(beside(a[:, ::-1], b, 24), (2, 1)),
    "on white paper": lambda a, b: np.pad(beside(a[:, ::-1], b), 60, constant_values=255),
}


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("name", HANGINGS)
def test_several_views_in_one_picture_are_skipped(tmp_path, name, view):
    cv2.imwrite(str(tmp_path / "a.png"), HANGINGS[name](phantom(1, view), phantom(2, view)))
    found = read(tmp_path / "a.png")
    assert (found.status, found.reason_code) == ("skipped", "several_views")


@pytest.mark.parametrize("turns", [1, 3])
def test_a_turned_breast_with_a_narrow_base_and_a_strand_is_one_view(tmp_path, turns):
    pixels = grainy(cv2.ellipse(black(), (145, 320), (230, 220), 0, 0, 360, 120, -1), 8)
    pixels[pixels < 60] = 0
    pixels[330:332] //= 2
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(pixels, turns))
    assert isinstance(read(tmp_path / "a.png"), Mammogram)


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("place", [0.3, 0.5])
def test_one_breast_that_a_line_cuts_in_two_is_one_view(tmp_path, turns, place):
    pixels = np.rot90(phantom(1, "CC"), turns).copy()
    column = round(place * pixels.shape[1])
    pixels[:, column : column + 2] //= 2
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    assert isinstance(read(tmp_path / "a.png"), Mammogram)
