"""However an image is stored, it hangs the same way."""

from itertools import product

import numpy as np
import pytest

from mammoqc.reading import read
from mammoqc.result import Landmarks, Result
from mammoqc_service.room.hanging import turn_to_hang
from testkit.images import phantom, write

OPPOSITE = str.maketrans("APHFLR", "PAFHRL")


def hung(pixels, turn):
    pixels = pixels.T if turn.transposed else pixels
    return pixels[:: -1 if turn.flipped_y else 1, :: -1 if turn.flipped_x else 1]


@pytest.mark.parametrize(
    ("side", "view", "down"), [("L", "CC", "R"), ("R", "CC", "L"), ("L", "MLO", "FR")]
)
def test_every_stored_orientation_hangs_alike(tmp_path, side, view, down):
    upright = phantom(3, view, (320, 256))
    for mirrored, upside_down, transposed in product((False, True), repeat=3):
        stored = upright[:: -1 if upside_down else 1, :: -1 if mirrored else 1]
        directions = ["P" if mirrored else "A", down.translate(OPPOSITE) if upside_down else down]
        if transposed:
            stored, directions = stored.T, directions[::-1]
        facts = {"ImageLaterality": side, "ViewPosition": view, "PatientOrientation": directions}
        image = read(write(tmp_path / "image.dcm", stored, **facts))
        turn = turn_to_hang(image, Result.about(image.header, "scored"))
        assert np.array_equal(hung(stored, turn), upright), directions


def test_the_muscle_s_line_says_which_end_is_the_top(tmp_path):
    image = read(write(tmp_path / "image.dcm", phantom(3, "MLO", (320, 256))))
    for line, flipped in (((0, 150), (60, 0)), False), (((0, 170), (60, 319)), True):
        result = Result.about(image.header, "scored", landmarks=Landmarks(pectoral_line=line))
        assert turn_to_hang(image, result).flipped_y == flipped
