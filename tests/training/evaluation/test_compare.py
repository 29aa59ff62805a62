import csv
import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.bundle import Bundle
from mammoqc.errors import MammoqcError
from mammoqc.result import Hint, Result
from mammoqc_training.evaluation.compare import compare_models
from mammoqc_training.evaluation.comparison import Comparison, Pair
from mammoqc_training.evaluation.metrics import measure
from mammoqc_training.labels import Row
from testkit.images import phantom, write
from testkit.labelled import record, run, write_labelled

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mammoqc_cli.main import run; run()"
FOUND_BY_BOTH = (10, "outlier", 1, 1)
PASSED_UNSEEN = (300, None, 0, 0)


def summary(*groups, views=1):
    """Each group is so many images, their label, and whether each model flags them."""

    def result(flagged, category):
        hints = [Hint(category=category, confidence=1, evidence="")] * flagged
        return Result(status="scored", score=3 * flagged, flagged=bool(flagged), hints=hints)

    pairs = []
    for count, label, current, candidate in groups:
        category = "paddle" if label == "outlier" else None
        row = Row(0, "", "", label, category, None, bool(current)) if label else None
        both = result(current, "other"), result(candidate, "paddle")
        pairs += [Pair(str((len(pairs) + i) // views), row, *both) for i in range(count)]
    return Comparison(pairs).summary()


@pytest.mark.parametrize(
    ("groups", "advice"),
    [
        ([], "keep"),
        ([(12, "inlier", 1, 0)], "replace"),
        ([(8, "outlier", 0, 1)], "replace"),
        ([(5, "outlier", 0, 1)], "keep"),
        ([(8, "outlier", 1, 0)], "keep"),
        ([(12, "inlier", 0, 1)], "keep"),
        ([(12, "inlier", 1, 0), (1, "outlier", 1, 0)], "trade_off"),
        ([(12, "inlier", 0, 1), (8, "outlier", 0, 1)], "trade_off"),
        # On the reviewed images it looks far quieter, but nobody has seen its own flags.
        ([(12, "inlier", 1, 0), (12, None, 0, 1)], "review"),
        ([(12, "inlier", 1, 0), (12, "inlier", 0, 1)], "keep"),
        ([(30, "inlier", 1, 0), (2, None, 0, 1)], "replace"),
    ],
)
def test_the_advice(groups, advice):
    assert summary(FOUND_BY_BOTH, PASSED_UNSEEN, *groups)["advice"] == advice


def test_what_is_too_thin_to_replace_a_model_on():
    quieter = (12, "inlier", 1, 0)
    assert summary(FOUND_BY_BOTH, quieter, (10, "inlier", 0, 0))["advice"] == "add_images"
    assert summary(PASSED_UNSEEN, quieter)["advice"] == "trade_off"  # it may flag nothing at all
    assert summary(PASSED_UNSEEN, (8, "outlier", 0, 1), views=4)["advice"] == "keep"


def test_differences_are_paired():
    found = summary((40, "outlier", 1, 1), (40, "outlier", 0, 0), PASSED_UNSEEN)
    same = {"value": 0, "low": 0, "high": 0}
    assert found["outliers_found"] == {"of": 80, "current": 40, "candidate": 40, "difference": same}
    assert found["first_hint_right"]["difference"]["low"] > 25


@given(st.lists(st.tuples(st.sampled_from(["outlier", "inlier"]), *[st.booleans()] * 3)))
def test_the_bounds_hold_what_a_full_review_would_show(images):
    whole = summary(FOUND_BY_BOTH, *((1, label, a, b) for label, a, b, _ in images))
    part = summary(
        FOUND_BY_BOTH, *((1, label if seen else None, a, b) for label, a, b, seen in images)
    )
    worst, best = part["bounds"]["worst"], part["bounds"]["best"]
    for name, least, most in (("outliers_found", worst, best), ("false_flags", best, worst)):
        assert least[name]["value"] <= whole[name]["difference"]["value"] <= most[name]["value"]


def test_evaluate_says_when_the_labels_follow_the_flags():
    records = [record(i, 3 if i < 40 else 0, "outlier" if i < 15 else "inlier") for i in range(60)]
    for picked, expected in ((0, {"threshold"}), (40, {"selection"})):
        checks = {f["check"] for f in measure(run(picked_images=picked), records)["findings"]}
        assert checks & {"selection", "threshold"} == expected


@pytest.fixture
def eager(bundle, tmp_path):
    """The same model with a far lower threshold, and without its key."""
    copy, manifest = shutil.copytree(bundle, tmp_path / "eager"), Bundle.open(bundle).manifest
    calibration = manifest.calibration.model_copy(update={"flag_share": 0.6})
    return Bundle.seal(copy, manifest.model_copy(update={"calibration": calibration}))


def test_compare_review_and_compare_again(bundle, eager, tmp_path):
    labels = write_labelled(tmp_path / "archive", [7, *range(100, 106)])  # 7 was trained on
    archive, out = labels.parent, tmp_path / "out"
    labels.write_text("path,label\n7-0.dcm,inlier\n102-2.dcm,outlier\n")
    shutil.copy(archive / "102-2.dcm", archive / "0-copy.dcm")
    models = ["--model", bundle, "--candidate", eager.folder]
    command = [sys.executable, "-c", WITHOUT_TORCH, "compare", archive, *models, "--out", out]
    said = subprocess.check_output([*command, "--labels", labels], text=True)

    first = json.loads((out / "comparison.json").read_text())
    assert (first["seen_images"], first["counts"]["images"]) == (4, 24)
    assert first["counts"]["outliers"] == 1
    assert first["counts"]["to_review"] == first["flags"]["difference"]["value"] > 0
    assert "The candidate model may have seen these patients" in said
    assert first["reason"] in said

    review = out / first["review_file"]
    with review.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sum(not row["label"] for row in rows) == first["counts"]["to_review"]
    review.write_bytes(review.read_bytes().replace(b",,,flag", b",inlier,,search"))
    keys = None, bundle.with_suffix(".key")
    second = compare_models([archive], review, out, bundle, eager.folder, keys=keys)
    assert second["false_flags"]["difference"]["value"] == first["counts"]["to_review"]
    assert (second["advice"], second["review_file"]) == ("keep", None)
    assert not any("may have seen" in caveat for caveat in second["caveats"])


def test_a_model_is_never_judged_on_its_own_lessons(bundle, eager, tmp_path):
    image, labels = write(tmp_path / "a.dcm", phantom(1), PatientID="phantom-7"), tmp_path / "l.csv"
    labels.write_text("path,label\na.dcm,inlier\n")
    with pytest.raises(MammoqcError, match="--hold-out"):
        compare_models([image], labels, tmp_path / "out", bundle, eager.folder)

    Bundle.seal(eager.folder, eager.manifest.model_copy(update={"provenance": {"review": {}}}))
    with pytest.raises(MammoqcError, match=r"learned from verdicts.*--candidate-key"):
        compare_models([image], labels, tmp_path / "out", bundle, eager.folder)
