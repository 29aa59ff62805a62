"""One page about the view `results`. Each list and gallery is cut short, so it stays small."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, get_args

import duckdb
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.result import Category
from mammoqc.text import printable, spreadsheet_text
from mammoqc_training.audit.devices import Device

MOST_LINES, MOST_PICTURES = 40, 12
MOST_GROUPS, MOST_OF_GROUP, MOST_DEVICES_SHOWN = 24, 4, 6
Row = dict[str, Any]

_TOTALS = """
SELECT count(*) AS files, count(DISTINCT patient_key) AS patients, count(*) FILTER (keep) AS kept,
    count(*) FILTER (outcome = 'pass') AS passed, count(*) FILTER (flagged) AS flagged,
    count(*) FILTER (outcome = 'unjudged') AS unjudged, max(model) AS model,
    histogram(reason_code) AS reasons,
    count(patient_key) AS with_patient, count(split) AS with_split,
    count(DISTINCT duplicate_group) AS groups, count(*) FILTER (extra_copy) AS extra_copies,
    count(DISTINCT duplicate_group) FILTER (copy_across_patients) AS across_patients,
    count(DISTINCT duplicate_group) FILTER (copy_across_splits) AS across_splits,
    count(DISTINCT duplicate_group) FILTER (copy_across_views) AS across_views,
    count(DISTINCT patient_key) FILTER (patient_across_splits) AS patients_across_splits,
    count(*) FILTER (view_label IS FALSE) AS wrong_views, count(view_label) AS checked_views,
    count(DISTINCT study_instance_uid) AS studies,
    count(DISTINCT study_instance_uid) FILTER (study_lacks IS NOT NULL) AS incomplete_studies,
    count(DISTINCT device) AS devices,
    count(DISTINCT device) FILTER (device_unlike_rest) AS unlike_devices
FROM results
"""
_COUNTED = {  # title: the column, and what is counted
    "Outcome": ("outcome", "*"),
    "Reason for no score": ("reason_code", "*"),
    "First hint": ("category", "*"),
    "Grade": ("grade", "*"),
    "Views that a study lacks": ("study_lacks", "DISTINCT study_instance_uid"),
    "Split": ("split", "*"),
}
_SHOWN = """file_index, path, sop_instance_uid, pixel_digest, score, flagged, category, laterality,
    view, device, patient_key, split, keep, height, width, duplicate_group, copy_kind,
    copy_across_patients, copy_across_splits, copy_across_views"""
_COPIES = f"""
SELECT {_SHOWN}, members FROM results JOIN (
    SELECT duplicate_group, count(*) AS members,
        max(copy_across_patients::INT + copy_across_splits::INT + copy_across_views::INT) AS harm
    FROM results WHERE duplicate_group IS NOT NULL GROUP BY 1 ORDER BY harm DESC, 2 DESC, 1
    LIMIT $1
) USING (duplicate_group)
-- One file of each patient and split comes first, so that the conflict is among those shown.
QUALIFY row_number() OVER (PARTITION BY duplicate_group ORDER BY file_index NOT IN (
    SELECT min(file_index) FROM results WHERE duplicate_group IS NOT NULL
    GROUP BY duplicate_group, patient_key, split
), file_index) <= $2
ORDER BY harm DESC, members DESC, duplicate_group, extra_copy, file_index
"""


def totals(db: duckdb.DuckDBPyConnection) -> Row:
    return _rows(db, _TOTALS)[0]


def summary(totals: Row, devices: Sequence[Device]) -> str:
    reasons = ", ".join(f"{count:,} {code}" for code, count in (totals["reasons"] or {}).items())
    checked = {  # or else a count of 0 would read as a clean archive
        "patients (no file names one)": totals["with_patient"],
        "splits (give --split-column or --split-pattern)": totals["with_split"],
        "devices (too few to compare)": any(device.compared for device in devices),
    }
    unchecked = ", ".join(name for name, done in checked.items() if not done)
    return (
        "{files:,} files: {passed:,} passed, {flagged:,} flagged, {unjudged:,} unjudged{why}.\n"
        "Groups of copies: {groups:,}, of which {across_patients:,} under two patients and "
        "{across_splits:,} across splits. Patients in two splits: {patients_across_splits:,}.\n"
        "Wrong view labels: {wrong_views:,}. Incomplete studies: {incomplete_studies:,}. "
        "Devices unlike the rest: {unlike_devices:,}.\n"
        "{caveat}Files to keep: {kept:,}."
    ).format(
        **totals,
        why=reasons and f" ({reasons})",
        caveat=unchecked and f"Not checked: {unchecked}.\n",
    )


def render(
    db: duckdb.DuckDBPyConnection,
    totals: Row,
    devices: Sequence[Device],
    policy: str,
    picture: Callable[[int], bytes | None],
) -> str:
    script = (files(__package__) / "templates/marks.js").read_text(encoding="utf-8")
    packages = ("mammoqc_training.audit", "mammoqc_training.evaluation")  # the second for its style
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in packages]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "printable": printable,
        "cell": lambda text: spreadsheet_text(text or ""),
        "digest": lambda text: hashlib.sha256(text.encode()).hexdigest()[:16],
        "jpeg": lambda file_index: base64.b64encode(picture(file_index) or b"").decode(),
    }
    return environment.get_template("audit.html").render(
        totals=totals,
        policy=policy,
        counts=_counts(db),
        devices=devices[:MOST_LINES],
        galleries=_galleries(db, devices),
        copies=_rows(db, _COPIES, MOST_GROUPS, MOST_OF_GROUP),
        categories=get_args(Category),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _counts(db: duckdb.DuckDBPyConnection) -> dict[str, list[tuple[str, int]]]:
    counts = {
        title: db.sql(
            f"""SELECT {column}, count({counted}) FROM results WHERE {column} IS NOT NULL
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_LINES}"""
        ).fetchall()
        for title, (column, counted) in _COUNTED.items()
    }
    sums = ", ".join(f'count(*) FILTER (NOT "{name}") AS "{name}"' for name in IMAGE_CHECKS)
    (unmet,) = _rows(db, f"SELECT {sums} FROM results")
    counts["Unmet check"] = sorted((p for p in unmet.items() if p[1]), key=lambda pair: -pair[1])
    return {title: lines for title, lines in counts.items() if lines}


def _galleries(db: duckdb.DuckDBPyConnection, devices: Sequence[Device]) -> list[Row]:
    unlike = [device.name for device in devices if device.differences][:MOST_DEVICES_SHOWN]
    kinds = [
        *(
            (name.replace("_", " ").capitalize(), "category = ?", name)
            for name in get_args(Category)
        ),
        ("Flagged without a hint", "category IS NULL AND outcome = ?", "flag"),
        ("Passed, but nearest to a flag", "outcome = ?", "pass"),
        ("Wrong view label", "view_label = ?", False),
        *(
            (f"Unlike the rest: {name}", "status = 'scored' AND device = ?", name)
            for name in unlike
        ),
    ]
    galleries = []
    for title, condition, value in kinds:
        source = f"FROM results WHERE {condition}"
        if total := _rows(db, f"SELECT count(*) AS n {source}", value)[0]["n"]:
            first = f"ORDER BY extra_copy, score DESC, file_index LIMIT {MOST_PICTURES}"
            shown = _rows(db, f"SELECT {_SHOWN} {source} {first}", value)
            galleries.append({"title": title, "total": total, "shown": shown})
    return galleries


def _rows(db: duckdb.DuckDBPyConnection, query: str, *values: object) -> list[Row]:
    answer = db.execute(query, values)
    names = [column[0] for column in answer.description]
    return [dict(zip(names, row, strict=True)) for row in answer.fetchall()]
