"""From a labelled archive to a report."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mammoqc
from mammoqc_training.archive import read_archive
from mammoqc_training.evaluation.cohort import Cohort, pattern_of
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.metrics import Metrics
from mammoqc_training.evaluation.records import Record, Run
from mammoqc_training.evaluation.report import write_report
from mammoqc_training.evaluation.scoring import Scorer
from mammoqc_training.fingerprints import Uncheckable, read_fingerprints
from mammoqc_training.labels import read_labels
from mammoqc_training.settings import TrainSettings


def evaluate_model(
    archives: Sequence[Path],
    label_file: Path,
    out: Path,
    bundle: Path | None,
    *,
    key: Path | None = None,
    patient_pattern: re.Pattern[str] | None = None,
    cache_dir: Path | None = None,
    rules: Path | None = None,
) -> Metrics:
    """Evaluate a finished model. By default, patients are found as its training found them."""
    labels, model = read_labels(label_file), mammoqc.load(bundle, rules=rules)
    try:
        seen, unchecked = read_fingerprints(model.bundle.folder, key), None
    except Uncheckable as error:
        seen, unchecked = None, str(error)
    folder = Folder.claim(out)
    with folder.cache(cache_dir) as cache:
        archive = read_archive(archives, cache, patient_pattern or pattern_of(model))
        scorer = Scorer(Cohort.join(archive, labels), cache, folder)
        records = list(scorer.records(model, archive.entries, seen))
        return _finish(scorer, records, models=[model.id], unchecked_leakage=unchecked)


def evaluate_method(
    archives: Sequence[Path],
    label_file: Path,
    out: Path,
    settings: TrainSettings,
    folds: int,
    *,
    shift: bool = False,
    cache_dir: Path | None = None,
) -> Metrics:
    """Evaluate a way of training, by cross-validation."""
    labels, folder = read_labels(label_file), Folder.claim(out)
    with folder.cache(cache_dir) as cache:
        archive = read_archive(archives, cache, settings.patient_pattern)
        scorer = Scorer(Cohort.join(archive, labels), cache, folder)
        return refit_and_report(scorer, settings, folds, shift)


def refit_and_report(scorer: Scorer, settings: TrainSettings, folds: int, shift: bool) -> Metrics:
    # Imported here, because a finished model is evaluated without torch.
    from mammoqc_training.evaluation.refitting import cross_validate, leave_sites_out

    models, records = cross_validate(scorer, settings, folds)
    return _finish(
        scorer,
        records,
        folds=folds,
        models=models,
        settings=settings.model_dump(mode="json"),
        untested_sites=leave_sites_out(scorer, settings, records) if shift else {},
    )


def _finish(scorer: Scorer, records: list[Record], **facts: Any) -> Metrics:
    cohort = scorer.cohort
    run = Run(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=version("mammoqc"),
        unlabelled_images=len(cohort.archive.entries) - len(cohort.labelled()),
        picked_images=sum(row.flagged for row in cohort.rows.values()),
        unmatched_lines=[row.line for row in cohort.unmatched],
        **facts,
    )
    scorer.folder.store(run, sorted(records + scorer.unjudged(), key=lambda record: record.path))
    return write_report(scorer.folder)
