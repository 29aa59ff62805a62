"""Files that are damaged, or not images at all."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import generate_frames

from mammoqc.mammogram import Mammogram
from mammoqc.reading import REASON_CODES, read
from testkit.forms import compressed, dcmtk, every_form, lossy_forms
from testkit.fuzzing import FAULTS, fuzz
from testkit.images import dataset, phantom, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pytest undoes the reader's filter

CODECS = [
    "jpeg-lossless",
    "jpeg-baseline",
    "jpeg-baseline-ybr",
    "jpeg-12-bit",
    "jpeg-ls",
    "rle",
    "jpeg-2000",
    "jpeg-2000-jp2",
    "htj2k",
]


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("forms"), phantom(0, shape=(200, 160))
    return every_form(pixels, folder) | lossy_forms(pixels, folder)


def outcome(path):
    found = read(path)
    return "read" if isinstance(found, Mammogram) else f"{found.status} {found.reason_code}"


def stream_of(path):
    ds = pydicom.dcmread(path)
    return ds, next(generate_frames(ds.PixelData, number_of_frames=1))


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.97])
def test_a_cut_file_fails_in_every_form(tmp_path, forms, share):
    for name, path in forms.items():
        data = path.read_bytes()
        cut = tmp_path / f"cut{path.suffix}"
        cut.write_bytes(data[: int(len(data) * share)])
        assert outcome(cut).startswith("failed"), name


@pytest.mark.parametrize("name", CODECS)
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["open", "closed"])
@pytest.mark.parametrize("share", [0.5, 0.95])
def test_a_cut_stream_in_a_whole_file_fails(tmp_path, forms, name, ending, share):
    ds, stream = stream_of(forms[name])
    cut = stream[: int(len(stream) * share)] + ending
    path = compressed(tmp_path / "cut", ds, ds.file_meta.TransferSyntaxUID, cut)
    assert outcome(path) in ("failed truncated", "failed damaged_pixels")


def test_a_cut_and_closed_jpeg_export_fails(tmp_path, forms):
    data = forms["jpeg"].read_bytes()
    (tmp_path / "a").write_bytes(data[: len(data) // 2] + b"\xff\xd9")
    assert outcome(tmp_path / "a") == "failed truncated"


def test_a_whole_jpeg_stream_needs_no_end_marker(tmp_path, forms):
    ds, stream = stream_of(forms["jpeg-lossless"])
    whole = stream[: stream.rindex(b"\xff\xd9")]
    path = compressed(tmp_path / "a", ds, ds.file_meta.TransferSyntaxUID, whole)
    assert np.array_equal(read(path).pixels, read(forms["explicit"]).pixels)


def test_mid_grey_is_not_taken_for_missing_data(tmp_path, file_of):
    source = file_of(np.full((100, 80), 128, np.uint8))
    assert outcome(dcmtk(["dcmcjpeg", "+eb"], source, tmp_path / "a")) == "read"


@pytest.mark.parametrize("name", ["explicit", *CODECS])
@pytest.mark.parametrize("rows", [100, 400])
def test_a_size_that_the_pixels_contradict(tmp_path, forms, name, rows):
    ds = pydicom.dcmread(forms[name])
    ds.Rows = rows
    assert outcome(save(tmp_path / "a", ds)).startswith("failed")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("labels.csv", b"P102_R,left,CC\n" * 20, "skipped not_an_image"),
        ("README", b"Mammograms", "skipped not_an_image"),
        ("text.dcm", b"<html>Not found</html>" * 20, "failed damaged_header"),
        ("IM0001", b"", "failed empty_file"),
        ("IM0001", bytes(5000), "failed damaged_header"),
        ("IM0001", bytes(128) + b"DICM", "failed truncated"),
        ("a.png", b"\x89PNG and no more", "failed damaged_pixels"),
    ],
)
def test_other_files(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert outcome(tmp_path / name) == expected


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "missing"):
        assert outcome(path) == "failed unreadable_file"
        assert tmp_path.name not in read(path).reason


def test_an_unknown_transfer_syntax_is_named(tmp_path, breast):
    path = compressed(tmp_path / "a", dataset(breast), pydicom.uid.MPEG2MPML, b"video.")
    assert outcome(path) == "failed unsupported_encoding"
    assert "MPEG2" in read(path).reason


def test_a_photograph_is_skipped_but_a_coloured_mark_is_not(tmp_path, file_of, breast):
    photograph = cv2.applyColorMap(breast, cv2.COLORMAP_SUMMER)
    cv2.imwrite(str(tmp_path / "photograph.jpg"), photograph)
    assert (
        outcome(tmp_path / "photograph.jpg")
        == outcome(file_of(photograph))
        == "skipped colour_image"
    )
    marked = cv2.circle(np.dstack([breast] * 3), (100, 300), 40, (0, 0, 255), 3)
    cv2.imwrite(str(tmp_path / "marked.png"), marked)
    assert outcome(tmp_path / "marked.png") == "read"


def test_a_tiff_stack_is_skipped_but_a_thumbnail_is_not(tmp_path, breast):
    page = Image.fromarray(breast)
    page.save(tmp_path / "stack.tif", save_all=True, append_images=[page])
    page.save(tmp_path / "one.tif", save_all=True, append_images=[page.reduce(4)])
    assert outcome(tmp_path / "stack.tif") == "skipped multi_frame"
    assert np.array_equal(read(tmp_path / "one.tif").pixels, breast)


def test_no_value_reaches_logs_or_stderr(file_of):
    secret = "Jane Doe"
    path = file_of(StudyInstanceUID=secret, SOPClassUID=secret, AccessionNumber=secret * 9)
    prelude = "import logging, sys, pydicom; logging.basicConfig(level=0); path = sys.argv[1]\n"

    def stderr(program):
        command = [sys.executable, "-c", prelude + program, path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert secret in stderr("str(pydicom.dcmread(path))")
    ours = "from mammoqc.reading import read, container; read(path)"
    assert stderr(f"{ours}; str(container.Container(open(path, 'rb')).dataset)") == ""


@pytest.mark.parametrize("exports", [False, True])
def test_mutated_files_crash_nothing(exports):
    outcomes, _ = fuzz(150, seed=0, exports=exports)
    assert outcomes["read"]
    assert len(outcomes) > 3
    assert not any(outcomes[fault] for fault in FAULTS)


def test_every_reason_code_is_documented():
    manual = (Path(__file__).parents[3] / "docs/reference/images.md").read_text()
    assert [code for code in REASON_CODES if f"`{code}`" not in manual] == []


@pytest.mark.parametrize("step", ["find_pose", "measure_detail"])
@pytest.mark.parametrize(
    ("error", "reason_code"), [(ValueError, "damaged_pixels"), (MemoryError, "too_large")]
)
def test_an_error_after_decoding_fails_the_file(read_with, monkeypatch, step, error, reason_code):
    def fail(*_):
        raise error("a value of the file")

    monkeypatch.setattr(f"mammoqc.reading.{step}", fail)
    found = read_with()
    assert (found.status, found.reason_code, found.header.view) == ("failed", reason_code, "MLO")
    assert "a value of the file" not in found.reason
