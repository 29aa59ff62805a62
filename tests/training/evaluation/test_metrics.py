"""Figures and checks, on made-up scores whose truth is known."""

import numpy as np
import pytest

from mammoqc.result import DetectorScore, Hint, Result
from mammoqc_training.evaluation.metrics import measure
from mammoqc_training.evaluation.records import Traits
from testkit.labelled import record, run


def world(seed=0, lift=lambda image: 0, outlier=lambda patient: patient % 25 == 0):
    """300 patients of four images. Inliers score as a calibrated model's would, plus `lift`."""
    random, records = np.random.default_rng(seed), []
    for number in range(1200):
        patient = number // 4
        facts = {"site": "AB"[patient % 2], "device": "WXYZ"[patient % 4], "view": "CM"[number % 2]}
        traits = Traits(brightness=random.random(), breast_cm2=patient, burned_in_text=patient < 90)
        image = {**facts, **traits.model_dump(), "cancer": patient % 7 < 2}
        label = "outlier" if outlier(patient) else "inlier"
        score = -np.log10(random.random()) + lift(image) + 1.5 * (label == "outlier")
        records.append(
            record(number, score, label, patient + 1, facts, traits=traits, cancer=image["cancer"])
        )
    return records


def said(records, check, **facts):
    found = measure(run(**facts), records)["findings"]
    return " ".join(finding["message"] for finding in found if finding["check"] == check)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_reported_on_clean_data(seed):
    assert measure(run(), world(seed))["findings"] == []


@pytest.mark.parametrize(
    ("affected", "check", "message"),
    [
        (lambda image: image["device"] == "X", "confounders", "False flags gather by device"),
        (lambda image: image["site"] == "B", "confounders", "follows the site"),
        (lambda image: image["view"] == "M", "confounders", "follows the view"),
        (lambda image: image["breast_cm2"] > 200, "confounders", "follows the breast size"),
        (lambda image: image["burned_in_text"], "confounders", "follows the burned-in text"),
        (lambda image: image["cancer"], "cancer", "Cancers are flagged more often"),
        (lambda image: True, "threshold", "should flag 2.0% of inliers"),
    ],
)
def test_a_planted_dependence_is_reported(affected, check, message):
    assert message in said(world(lift=lambda image: 1.0 * affected(image)), check)


def test_a_score_that_only_knows_the_device_is_unmasked():
    records = world(outlier=lambda patient: patient % 16 == 1)  # all of them on device X
    for number, one in enumerate(records):
        one.result.score = (one.result.device == "X") + number * 37 % 101 / 101
    assert "The device gives the label away" in said(records, "confounders")


def test_a_trivial_baseline_that_wins_is_reported():
    records = world()
    for one in records:
        one.traits.brightness = float(one.label == "outlier")
    assert "brightness_baseline ranks better" in said(records, "baseline")


def test_what_is_left_out_is_counted_and_each_figure_is_right():
    implant = {"hints": [Hint(category="implant", confidence=1, evidence="")]}
    detectors = {"rule": DetectorScore(raw=1, score=2), "absent": DetectorScore()}
    records = [
        record(0, 5, "outlier", 1, implant | {"study_instance_uid": "1"}, category="implant"),
        record(1, 1, "outlier", 1, {"study_instance_uid": "1"}, category="implant"),
        record(2, 3, "outlier", 2, implant | {"detectors": detectors}, category="paddle"),
        record(3, 4),
        *(record(number, 0.5) for number in range(4, 7)),
        record(7, 9, "uncertain"),
        record(8, 4, digest="3"),
        record(9, 0, "inlier", digest="twin"),
        record(10, 0, "outlier", digest="twin"),
        record(11, 0, "outlier").model_copy(
            update={"result": Result(status="failed", reason_code="cut")}
        ),
    ]
    m = measure(run(unmatched_lines=[14]), records)

    def counts(rate):
        return rate["count"], rate["of"]

    assert m["counts"] == {"outliers": 3, "inliers": 4, "patients": 6, "outlier_patients": 2}
    assert m["left_out"] == {"uncertain": 1, "unjudged": 1, "copies": 1, "contradictory_copies": 2}
    assert m["combined"]["auprc"]["value"] == pytest.approx((1 + 2 / 3 + 3 / 4) / 3, abs=1e-4)
    assert counts(m["combined"]["recall"]) == (2, 3)
    assert counts(m["combined"]["false_flags"]) == (1, 4)
    assert counts(m["combined"]["recall_at_5_percent"]) == (1, 3)
    assert list(m["detectors"]) == ["rule"]
    assert counts(m["detectors"]["rule"]["recall"]) == (1, 3)
    assert counts(m["subsets"]["per_study"]["combined"]["recall"]) == (2, 2)
    assert m["subsets"]["without_implants"]["combined"]["auprc"]["value"] == 0.5
    assert counts(m["groups"]["category"]["implant"]["combined"]["recall"]) == (1, 2)
    assert counts(m["hints"]["first_right"]) == (1, 3)
    assert counts(m["hints"]["first_right_when_flagged"]) == (1, 2)
    checks = [finding["check"] for finding in m["findings"]]
    assert checks == ["duplicates", "duplicates", "labels", "labels", "sample_size"]


def test_a_paired_difference_sees_what_two_intervals_cannot():
    ours, theirs = world(), world()
    for one in theirs:
        one.result.score -= 0.1 * (one.label == "outlier")
    against = measure(run(), ours, theirs[::-1])["against"]
    assert against["other"]["auprc"]["high"] > against["this"]["auprc"]["value"]
    assert against["difference"]["auprc"]["low"] > 0
