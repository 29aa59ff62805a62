"""One small archive with every finding planted in it, and the folder that its audit writes."""

import csv
import os
import stat
from pathlib import Path

import cv2
import duckdb
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from mammoqc.reading import read, read_header
from mammoqc.text import spreadsheet_text
from mammoqc_training.audit import report
from mammoqc_training.audit.devices import compare_devices
from mammoqc_training.audit.rows import LEVEL_COLUMNS
from mammoqc_training.labels import read_labels
from testkit import browser
from testkit.copies import write_copy
from testkit.images import phantom, with_nipple, write
from testkit.manual import example

ODD_NAME = '<img src=x onerror=alert(1)>;=1,"é".dcm'
ODD_SITE = "=1+1;@x"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")

    def put(name, seed, patient, view="LMLO", shown=None, **attributes):
        pixels = with_nipple(phantom(seed, shown or view[1:]))
        header = {"PatientID": f"Secret-{patient}", "StudyInstanceUID": f"1.2.{patient}"}
        header |= {"ImageLaterality": view[0], "ViewPosition": view[1:], **attributes}
        write(folder / name, pixels, **header)
        return pixels

    for seed, view in enumerate(["RCC", "LCC", "RMLO", "LMLO"]):
        pixels = put(f"train/whole-{view}", seed, 1, view)
    write_copy(folder / "train", "a", pixels, "mirrored_small_jpeg_75")
    put("train/twice", 10, 2)
    put("test/twice", 10, 3)
    put("train/both", 11, 4, "RCC")
    put("test/both", 12, 4, "RMLO")
    put("train/mislabelled", 13, 5, "LCC", shown="MLO")
    put(os.fsdecode(b"train/line\nbreak\xff"), 14, 6)
    blank = np.zeros((320, 256), np.uint8)
    write(folder / "test" / ODD_NAME, blank, PatientID="7", InstitutionName=ODD_SITE)
    cv2.imwrite(folder / "test/blank.png", blank)
    (folder / "test/empty").touch()
    return folder


@pytest.fixture(scope="module")
def out(command, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "run[1]='a'"
    command("audit", source, "--out", folder, "--split-pattern", "/(train|test)/")
    return folder


@pytest.fixture(scope="module")
def table(source, out):
    with (out / "results.parquet").open("rb") as file:
        table = pd.read_parquet(file)
    return table.set_axis(table["path"].str.removeprefix(f"{source}/").values)


def where(column):
    return set(column.index[column.fillna(False).astype(bool)])


def test_copies_and_leaks(table):
    near, twice = "train/mirrored_small_jpeg_75/a.jpg", {"train/twice", "test/twice"}
    groups = table.groupby("duplicate_group").groups.values()
    assert sorted(map(set, groups), key=min) == [twice, {near, "train/whole-LMLO"}]
    assert where(table["copy_kind"] == "exact") == twice
    assert where(table["copy_across_patients"]) == where(table["copy_across_splits"]) == twice
    assert where(table["patient_across_splits"]) == {"train/both", "test/both"}
    assert table.groupby("duplicate_group")["extra_copy"].sum().eq(1).all()


def test_wrong_views_and_incomplete_studies(table):
    assert where(table["view_label"].eq(False)) == {"train/mislabelled"}
    lacks = table["study_lacks"].fillna("")
    assert lacks["train/whole-RCC"] == ""
    assert lacks["test/both"] == "LCC LMLO"
    assert lacks["train/mislabelled"] == "RCC LCC RMLO"


def test_the_policy_decides_what_is_kept(command, table, source, out, tmp_path):
    doubtful = {"train/twice", "test/twice", "train/mislabelled"} | where(table["extra_copy"])
    assert where(table["keep"]) == where(table["outcome"] == "pass") - doubtful != set()

    command("audit-merge", out, "--out", tmp_path, "--keep", "path LIKE '%break%' OR width = 256")
    kept = (tmp_path / "keep.txt").read_bytes().replace(bytes(source), b"").splitlines()
    assert kept == [f"/test/{ODD_NAME}".encode(), b"/test/blank.png", b"/train/line\\nbreak\xff"]


def test_the_embeddings_join_to_the_table(table, model, source, out):
    embeddings = np.load(out / "embeddings.npy")
    assert list(table["file_index"]) == list(range(len(embeddings)))
    (assessment,) = model.assess([read(source / "test/both")])
    assert np.array_equal(embeddings[table["file_index"]["test/both"]], assessment.features)
    assert list(np.isnan(embeddings).any(axis=1)) == list(table["status"] != "scored")


def test_the_manuals_example_reads_the_folder(table, out, tmp_path, monkeypatch):
    (tmp_path / "audit").symlink_to(out)
    monkeypatch.chdir(tmp_path)
    exec(example("reference/audit.md", "read_parquet"), names := {})
    assert len(names["embeddings"]) == len(names["kept"]) == table["keep"].sum()


def test_the_csv_file_is_the_table_and_its_text_stays_text(table, out):
    with (out / "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == list(table.columns)
    for column in ("path", "site", "outcome"):
        assert [row[column] for row in rows] == [*map(spreadsheet_text, table[column].fillna(""))]
    assert ODD_SITE in set(table["site"])


def test_only_the_owner_can_read_it_and_it_holds_no_patient_id(out):
    paths = [out, *out.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}
    assert not [path for path in paths if path.is_file() and b"Secret" in path.read_bytes()]


def test_each_gallery_is_cut_short(command, out, tmp_path, monkeypatch):
    for limit in ("MOST_PICTURES", "MOST_GROUPS", "MOST_OF_GROUP"):
        monkeypatch.setattr(report, limit, 1)
    command("audit-merge", out, "--out", tmp_path)
    sections = (tmp_path / "index.html").read_text().split("<h3>")[1:]
    assert {section.count("<figure") for section in sections} == {1}
    assert sum(section.startswith("Group") for section in sections) == 1


def test_marks_in_the_report_survive_a_reload_and_export_as_labels(source, out):
    url = (out / "index.html").as_uri()
    with browser.chromium() as chromium, browser.watched_page(chromium, "file:") as page:
        page.goto(url)
        expect(page.get_by_role("row", name="Copies under two patients")).to_contain_text("1")
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        assert browser.accessibility_faults(page) == {}
        page.get_by_label(f"Label of {ODD_NAME}").first.select_option("outlier,incorrect_exposure")
        page.get_by_label("Label of a.jpg").first.select_option("inlier")
        page.reload()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export labels (2)").click()
        labels = read_labels(Path(download.value.path()))
        page.set_viewport_size({"width": 375, "height": 700})
        assert not browser.overflows(page)
        assert page.get_by_text("Files that show one picture").bounding_box()["width"] > 250

    files = [(path, read_header(path)) for path in source.rglob("*.*")]
    matches = labels.match((path, getattr(facts, "header", facts)) for path, facts in files)
    assert {path.name: (row.label, row.category) for path, row in matches.rows.items()} == {
        ODD_NAME: ("outlier", "incorrect_exposure"),
        "a.jpg": ("inlier", None),
    }


def test_what_could_not_be_checked_does_not_read_as_clean(command, tmp_path, capsys):
    for seed in range(2):
        write(tmp_path / f"in/{seed}.dcm", phantom(seed), ManufacturerModelName=f"Model {seed}")
    command("audit", tmp_path / "in", "--out", tmp_path / "out")
    [line] = [line for line in capsys.readouterr().err.splitlines() if "Not checked" in line]
    assert "splits" in line
    assert "devices" in line
    page = (tmp_path / "out/index.html").read_text()
    assert "Not checked" in page.partition("Devices unlike the rest")[2].partition("</tr>")[0]
    assert page.count("Not compared") == 2


def test_devices_unlike_the_rest():
    rng = np.random.default_rng(0)
    sizes = {"large": 600, "usual": 100, "bright": 40, "flagged": 40, "one woman": 40, "few": 8}
    scored = pd.DataFrame({"device": np.repeat(list(sizes), list(sizes.values()))})
    scored = scored.assign(file_index=scored.index, path="", status="scored")
    scored["patient_key"] = (scored.index // 4).astype(str)
    scored[LEVEL_COLUMNS] = rng.normal(100, 5, (len(scored), len(LEVEL_COLUMNS)))
    scored.loc[scored["device"].isin(["bright", "few"]), "level_brightness"] += 40
    scored["flagged"] = (scored["device"] == "flagged") | (scored.index % 50 == 0)
    hers = scored.index[scored["device"] == "one woman"][:16]
    scored.loc[hers, ["flagged", "patient_key"]] = True, "implants"
    with duckdb.connect() as db:
        db.register("scored", scored)
        devices = compare_devices(db)
    assert [device.name for device in devices if not device.compared] == ["few"]
    found = {device.name: device.differences for device in devices}
    assert {name for name in sizes if found[name]} == {"bright", "flagged"}
    assert found["bright"][0].startswith("brightness")
    assert found["flagged"][0].startswith("100% flagged")
