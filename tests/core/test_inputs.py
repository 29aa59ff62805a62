import copy
import gzip
import io
import multiprocessing
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pydicom
import pytest
import torch
from PIL import Image

from mammoqc import MammoqcError
from mammoqc.inputs import as_file
from mammoqc.reading import read
from testkit.forms import syntax_forms
from testkit.images import dataset, phantom, save, write
from testkit.manual import example

PIXELS = phantom(3)


def test_a_dicom_file_gets_one_result_however_it_is_given(model, tmp_path):
    path = write(tmp_path / "a.dcm", PIXELS)
    expected = model.score(path)
    assert expected.status == "scored"
    with path.open("rb") as file:
        ds = pydicom.dcmread(file)  # which leaves the file at its end
        content = path.read_bytes()
        zipped = gzip.open(io.BytesIO(gzip.compress(content)))  # noqa: SIM115
        given = [str(path), content, bytearray(content), memoryview(content), file, zipped, ds]
        assert [model.score(image) for image in given] == [expected] * len(given)


def test_a_data_set_in_any_transfer_syntax_is_read_as_its_file_is(tmp_path):
    for name, path in syntax_forms(PIXELS, tmp_path).items():
        expected, found = read(path), read(as_file(pydicom.dcmread(path, force=True)))
        assert found.header == expected.header, name
        assert np.array_equal(found.pixels, expected.pixels), name


def test_a_data_set_without_file_meta_is_scored_and_left_unchanged(model, tmp_path):
    ds = dataset(PIXELS)
    expected = model.score(save(tmp_path / "a.dcm", ds))
    del ds.file_meta
    ds.AffectedSOPClassUID = ds.SOPClassUID  # of the command group, as a network library leaves it
    before = copy.deepcopy(ds)
    assert model.score(ds) == expected
    assert ds == before
    assert not hasattr(ds, "file_meta")


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        np.asfortranarray(PIXELS),
        PIXELS.astype(np.int64),
        PIXELS.astype(">u2"),
        PIXELS.astype(np.uint16) * 257,
        PIXELS / 255,
        PIXELS[None].astype(np.float32) / 255,
        np.stack([PIXELS] * 3, 2),
        np.stack([PIXELS] * 3) / 255,
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_gets_the_result_of_its_png(model, tmp_path, array):
    cv2.imwrite(tmp_path / "a.png", PIXELS)
    assert model.score(array) == model.score(tmp_path / "a.png")


def test_damaged_bytes_are_unjudged_as_their_file_is(model, tmp_path):
    content = write(tmp_path / "a.dcm", PIXELS).read_bytes()
    for damaged in (b"", content[:-999], b"no image"):
        (tmp_path / "b").write_bytes(damaged)
        assert model.score(damaged) == model.score(tmp_path / "b")
        assert model.score(damaged).outcome == "unjudged"


def unencodable():
    ds = dataset(PIXELS)
    ds.add(pydicom.DataElement("Rows", "US", "Secret^Name", validation_mode=pydicom.config.IGNORE))
    return ds


def closed():
    with io.BytesIO(b"x") as file:
        return file


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "type NoneType"),
        (3, "type int"),
        ({"a.dcm": 1}, "type dict"),
        (Image.fromarray(PIXELS), "type Image"),
        (io.StringIO("text"), '"rb"'),
        (closed(), "closed file"),
        (PIXELS > 0, "array of bool"),
        (np.stack([PIXELS] * 5), "For a batch"),
        (np.zeros((0, 9)), "not one image"),
        (np.broadcast_to(0, (9000, 9000)), "more than"),
        (np.stack([PIXELS, PIXELS, PIXELS // 2]) / 255, "channels differ"),
        (unencodable(), "cannot encode"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_raises_an_error_that_names_the_cause(model, given, cause):
    for score in (model.score, lambda x: list(model.score_all(x))):
        with pytest.raises(MammoqcError, match=cause) as raised:
            score(given)
        assert "Secret" not in str(raised.value)


def test_an_iterable_gets_one_result_for_each_item_in_order(model, tmp_path):
    path = write(tmp_path / "a.dcm", PIXELS)

    def images():
        yield from (str(path), tmp_path / "missing.dcm", path, PIXELS)
        with path.open("rb") as file:
            yield file

    given, results = zip(*model.score_all(images()), strict=True)
    assert given[:3] == (path, tmp_path / "missing.dcm", path)
    assert given[3] is PIXELS
    assert [result.reason_code for result in results] == [None, "unreadable_file", None, None, None]
    assert results[0] == results[2] == results[4]


def test_an_endless_iterable_is_read_as_needed(model):
    assert next(model.score_all(iter(lambda: b"no image", None)))[1].status == "skipped"


def test_forked_processes_do_not_take_each_others_results(model, archive):
    paths = sorted(archive.iterdir())[:4]
    expected = [model.score(path) for path in paths]

    def check(index):
        assert all(model.score(paths[index]) == expected[index] for _ in range(3))

    workers = [multiprocessing.get_context("fork").Process(target=check, args=[i]) for i in (0, 1)]
    for worker in workers:
        worker.start()
    check(2)
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert model.score(paths[3]) == expected[3]


def test_the_reason_of_an_archive_says_what_to_do(tmp_path: Path):
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("a.dcm", b"x")
    (tmp_path / "a.dcm").write_bytes(gzip.compress(b"x"))
    for name, packing in [("images.zip", "a zip archive"), ("a.dcm", "compressed with gzip")]:
        assert f"{packing}. Unpack it, or use `mammoqc audit`" in read(tmp_path / name).reason


@pytest.fixture
def pictures(model, archive):
    """One that passes, between two blank ones."""
    pixels = (pydicom.dcmread(path).pixel_array for path in sorted(archive.iterdir()))
    passing = next(one for one in pixels if model.score(one).outcome == "pass")
    return [passing * 0, passing, passing * 0]


def test_the_manuals_pandas_filter(model, pictures, tmp_path):
    paths = [str(tmp_path / f"{i}.png") for i in range(4)]  # the last is missing
    for path, pixels in zip(paths, pictures, strict=False):
        cv2.imwrite(path, pixels)
    names = {"model": model, "table": pd.DataFrame({"path": paths}, index=[9, 8, 7, 6])}
    exec(example("reference/scoring.md", "table["), names)
    assert list(names["table"]["outcome"]) == ["flag", "pass", "flag", "unjudged"]
    assert list(names["clean"]["path"]) == [paths[1]]


def test_the_manuals_pytorch_filter(model, pictures):
    images = torch.from_numpy(np.stack(pictures))[:, None] / 255
    names = {"model": model, "dataset": torch.utils.data.TensorDataset(images, torch.arange(3))}
    exec(example("reference/scoring.md", "Subset"), names)
    assert [label for _, label in names["clean"]] == [1]
