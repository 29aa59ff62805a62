"""Files past a limit are refused without taking the memory that they ask for."""

import struct
import tracemalloc
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from mammoqc.mammogram import Header
from mammoqc.reading import limits, read, read_header
from testkit.forms import compressed
from testkit.images import dataset, item, save

PIXEL_DATA = b"\xe0\x7f\x10\x00"
SEQUENCE, ITEM = b"\x40\x00\x30\xa7SQ\0\0", b"\xfe\xff\x00\xe0"
UNDEFINED, END_OF_SEQUENCE = b"\xff" * 4, b"\xfe\xff\xdd\xe0\0\0\0\0"


def refusal(reader, path, megabytes=40):
    tracemalloc.start()
    try:
        found = reader(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()
    return found.reason_code


def insert(path, elements):
    path.write_bytes(path.read_bytes().replace(PIXEL_DATA, elements + PIXEL_DATA, 1))
    return path


def sized(head, value):
    return head + struct.pack("<L", len(value)) + value


@pytest.mark.parametrize(
    ("sop_class", "expected"),
    [
        (uid.BreastTomosynthesisImageStorage, "tomosynthesis"),
        (uid.DigitalMammographyXRayImageStorageForPresentation, "too_large"),
    ],
)
def test_500_megabytes(file_of, sop_class, expected):
    path = file_of(SOPClassUID=sop_class)
    with path.open("ab") as file:
        file.truncate(500 << 20)
    assert refusal(read, path, megabytes=2) == expected


def test_too_many_pixels(tmp_path, breast):
    ds = dataset(breast)
    ds.Rows = ds.Columns = 60_000
    assert refusal(read_header, save(tmp_path / "a", ds)) == "too_large"
    for side in (9_000, 60_000):
        (tmp_path / "b").write_bytes(f"P5 {side} {side} 255 ".encode())
        assert refusal(read_header, tmp_path / "b") == "too_large"


@pytest.mark.parametrize("shape", [(32, 32), (1000, 70)])
def test_too_small_or_narrow(tmp_path, file_of, shape):
    pixels = np.zeros(shape, np.uint8)
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    assert read(file_of(pixels)).reason_code == read(tmp_path / "a.png").reason_code == "too_small"


def test_a_stream_larger_than_its_header_is_not_decoded(tmp_path, breast):
    stream = bytearray(imagecodecs.jpeg8_encode(breast))
    struct.pack_into(">HH", stream, stream.index(b"\xff\xc0") + 5, 60_000, 60_000)
    path = compressed(tmp_path / "a", dataset(breast), uid.JPEGBaseline8Bit, stream)
    assert refusal(read, path) == "damaged_pixels"


def test_too_many_fragments(tmp_path, breast):
    path = compressed(tmp_path / "a", dataset(breast), uid.RLELossless, b"..")
    path.write_bytes(path.read_bytes()[:-8] + sized(ITEM, b"") * limits.FRAGMENTS)
    assert refusal(read, path) == "too_large"


def test_nesting_up_to_the_limit(file_of):
    nested = []
    for _ in range(limits.NESTING - 1):
        nested = [item(ContentSequence=nested)]
    assert isinstance(read_header(file_of(ContentSequence=nested)), Header)
    deeper = file_of(ContentSequence=[item(ContentSequence=nested)])
    assert read_header(deeper).reason_code == "too_large"


def test_endless_nesting(file_of):
    path = insert(file_of(), (SEQUENCE + UNDEFINED + ITEM + UNDEFINED) * 50_000)
    assert refusal(read_header, path) == "too_large"


@pytest.mark.parametrize("defined", [True, False])
def test_endless_items(file_of, defined):
    items = sized(ITEM, b"") * 400_000
    elements = sized(SEQUENCE, items) if defined else SEQUENCE + UNDEFINED + items + END_OF_SEQUENCE
    assert refusal(read_header, insert(file_of(), elements), megabytes=100) == "too_large"


def test_a_declared_length_is_not_believed(file_of):
    element = b"\x42\x00\x11\x00OB\0\0\xf0\xff\xff\xff"
    assert refusal(read_header, insert(file_of(), element)) == "truncated"
    nested = SEQUENCE + UNDEFINED + ITEM + UNDEFINED + element
    assert refusal(read_header, insert(file_of(), nested)) in ("truncated", "damaged_header")


def test_a_large_private_element_is_passed_over(file_of, breast):
    path = insert(file_of(), sized(b"\x71\x7e\x01\x10OB\0\0", bytes(20 << 20)))
    assert np.array_equal(read(path).pixels, breast)


def test_inflation_is_bounded(tmp_path, breast):
    ds = dataset(breast)
    ds.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    path = save(tmp_path / "a", ds)
    data = path.read_bytes()
    start = 144 + struct.unpack_from("<L", data, 140)[0]
    deflater = zlib.compressobj(wbits=-15)

    def block(content):
        return deflater.compress(content) + deflater.flush(zlib.Z_FULL_FLUSH)

    four_gigabytes = block(bytes(1 << 20)) * 4000
    path.write_bytes(data[:start] + block(b"\x09\0\x10\x10OB\0\0\0\0\0\xf0") + four_gigabytes)
    assert refusal(read_header, path) == refusal(read, path) == "too_large"
    path.write_bytes(data[:start] + block(zlib.decompress(data[start:], -15)) + four_gigabytes)
    assert np.array_equal(read(path).pixels, breast)  # what follows the pixels is never inflated
