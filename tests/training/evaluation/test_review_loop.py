import csv
import shutil

import pytest

from mammoqc.errors import MammoqcError
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.candidates import export_candidates
from mammoqc_training.exclusion import exclude
from mammoqc_training.labels import read_labels
from testkit.labelled import write_labelled


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_find_review_remove_and_find_again(model, tmp_path):
    images = write_labelled(tmp_path / "archive", range(100, 104)).parent
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    export_candidates(model, [images], first, top=2)
    rows = rows_of(first)
    assert rows[0]["path"] == str(images / "102-2.dcm")
    assert {"combined", "erosion"} <= set(rows[0]["picked_by"].split())
    assert 2 <= len(rows) < 16
    assert first.stat().st_mode & 0o077 == 0
    with pytest.raises(MammoqcError, match="may hold a review"):
        export_candidates(model, [images], first, top=2)

    archive = read_archive([images], Cache(tmp_path / "cache"))
    assert len(exclude(archive, read_labels(first))) == 16 - len(rows)  # unreviewed, so all go

    first.write_bytes(first.read_bytes().replace(b",,,", b",outlier,implant,", 1))
    export_candidates(model, [images], second, top=2, earlier=read_labels(first))
    carried = [(row["path"], row["label"], row["picked_by"]) for row in rows_of(second)[-1:]]
    assert carried == [(rows[0]["path"], "outlier", "flag")]

    second.write_text("path,label\n102-2.dcm,outlier\n100-0.dcm,inlier\n100-1.dcm,\n")
    shutil.copy(images / "102-2.dcm", images / "copy.dcm")
    archive = read_archive([images], Cache(tmp_path / "cache"))
    kept = exclude(archive, read_labels(second))
    gone = {entry.path.name for entry in archive.entries if entry not in kept}
    assert gone == {"102-2.dcm", "copy.dcm"}

    second.write_text("path\nelsewhere.dcm\n")
    with pytest.raises(MammoqcError, match="no row of"):
        exclude(archive, read_labels(second))
