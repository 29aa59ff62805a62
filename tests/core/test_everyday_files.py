"""How an image was saved does not change its outcome."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit.forms import deepen
from testkit.images import phantom, write

widths = st.integers(8, 160)
ranges = st.sampled_from(["8 bits", "12 bits", "marked", "standardised"])


@st.composite
def images(draw):
    pixels = phantom(draw(st.integers(0, 20)), draw(st.sampled_from(["CC", "MLO"])))
    if draw(st.booleans()):
        cv2.ellipse(pixels, (0, 350), (130, 140), 0, 0, 360, 250, -1)  # an implant
    return np.ascontiguousarray(pixels[:, :: draw(st.sampled_from([1, -1]))])


@st.composite
def margins(draw):
    """The widths and the grey. Black bars have no edge against air, so they come in pairs."""
    grey, left = draw(st.sampled_from([0, 60, 114, 255])), draw(widths)
    if grey == 0:
        return ((0, 0), (left, left)), grey
    return ((draw(widths), draw(widths)), (left, draw(widths))), grey


def export(folder, pixels, grey_range="8 bits"):
    if grey_range == "standardised":
        values = ((pixels - pixels.mean()) / pixels.std()).astype("f4")
    else:
        values = pixels if grey_range == "8 bits" else deepen(pixels)
    if grey_range == "marked":
        values[1:4, 1:4] = 65535
    cv2.imwrite(str(folder / "a.tif"), values)
    return folder / "a.tif"


def verdict(result):
    return result.outcome, [hint.category for hint in result.hints[:1]]


@settings(max_examples=20)
@given(images(), margins(), ranges)
def test_margins_and_ranges(model, tmp_path_factory, pixels, margin, grey_range):
    folder = tmp_path_factory.mktemp("export")
    expected = verdict(model.score(export(folder, pixels)))
    padded = np.pad(pixels, margin[0], constant_values=margin[1])
    assert verdict(model.score(export(folder, padded, grey_range))) == expected


@settings(max_examples=10)
@given(images(), margins(), st.booleans())
def test_shutters(model, tmp_path_factory, pixels, margin, deep):
    folder, pixels = tmp_path_factory.mktemp("shutter"), deepen(pixels) if deep else pixels
    spacing = {"ImagerPixelSpacing": [0.42, 0.42]}
    expected = verdict(model.score(write(folder / "a.dcm", pixels, **spacing)))
    (top, _), (left, _) = margin[0]
    shuttered = write(
        folder / "b.dcm",
        np.pad(pixels, margin[0], constant_values=4095 if deep else 255),
        ShutterShape="RECTANGULAR",
        ShutterLeftVerticalEdge=left + 1,
        ShutterRightVerticalEdge=left + 512,
        ShutterUpperHorizontalEdge=top + 1,
        ShutterLowerHorizontalEdge=top + 640,
        **spacing,
    )
    assert verdict(model.score(shuttered)) == expected


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("width", [256, 16384, 65536])
def test_a_window_for_another_bit_depth_is_flagged(model, tmp_path, photometric, width):
    stored = deepen(phantom(1) if photometric == "MONOCHROME2" else ~phantom(1))
    window = {"WindowCenter": width / 2, "WindowWidth": width}
    path = write(tmp_path / "a.dcm", stored, PhotometricInterpretation=photometric, **window)
    result = model.score(path)
    assert verdict(result) == ("flag", ["incorrect_exposure"])
    assert result.hints[0].confidence >= 0.9
