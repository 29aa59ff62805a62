import subprocess

import cv2
import numpy as np
import pytest

from mammoqc.reading import read
from testkit.forms import NO_WINDOW, deepen
from testkit.images import dataset, item, save


def lut(descriptor, entries):
    table = item(LUTDescriptor=descriptor)
    table.add_new("LUTData", "OW", entries.tobytes())
    return [table]


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_windows_agree_with_dcmtk(tmp_path, file_of, breast, photometric, function):
    stored = deepen(breast if photometric == "MONOCHROME2" else ~breast)
    path = file_of(
        stored,
        PhotometricInterpretation=photometric,
        VOILUTFunction=function,
        WindowCenter=[2000, 100],
        WindowWidth=[2500, 100],
    )
    subprocess.run(["dcm2pnm", "+Wi", "1", path, tmp_path / "shown.pgm"], check=True)
    shown = cv2.imread(str(tmp_path / "shown.pgm"), cv2.IMREAD_GRAYSCALE)
    found = read(path)
    assert np.abs(found.pose.undo(found.pixels).astype(int) - shown).max() <= 1


@pytest.mark.parametrize(
    ("photometric", "shape", "negative"),
    [
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME1", None, True),
        ("MONOCHROME1", "IDENTITY", True),
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME2", "INVERSE", False),
    ],
)
def test_one_inversion(read_with, breast, photometric, shape, negative):
    stored = ~breast if negative else breast
    found = read_with(stored, PhotometricInterpretation=photometric, PresentationLUTShape=shape)
    assert np.array_equal(found.pixels, breast)


@pytest.mark.parametrize("window", [{}, NO_WINDOW])
def test_a_dark_image_stays_dark(read_with, breast, window):
    assert np.array_equal(read_with(deepen(breast // 5), **window).pixels, breast // 5)


def test_a_missing_voi_is_a_warning(read_with, breast):
    assert read_with(deepen(breast)).warnings == ()
    assert "no usable window" in read_with(deepen(breast), WindowWidth=0).warnings[0]


def test_an_empty_function_is_linear(read_with, breast):
    assert np.array_equal(read_with(VOILUTFunction="").pixels, breast)


@pytest.mark.parametrize("dtype", ["u1", "<u2"])
def test_a_long_8_bit_lut(read_with, breast, dtype):
    entries = (np.arange(4096) / 4095 * 255).round().astype(dtype)
    found = read_with(deepen(breast), WindowWidth=9, VOILUTSequence=lut([4096, 0, 8], entries))
    assert np.array_equal(found.pixels, breast)


def test_a_lut_that_declares_more_bits_than_it_uses(read_with, breast):
    table = lut([4096, 0, 16], np.arange(4096, dtype="<u2"))
    assert np.array_equal(read_with(deepen(breast), VOILUTSequence=table).pixels, breast)


def test_a_short_lut_gives_way_to_the_window(read_with, breast):
    table = lut([4096, 0, 16], np.zeros(10, "<u2"))
    assert np.array_equal(read_with(deepen(breast), VOILUTSequence=table).pixels, breast)


def test_a_modality_lut_comes_before_the_window(read_with, breast):
    table = lut([256, 0, 16], np.arange(256, dtype="<u2") * 257)
    found = read_with(ModalityLUTSequence=table, WindowCenter=32768, WindowWidth=65536)
    assert np.array_equal(found.pixels, breast)


def test_decimal_commas(file_of, breast):
    path = file_of(
        breast // 2, WindowCenter="64.25", WindowWidth="128.5", ImagerPixelSpacing=[0.25] * 2
    )
    expected = read(path)
    data = path.read_bytes()
    for number in (b"64.25", b"128.5", b"0.25"):
        assert number in data
        data = data.replace(number, number.replace(b".", b","))
    path.write_bytes(data)
    assert np.array_equal(read(path).pixels, expected.pixels)
    assert read(path).spacing_mm == 0.25


def test_padding_is_black_after_inversion(tmp_path, breast):
    ds = dataset(np.where(breast, ~breast, 0), PhotometricInterpretation="MONOCHROME1")
    ds.add_new("PixelPaddingValue", "US", 0)
    assert np.array_equal(read(save(tmp_path / "a", ds)).pixels, breast)


def test_negative_padding_written_as_unsigned(tmp_path, breast):
    stored = np.where(breast, deepen(breast).astype("i2"), -2000)
    ds = dataset(stored, BitsStored=16, **NO_WINDOW)
    ds.add_new("PixelPaddingValue", "US", 65536 - 2000)
    assert np.array_equal(read(save(tmp_path / "a", ds)).pixels, breast)


def test_bits_outside_the_stored_ones_are_ignored(tmp_path, breast):
    ds = dataset(deepen(breast))
    ds.PixelData = (deepen(breast) | 0x8000).tobytes()
    assert np.array_equal(read(save(tmp_path / "a", ds)).pixels, breast)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_is_read(read_with, grey):
    assert (read_with(np.full((300, 200), grey, np.uint8)).pixels == grey).all()
