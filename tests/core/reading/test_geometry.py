"""Size, spacing and orientation."""

import cv2
import numpy as np
import pytest

from mammoqc.reading.frame import Frame, working_shape
from mammoqc.reading.orientation import CONFLICT, find_pose
from mammoqc.reading.polarity import looks_inverted
from mammoqc.reading.resample import resample
from testkit.forms import POSES, posed
from testkit.images import phantom


@pytest.mark.parametrize("shape", [(97, 65), (641, 500), (1283, 1001), (2600, 1402)])
def test_resampling_commutes_with_every_pose(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    small = resample(noise, working_shape(*shape))
    for pose in POSES:
        turned = posed(noise, pose)
        assert np.array_equal(resample(turned, working_shape(*turned.shape)), posed(small, pose))


@pytest.mark.parametrize(
    ("shape", "method"), [((97, 65), cv2.INTER_LINEAR), ((1283, 1001), cv2.INTER_AREA)]
)
def test_resampling_agrees_with_opencv(shape, method):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    target = working_shape(*shape)
    expected = cv2.resize(noise, target[::-1], interpolation=method)
    assert np.abs(resample(noise, target).astype(int) - expected).max() <= 1


def test_a_subsampled_image_is_not_shifted():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    found = resample(ramp[::4, ::4], (32, 32), step=4, full_shape=ramp.shape)
    assert np.abs(found - (np.arange(32) * 8 + 3.5))[:, 1:-1].max() <= 0.5


@pytest.mark.parametrize(
    "attributes",
    [{"ImagerPixelSpacing": [0.4, 0.8]}, {"ImagerPixelSpacing": None, "PixelAspectRatio": [1, 2]}],
)
def test_oblong_pixels_become_square(read_with, breast, attributes):
    found = read_with(cv2.resize(breast, (256, 640), interpolation=cv2.INTER_AREA), **attributes)
    assert np.abs(found.pixels.astype(int) - breast).mean() < 1
    assert (found.pose.rows, found.pose.columns) == (640, 256)


@pytest.mark.parametrize(
    ("spacing", "expected", "warned"),
    [
        ([0.35, 0.35], 0.35, False),
        (None, 270 / 640, False),
        ([1, 1], 270 / 640, True),
        ([0, 0], 270 / 640, True),
    ],
)
def test_spacing(read_with, spacing, expected, warned):
    found = read_with(ImagerPixelSpacing=spacing)
    assert found.spacing_mm == pytest.approx(expected)
    assert bool(found.warnings) == warned


def with_implant(pixels):
    return cv2.ellipse(pixels, (20, 380), (130, 120), 0, 0, 360, 255, -1)


def as_film(pixels):
    noise = np.random.default_rng(0).normal(25, 4, pixels.shape)
    film = np.clip(pixels * 0.8 + noise, 0, 255).astype(np.uint8)
    film[:12] = film[-12:] = film[:, -15:] = 255
    return cv2.rectangle(film, (430, 40), (490, 110), 250, -1)


def cropped(pixels):
    x, y, width, height = cv2.boundingRect(pixels)
    return pixels[y : y + height, x : x + width]


def centred(pixels):
    return np.pad(pixels, ((0, 0), (100, 0)))


@pytest.mark.parametrize("change", [np.copy, with_implant, as_film, cropped, centred])
@pytest.mark.parametrize("seed", range(4))
def test_an_oblique_view_ends_upright_from_any_pose(seed, change):
    upright = change(phantom(seed))
    assert not looks_inverted(upright)
    assert looks_inverted(~upright)
    for turn in POSES:
        stored = posed(upright, turn)
        pose, _ = find_pose(Frame(stored, stored.shape))
        assert np.array_equal(pose.apply(stored), upright)


@pytest.mark.parametrize(
    ("turn", "stated", "warned"),
    [
        ((False, False, False), ["A", "FR"], False),
        ((False, True, True), ["P", "HL"], False),
        ((True, True, False), ["HL", "A"], False),
        ((False, True, True), ["A", "FR"], True),
        ((False, False, True), ["A", "FR"], True),
        ((False, True, False), ["nonsense"], False),
    ],
)
def test_a_wrong_header_is_overruled_with_a_warning(read_with, breast, turn, stated, warned):
    found = read_with(posed(breast, turn), PatientOrientation=[s.upper() for s in stated])
    assert np.array_equal(found.pixels, breast)
    assert (CONFLICT in found.warnings) == warned


def test_the_header_decides_what_the_pixels_leave_open(read_with):
    round_breast = phantom(0, "CC")
    assert not read_with(round_breast, PatientOrientation=["A", "F"]).pose.flipped_y
    assert read_with(round_breast, PatientOrientation=["A", "H"]).pose.flipped_y
    filled = np.full((640, 512), 99, np.uint8)
    assert read_with(filled, PatientOrientation=["P", "F"]).pose.flipped_x


def test_a_flip_already_made_is_not_repeated(read_with):
    assert not read_with(FieldOfViewHorizontalFlip="YES").pose.flipped_x


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kept", [0.5, 0.6, 0.7])
def test_the_edge_that_cuts_a_misplaced_breast_is_not_taken_for_the_chest_wall(view, seed, kept):
    whole = phantom(seed, view)
    rows = np.flatnonzero(whole.any(1))
    cut = round(rows[-1] - kept * len(rows))
    misplaced = np.pad(whole[cut:], ((0, cut), (0, 0)))
    pose, warnings = find_pose(Frame(misplaced, misplaced.shape, directions=("A", "R")))
    assert (pose.transposed, pose.flipped_x, warnings) == (False, False, ())
    pose, _ = find_pose(Frame(misplaced, misplaced.shape))
    assert (pose.transposed, pose.flipped_x) == (False, False)


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("seed", range(4))
def test_an_upright_breast_in_a_wide_picture_is_not_turned(view, seed):
    wide = np.pad(phantom(seed, view), ((0, 0), (0, 340)))
    wide = resample(wide, working_shape(*wide.shape))
    pose, _ = find_pose(Frame(wide, wide.shape))
    assert (pose.transposed, pose.flipped_x) == (False, False)
