"""From two models and a partly reviewed archive to a recommendation."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

import mammoqc
from mammoqc.bundle import read_manifest
from mammoqc.errors import MammoqcError
from mammoqc.model import Model
from mammoqc.progress import tracked
from mammoqc.starter import PACKAGED
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry, batches
from mammoqc_training.candidates import write_label_file
from mammoqc_training.evaluation.cohort import Cohort, pattern_of
from mammoqc_training.evaluation.comparison import Comparison, Pair
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.wording import counted
from mammoqc_training.fingerprints import Fingerprints, Uncheckable, read_fingerprints
from mammoqc_training.labels import Row, read_labels

FILE = "comparison.json"
FORMAT_VERSION = 1


def compare_models(
    archives: Sequence[Path],
    label_file: Path,
    out: Path,
    current: Path | None,
    candidate: Path,
    *,
    keys: tuple[Path | None, Path | None] = (None, None),
    patient_pattern: re.Pattern[str] | None = None,
    cache_dir: Path | None = None,
) -> dict[str, Any]:
    labels = read_labels(label_file)
    models = {"current": mammoqc.load(current), "candidate": mammoqc.load(candidate)}
    if models["current"].id == models["candidate"].id:
        raise MammoqcError("the current model and the candidate are the same model")
    seen, caveats = _what_they_saw(models, keys)
    pattern = patient_pattern or pattern_of(models["candidate"]) or pattern_of(models["current"])

    folder = Folder.claim(out)
    with folder.cache(cache_dir) as cache:
        cohort = Cohort.join(read_archive(archives, cache, pattern), labels)
        unseen = _unseen(cohort, seen)
        pairs = dict(_pairs(unseen, cohort, cache, *models.values()))
    if not any(pair.row and pair.row.label != "uncertain" for pair in pairs.values()):
        raise MammoqcError(
            "no reviewed image is of a patient that is new to both models. Compare on later "
            "images, or train the candidate with --hold-out 0.3."
        )

    if known := len(cohort.archive.entries) - len(unseen):
        caveats.append(
            f"Left out {counted(known, 'image')} of patients that a model was made from."
        )
    if cohort.unmatched:
        caveats.append(f"No image was found for {counted(len(cohort.unmatched), 'row')} of labels.")
    summary = {
        "format_version": FORMAT_VERSION,
        "models": {role: model.id for role, model in models.items()},
        **Comparison(list(pairs.values())).summary(),
        "seen_images": known,
        "caveats": caveats,
        "review_file": _ask_for_review(pairs, cohort, out),
    }
    folder.write(FILE, json.dumps(summary, indent=1, allow_nan=False) + "\n")
    return summary


def _what_they_saw(
    models: dict[str, Model], keys: Sequence[Path | None]
) -> tuple[list[Fingerprints], list[str]]:
    seen, caveats = [], []
    for (role, model), key in zip(models.items(), keys, strict=True):
        try:
            seen.append(read_fingerprints(model.bundle.folder, key))
        except Uncheckable as error:
            why = str(error).replace("--key", "--candidate-key" if role == "candidate" else "--key")
            if "review" in model.bundle.manifest.provenance:  # it would be tested on its answers
                raise MammoqcError(f"the {role} model learned from verdicts, and {why}") from None
            if model.id != read_manifest(PACKAGED).id:
                caveats.append(f"The {role} model may have seen these patients: {why}.")
    return seen, caveats


def _unseen(cohort: Cohort, seen: Sequence[Fingerprints]) -> list[Entry]:
    entries = cohort.archive.entries
    known = {cohort.person(e) for e in entries if any(prints.overlap(e) for prints in seen)}
    return [entry for entry in entries if cohort.person(entry) not in known]


def _pairs(
    entries: Sequence[Entry], cohort: Cohort, cache: Cache, *models: Model
) -> Iterator[tuple[Entry, Pair]]:
    """Copies count once, and one with a verdict stands for the others."""
    reviewed_last = sorted(entries, key=lambda entry: entry.path in cohort.rows)
    once = {entry.path if entry.blank else entry.digest: entry for entry in reviewed_last}
    groups = batches(list(once.values()), 16)
    for group in tracked(groups, "Scoring", len(groups)):
        cases = [cache.case(entry) for entry in group]
        answers = ([found.result for found in model.assess_cases(cases)] for model in models)
        for entry, *both in zip(group, *answers, strict=True):
            if all(result.status == "scored" for result in both):
                yield entry, Pair(cohort.person(entry), cohort.rows.get(entry.path), *both)


def _ask_for_review(pairs: dict[Entry, Pair], cohort: Cohort, out: Path) -> str | None:
    """A label file of the images that would settle it, and after them the verdicts so far."""
    waiting = [entry for entry, pair in pairs.items() if pair.awaits_review]
    if not waiting:
        return None

    def cells(entry: Entry, row: Row | None) -> list[str | None]:
        verdict = [row.label, row.category, "flag" * row.flagged] if row else [None, None, "flag"]
        return [str(entry.path.absolute()), entry.header.sop_instance_uid, *verdict]

    # An earlier one may hold somebody's work.
    path = next(filterfalse(Path.exists, (out / f"review-{n}.csv" for n in count(1))))
    rows = (cells(entry, cohort.rows.get(entry.path)) for entry in waiting + cohort.labelled())
    write_label_file(path, ["path", "sop_instance_uid", "label", "category", "picked_by"], rows)
    return path.name
