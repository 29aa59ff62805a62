"""Results on stdout, each as soon as it is known."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from mammoqc.calibration.scoring import UNFAMILIAR_LOOKS, UNSEEN_DEVICE
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc.result import Landmarks, Result
from mammoqc.text import printable, spreadsheet_text

CSV_FIELDS = (
    *("sop_instance_uid", "study_instance_uid", "site", "device", "laterality", "view"),
    *("status", "reason_code", "reason", "score", "threshold", "flagged", "model"),
)
CSV_MEASUREMENTS = (
    "pnl_mm",
    "pectoral_angle_deg",
    "pectoral_reach_mm",
    "nipple_angle_deg",
    "motion_mm",
    "contact_area_cm2",
    "pressure_kpa",
)
CSV_LANDMARKS = [
    f"{point}_{axis}"
    for point in ("nipple", "pectoral_lower", "pectoral_upper", "fold")
    for axis in "xy"
]


def print_results(results: Iterable[tuple[Path, Result]], form: str) -> None:
    write: Callable[[str, Result, bool], None] = {"table": _table, "jsonl": _jsonl, "csv": _csv}[
        form
    ]
    outcomes: Counter[str] = Counter()
    unfamiliar: Counter[tuple[str | None, str]] = Counter()
    for path, result in results:
        write(str(path), result, not outcomes)
        sys.stdout.flush()
        outcomes[result.outcome] += 1
        for warning in {UNSEEN_DEVICE, UNFAMILIAR_LOOKS}.intersection(result.warnings):
            unfamiliar[result.device, warning] += 1
    if not outcomes:
        raise MammoqcError("found no files to score")
    for (device, warning), count in unfamiliar.items():
        say(f"{printable(device or 'No device')}, {count} of the images: {warning}")
    say(f"{outcomes['pass']} passed, {outcomes['flag']} flagged, {outcomes['unjudged']} unjudged.")


def _table(path: str, result: Result, first: bool) -> None:
    if first:
        print(f"{'OUTCOME':8}  {'SCORE':>6}  {'HINT':20}  {'GRADE':10}  FILE")
    score = "-" if result.score is None else f"{result.score:.2f}"
    hint: str = result.hints[0].category if result.hints else "-"
    if result.hints and result.hints[0].expected:
        hint += "(expected)"  # without a space, so that each column stays one word
    why = f"  ({result.status}: {result.reason})" if result.reason else ""
    if unmet := [name for name, check in result.checks.items() if check.met is False]:
        why = f"  (unmet: {', '.join(unmet)})"
    grade = result.grade or "-"
    print(f"{result.outcome:8}  {score:>6}  {hint:20}  {grade:10}  {printable(path + why)}")


def _jsonl(path: str, result: Result, first: bool) -> None:
    print(json.dumps({"path": path, **result.model_dump(mode="json")}))


def _csv(path: str, result: Result, first: bool) -> None:
    landmarks = result.landmarks or Landmarks()
    points = (landmarks.nipple, *(landmarks.pectoral_line or (None, None)))
    places = [value for p in (*points, landmarks.inframammary_fold) for value in p or (None, None)]
    met = {name: check.met for name, check in result.checks.items()}
    row = {
        "path": printable(path),
        "outcome": result.outcome,
        **{name: getattr(result, name) for name in CSV_FIELDS},
        "hints": " ".join(hint.category for hint in result.hints),
        "warnings": "; ".join(result.warnings),
        "grade": result.grade,
        **{name: met.get(name) for name in IMAGE_CHECKS},
        **{name: result.measurements.get(name) for name in CSV_MEASUREMENTS},
        **dict(zip(CSV_LANDMARKS, places, strict=True)),
        "expected_hints": " ".join(hint.category for hint in result.hints if hint.expected),
    }
    writer = csv.writer(sys.stdout)
    if first:
        writer.writerow(row)
    writer.writerow(spreadsheet_text(v) if isinstance(v, str) else v for v in row.values())
