"""False flags and recall on devices that were left out of a model's training.

    python -m benchmarks.unseen_devices ARCHIVE LABELS OUT --without DEVICE [--without DEVICE ...]

Each DEVICE is the end of a device's name. Every patient of those devices is left out of one
training. The model is written to OUT.
"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

import mammoqc
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.labels import read_labels
from mammoqc_training.settings import TrainSettings
from mammoqc_training.train import fit


def main(
    archive: Path,
    labels: Path,
    out: Path,
    without: Annotated[list[str], typer.Option()],
    epochs: int = 25,
    cache: Path | None = None,
) -> None:
    store = Cache(cache or out.with_suffix(".cache"))
    cohort = Cohort.join(read_archive([archive], store), read_labels(labels))
    entries = cohort.archive.entries
    tested = [entry for entry in entries if (entry.header.device or "").endswith(tuple(without))]
    absent = {cohort.person(entry) for entry in tested}
    fit(
        [e for e in entries if cohort.person(e) not in absent],
        store,
        TrainSettings(epochs=epochs),
        out,
    )

    counts: dict[str | None, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for path, result in mammoqc.load(out).score_all(*(e.path for e in cohort.labelled(tested))):
        counts[result.device][cohort.rows[path].label, bool(result.flagged)] += 1
    print("| Device | Inliers flagged | Outliers flagged |\n|---|---|---|")
    for device, n in counts.items():
        cells = (f"{n[k, True]} of {n[k, True] + n[k, False]}" for k in ("inlier", "outlier"))
        print(f"| {device} | {' | '.join(cells)} |")


if __name__ == "__main__":
    typer.run(main)
