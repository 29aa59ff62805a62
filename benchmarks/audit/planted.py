"""The share of planted copies that an audit finds, and the groups that it should not have made.

    python -m benchmarks.audit.planted ARCHIVE LABELS FOLDER [--model MODEL] [--each 50]

ARCHIVE is a folder of 8-bit DICOM files, each with a name of its own. FOLDER gets
the copies under `planted`, each named as its original, and the audit under `audit`.
"""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from mammoqc_training.audit.copies import SKETCH_BYTES, distance, unpack
from mammoqc_training.audit.folder import finished_journals
from testkit.copies import KINDS, write_copy

from .running import run
from .tallies import displayed, print_flags, print_found


def main(archive: Path, labels: Path, out: Path, model: Path | None = None, each: int = 50):
    if not (out / "planted").exists():
        plant(archive, out / "planted", each)
    run("audit", archive, out / "planted", "--out", out / "audit", model=model)
    table = pd.read_parquet(out / "audit/results.parquet")
    print_found(table.groupby("duplicate_group")["path"].agg(list), archive, out / "planted")
    print(f"Nearest pair in different groups: {nearest_apart(table, out / 'audit'):.3f}")
    originals = table[table["path"].str.startswith(str(archive.absolute()))].set_index("path")
    print_flags(originals[["outcome"]].ne("pass").set_axis(["not passed"], axis=1), labels)


def plant(archive, folder, each):
    originals = random.Random(0).sample(sorted(archive.iterdir()), each * len(KINDS))
    for original, kind in zip(originals, list(KINDS) * each, strict=True):
        write_copy(folder, original.stem, displayed(original), kind)


def nearest_apart(table, folder):
    """By comparing all pairs, which the audit does not."""
    groups = table["duplicate_group"].fillna(table["file_index"])
    with finished_journals([folder]) as (journal,):
        found = [(g, s.sketch) for g, s in zip(groups, journal.stored(), strict=True) if s.sketch]
    owners = np.array([group for group, _ in found])
    sketches = unpack(b"".join(sketch[:SKETCH_BYTES] for _, sketch in found))
    return min(
        distance(sketches[i], sketches[:i])[owners[:i] != owners[i]].min(initial=1)
        for i in range(1, len(owners))
    )


if __name__ == "__main__":
    typer.run(main)
