"""How often hints are right on real images, by the confidence that they state.

    python -m benchmarks.hint_confidence REPORT [--source SOURCE] [--marks MARKS]

REPORT is a folder of `mammoqc evaluate`. SOURCE adds the starter model's hints on the test patients
of the open collections. MARKS gives further faults of the report's images, beside their labels.
A hint is right if its image is labelled or marked with its category, also as uncertain.
The labels name only gross misplacement, so the hints of the positioning checks are counted apart.
"""

from pathlib import Path

import numpy as np
import typer

import mammoqc
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.starter.real_faults import read_fault_marks
from testkit.open_collections import score_test_patients, true_categories

EDGES = [0, 0.2, 0.5, 0.7, 0.9, 1]


def main(report: Path, source: Path | None = None, marks: Path | None = None) -> None:
    by_name = {Path(file).name: m for file, m in (read_fault_marks(marks) if marks else {}).items()}
    judged = [
        (
            record.result,
            {record.category} | true_categories(by_name.get(Path(record.path).name, [])),
        )
        for record in Folder(report).load()[1]
    ]
    if source:
        scored = score_test_patients(mammoqc.load(), source)
        judged += [(result, true_categories(file.marks)) for file, result in scored]

    hints = [
        (hint.confidence, hint.category in true, hint.category == "improper_placement")
        for result, true in judged
        for hint in result.hints
    ]
    stated, right, placement = (np.array(column) for column in zip(*hints, strict=True))
    bins = np.digitize(stated, EDGES[1:-1])
    print("| Confidence | Right, without placement | Right, of placement |\n|---|---|---|")
    for i in np.unique(bins):
        groups = ((bins == i) & kind for kind in (~placement, placement))
        cells = " | ".join(f"{right[group].sum()} of {group.sum()}" for group in groups)
        print(f"| {EDGES[i]} to {EDGES[i + 1]} | {cells} |")


if __name__ == "__main__":
    typer.run(main)
