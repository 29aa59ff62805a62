import json

import numpy as np
import pytest

from mammoqc.errors import MammoqcError
from mammoqc_training.evaluation.marks_report import evaluate_marks
from mammoqc_training.landmarks.agreement import kappa
from mammoqc_training.landmarks.examples import MARK_FILES
from mammoqc_training.landmarks.marks import read_marks
from testkit.images import phantom, with_nipple, write

HEADER = "path,nipple_x,nipple_y,x1,y1,x2,y2,fold_x,fold_y,no_skin_fold\n"


def marks_of(tmp_path, text):
    (tmp_path / "marks.csv").write_text(text, encoding="utf-8")
    return read_marks(tmp_path / "marks.csv")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.dcm,10.5,20,,,,,none,,0",
        "\ufeffMy marks\r\nImage;Nipple X;Nipple Y;Fold X;No skin fold\r\n"
        "a.dcm;10,5;20;None;no\r\n;;\r\n",
    ],
)
def test_empty_is_unmarked_and_none_is_absent_however_the_file_is_saved(tmp_path, text):
    (marks,) = marks_of(tmp_path, text)
    assert {name: p.tolist() for name, p in marks.points.items()} == {
        "nipple": [[10.5, 20]],
        "inframammary_fold": [],
    }
    assert (marks.row.path, marks.judgements) == ("a.dcm", {"no_skin_fold": False})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.dcm,10", "line 2: nipple_y must be a number"),
        ("a.dcm,10,inf", "nipple_y must be a number"),
        ('a.dcm,"1,234",5', "two ways"),
        ("a.dcm,,,5,5", "two points"),
        ("a.dcm,1,2,,,,,,,maybe", "no_skin_fold must be 1, 0 or empty"),
        ("a.dcm", "holds no marks"),
    ],
)
def test_a_mistake_is_named(tmp_path, row, message):
    with pytest.raises(MammoqcError, match=message):
        marks_of(tmp_path, HEADER + row)


def test_the_packaged_marks_are_read_whole():
    for file in MARK_FILES.glob("*.csv"):
        marks = read_marks(file)
        assert len(marks) == len(file.read_text().splitlines()) - 1
        assert {one.view for one in marks} == {"CC", "MLO"}


def test_kappa():
    table = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert kappa(table) == pytest.approx(0.4)
    assert kappa([(True, True)] * 3) is None


def test_marks_at_a_known_distance_give_that_error(model, tmp_path):
    rows = []
    for seed in range(3):
        pixels = with_nipple(phantom(seed, shape=(1280, 1024)))[:, :: -1 if seed else 1]
        path = write(tmp_path / f"in/<b>{seed}.dcm", pixels, ImagerPixelSpacing=[0.2, 0.2])
        found = model.score(path).landmarks
        lower, upper = np.array(found.pectoral_line)
        cos, sin = np.cos(np.radians(4)), np.sin(np.radians(4))
        turned = lower + np.array([[cos, -sin], [sin, cos]]) @ (upper - lower)
        cells = [path.name, *np.add(found.nipple, (9, 12)), *lower, *turned, "", "", ""]
        rows.append(",".join(map(str, cells)))
    (tmp_path / "marks.csv").write_text(HEADER + "\n".join(rows))

    figures = evaluate_marks([tmp_path / "in"], tmp_path / "marks.csv", tmp_path / "out", model)
    assert figures["landmarks"]["nipple"]["mean_error"] == pytest.approx(3, abs=0.05)
    assert figures["landmarks"]["pectoral_line"]["mean_error"] == pytest.approx(4, abs=0.05)
    assert figures["checks"]["pectoral_to_pnl"]["marked"] == 3
    assert "no_skin_fold" not in figures["checks"]
    assert json.loads((tmp_path / "out/positioning.json").read_text()) == figures
    assert "&lt;b&gt;1.dcm" in (tmp_path / "out/positioning.html").read_text()

    (tmp_path / "marks.csv").write_text(HEADER + "\n".join([*rows, rows[0]]))
    with pytest.raises(MammoqcError, match="line 2 is marked again"):
        evaluate_marks([tmp_path / "in"], tmp_path / "marks.csv", tmp_path / "out", model)


def test_the_marked_view_counts_and_impossible_marks_are_refused(model, tmp_path):
    write(tmp_path / "in/a.dcm", with_nipple(phantom(0)), ViewPosition="CC")

    def evaluate(row):
        (tmp_path / "marks.csv").write_text(f"path,view,x1,y1,x2,y2\na.dcm,{row}")
        return evaluate_marks([tmp_path / "in"], tmp_path / "marks.csv", tmp_path / "out", model)

    figures = evaluate("L MLO,110,0,0,330")
    assert (figures["landmarks"]["pectoral_line"]["found"], figures["view_agreement"]) == (1, 1)
    for row, message in [
        ("MLO,10,0,200,0", "along the chest wall"),
        ("MLO,9900,0,0,330", "off the image"),
        ("oblique,110,0,0,330", "view must be"),
    ]:
        with pytest.raises(MammoqcError, match=message):
            evaluate(row)
