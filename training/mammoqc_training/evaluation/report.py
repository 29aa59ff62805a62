"""metrics.json and index.html, from the records that a folder holds."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mammoqc_training.evaluation.folder import Folder, picture_name
from mammoqc_training.evaluation.metrics import Metrics, measure
from mammoqc_training.evaluation.pages import render
from mammoqc_training.evaluation.records import Record
from mammoqc_training.evaluation.sample import select

GALLERY_SIZE = 18


def write_report(folder: Folder, against: Path | None = None) -> Metrics:
    """`against` is the folder of another evaluation, to compare with."""
    run, records = folder.load()
    metrics = measure(run, records, Folder(against).load()[1] if against else None)
    folder.write("metrics.json", json.dumps(metrics, indent=1, allow_nan=False) + "\n")

    ranked = sorted(select(records)[0], key=lambda record: -(record.result.score or 0))
    galleries = {
        "Top flags": [r for r in ranked if r.result.flagged],
        "False flags": [r for r in ranked if r.result.flagged and r.label == "inlier"],
        "Misses": [r for r in ranked[::-1] if not r.result.flagged and r.label == "outlier"],
    }
    shown = {title: _gallery(folder, members) for title, members in galleries.items()}
    folder.write("index.html", render("report.html", m=metrics, galleries=shown))
    return metrics


def _gallery(folder: Folder, records: Sequence[Record]) -> dict[str, Any]:
    def picture(record: Record) -> str | None:
        path = folder.path / picture_name(record)
        return base64.b64encode(path.read_bytes()).decode() if path.is_file() else None

    return {
        "total": len(records),
        "shown": [(r, Path(r.path).name, picture(r)) for r in records[:GALLERY_SIZE]],
    }
