"""An implant that the header declares is flagged, and marked as expected."""

import csv
from pathlib import Path

import cv2
import pytest

from mammoqc.detectors.base import Measurement
from mammoqc.explaining import mark_expected, may_show_implant
from mammoqc.mammogram import Header
from mammoqc.result import Hint, Result
from mammoqc_cli.output import print_results
from testkit.images import phantom, write

HINTS = [Hint(category=name, confidence=1, evidence="") for name in ("implant", "pacemaker")]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({}, False),
        ({"BreastImplantPresent": "NO"}, False),
        ({"BreastImplantPresent": "YES"}, True),
        ({"ViewPosition": "CCID"}, True),
        ({"ViewPosition": "CCID", "BreastImplantPresent": "NO"}, False),
    ],
)
def test_a_declared_implant_is_flagged_and_expected(model, tmp_path, header, expected):
    pixels = phantom(2, "CC")
    cv2.ellipse(pixels, (0, 320), (80, 130), 0, 0, 360, 255, cv2.FILLED)
    result = model.score(write(tmp_path / "a.dcm", pixels, **{"ViewPosition": "CC", **header}))
    assert result.outcome == "flag"
    assert (result.hints[0].category, result.hints[0].expected) == ("implant", expected)


def test_no_other_hint_is_expected():
    marked = mark_expected(Header(implant_declared=True), HINTS)
    assert [hint.expected for hint in marked] == [True, False]


def test_a_hint_that_was_stored_without_the_field_is_not_expected():
    stored = '{"category": "implant", "confidence": 0.99, "evidence": "", "kind": "device"}'
    assert Hint.model_validate_json(stored).model_dump()["expected"] is False


def test_the_table_and_csv_say_so(capsys):
    results = [
        (Path("a"), Result(status="scored", score=3, flagged=True, hints=hints))
        for hints in (mark_expected(Header(implant_declared=True), HINTS), HINTS)
    ]
    print_results(results, "table")
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.split()[2] for row in rows] == ["implant(expected)", "implant"]
    print_results(results, "csv")
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [row["expected_hints"] for row in rows] == ["implant", ""]


def test_an_unsure_implant_counts_for_the_checks_only_if_the_image_is_flagged_for_it():
    sliver = [Hint(category="implant", confidence=0.3, evidence="")]
    measured = {"artefacts": Measurement(0, sliver)}
    assert may_show_implant(measured, sliver)
    assert not may_show_implant(measured, [])
