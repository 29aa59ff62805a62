import json
import stat
import subprocess
import sys

import pytest

from mammoqc.errors import MammoqcError
from mammoqc.result import DetectorScore, Hint
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.report import write_report
from testkit.labelled import record, run

MARKUP = '"><script>alert(1)</script><img src=//x>{{7*7}}'


def report(path, records, **facts):
    folder = Folder.claim(path)
    folder.store(run(**facts), records)
    write_report(folder)
    return (path / "index.html").read_text(), json.loads((path / "metrics.json").read_text())


def test_other_peoples_text_stays_text_and_nothing_is_fetched(tmp_path):
    result = {
        **dict.fromkeys(["site", "device", "view"], MARKUP),
        "hints": [Hint(category="other", confidence=1, evidence=MARKUP)],
        "detectors": {MARKUP: DetectorScore(raw=1, score=1)},
    }
    records = [record(0, 3, "outlier", result=result, path=MARKUP, category=MARKUP), record(1, 1)]
    records[0].unseen_site_result = records[0].result
    page, _ = report(tmp_path / "out", records, untested_sites={MARKUP: ""}, settings={"a": MARKUP})
    assert page.count("&lt;script&gt;") > 8
    assert not any(tag in page for tag in ("<script", "<img", "<link", "http:", "https:"))


@pytest.mark.parametrize("label", ["inlier", "outlier"])
def test_one_class_alone_gives_nulls_and_says_so(tmp_path, label):
    page, metrics = report(tmp_path / "out", [record(i, i / 2, label) for i in range(6)])
    assert metrics["combined"]["auprc"] == {"value": None, "low": None, "high": None}
    assert metrics["combined"]["recall" if label == "outlier" else "false_flags"]["count"] == 2
    assert "need both outliers and inliers" in page


def test_the_report_is_private_and_can_be_made_again(tmp_path):
    out = tmp_path / "out"
    first = report(out, [record(0, 3, "outlier"), record(1, 1)])
    assert not any(
        path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in [out, *out.iterdir()]
    )

    (out / "index.html").unlink()
    command = [sys.executable, "-m", "mammoqc_cli", "report", out]
    assert "AUPRC        1.00" in subprocess.check_output(command, text=True)
    assert (out / "index.html").read_text() == first[0]


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(MammoqcError, match="is no report"):
        Folder.claim(tmp_path)
    with pytest.raises(MammoqcError, match="holds no evaluation"):
        write_report(Folder(tmp_path))
    assert (tmp_path / "index.html").read_text() == "mine"


def test_results_of_a_newer_format_are_refused(tmp_path):
    with pytest.raises(MammoqcError, match="newer mammoqc"):
        report(tmp_path / "out", [record(0, 1)], format_version=2)
