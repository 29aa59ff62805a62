import hashlib
import subprocess
from copy import deepcopy
from io import BytesIO
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from mammoqc.reading import read_header
from mammoqc.reading.container import Container
from mammoqc.reading.fingerprint import fingerprint
from mammoqc_service.pipeline import arriving
from mammoqc_service.store import schema
from testkit.bench import Bench
from testkit.images import dataset, save
from testkit.senders import dcmtk_program, image, to_bytes

PLAIN, PACKED = image(), image()
PACKED.compress(uid.RLELossless)


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    path = tmp_path_factory.mktemp("fingerprint") / "file"

    def identity(ds):
        path.write_bytes(to_bytes(ds))
        with path.open("rb") as file:
            return fingerprint(file, Container(file), read_header(path)).identity

    return identity


@given(fragments=st.integers(1, 9), offsets=st.booleans(), padding=st.integers(0, 50))
def test_framing_does_not_change_the_identity(identity, fragments, offsets, padding):
    ds = deepcopy(PACKED)
    ds.PixelData = encapsulate(list(generate_frames(ds.PixelData)), fragments, offsets)
    ds.DataSetTrailingPadding = bytes(2 * padding)
    assert identity(ds) == identity(PACKED)


@given(place=st.integers(0, len(PLAIN.PixelData) - 1))
def test_any_pixel_changes_the_identity(identity, place):
    ds, pixels = deepcopy(PLAIN), bytearray(PLAIN.PixelData)
    pixels[place] ^= 1
    ds.PixelData = bytes(pixels)
    assert identity(ds) != identity(PLAIN)


def test_the_digest_of_the_attributes_is_the_same_in_every_syntax(tmp_path):
    ds = image(SpecificCharacterSet="ISO_IR 192", PatientName="Zoë", SmallestImagePixelValue=0)
    ds["SmallestImagePixelValue"].VR = "US"

    def digest(path):
        with path.open("rb") as file:
            return fingerprint(file, Container(file), read_header(path)).attributes_digest

    first, converted = save(tmp_path / "first", ds), tmp_path / "converted"
    commands = [
        "dcmconv +ti",
        "dcmconv +tb -e",
        "dcmconv +td +g",
        "dcmcrle",
        "dcmcjpeg",
        "dcmcjpls",
    ]
    for name, *options in map(str.split, commands):
        subprocess.run([dcmtk_program(name), *options, first, converted], check=True)
        assert digest(converted) == digest(first), (name, options)
    ds.ViewCodeSequence[0].CodeValue = "399162004"
    assert digest(save(converted, ds)) != digest(first)


def test_the_identity_is_the_one_that_existing_databases_hold(identity):
    pixels = np.arange(128 * 128).reshape(128, 128).astype(np.uint8)
    ds = dataset(pixels, SOPInstanceUID="1.2.3", StudyInstanceUID="1.2")
    assert identity(ds) == "94d76f8916181f545cd0a2d1553acf5cd2d1c49f8d1badda63a98380934a2002"


@given(chunk=st.integers(500, 30_000), head=st.integers(2000, 40_000), cut=st.integers(0, 9000))
def test_the_digest_of_arriving_pixels_is_that_of_the_stored_ones(chunk, head, cut):
    ds = deepcopy(PLAIN)
    ds.DataSetTrailingPadding = bytes(range(100)) * 50
    content, hashed = to_bytes(ds)[: -cut or None], arriving.PixelHash()
    with patch.object(arriving, "_HEAD_BYTES", head):
        for start in range(0, len(content), chunk):
            hashed.add(content[start : start + chunk])
    pixels = Container(BytesIO(content)).pixels
    stored = content[pixels.offset :][: pixels.length]
    assert hashed.digest_of(pixels) == hashlib.sha256(stored).hexdigest()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("form", ["plain", "compressed", "long header"])
def test_a_large_file_has_the_identity_that_it_has_on_the_disk(open_intake, identity, form):
    ds = dataset(np.random.default_rng(0).integers(0, 4096, (1200, 1000), np.uint16))
    if form == "compressed":
        ds.compress(uid.RLELossless)
    if form == "long header":
        ds.add_new(0x00091010, "OB", bytes(1 << 20))
    bench = Bench(open_intake())
    bench.submit(ds)
    assert [row.identity for row in bench.rows(schema.images)] == [identity(ds)]
