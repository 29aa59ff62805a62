"""The figures of each score on a set of images, and the differences between scores."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, permutations
from typing import Any

import numpy as np

from mammoqc.arrays import Mask
from mammoqc_training.evaluation.records import Record
from mammoqc_training.evaluation.resampling import Figure, figure
from mammoqc_training.evaluation.sample import COMBINED, Column, ScoreTable, select

FALSE_FLAG_PERCENTS = (1, 2, 5)
CURVE_FALSE_FLAGS = np.geomspace(0.001, 1, 91)
CURVE_RECALLS = np.linspace(0, 1, 101)


def performance(sample: ScoreTable, among: Mask) -> dict[str, Any]:
    outliers = among & sample.outlier
    return {
        "counts": {
            "outliers": int(outliers.sum()),
            "inliers": int((among & ~outliers).sum()),
            "patients": sample.resampler.patients(among),
            "outlier_patients": sample.resampler.patients(outliers),
        },
        COMBINED: figures(sample, sample.combined, among),
        "detectors": {name: figures(sample, c, among) for name, c in sample.detectors.items()},
        "baselines": {"brightness": figures(sample, sample.brightness, among)},
    }


def figures(sample: ScoreTable, column: Column, among: Mask) -> dict[str, Figure]:
    ranking, resampler = sample.ranking(column.score, among), sample.resampler
    outliers, inliers = among & sample.outlier, among & ~sample.outlier
    found = {
        "auroc": figure(ranking.auroc()),
        "auprc": figure(ranking.auprc()),
        "max_f1": figure(ranking.max_f1()),
    }
    for percent in FALSE_FLAG_PERCENTS:
        recall = ranking.recall_at(percent / 100)
        found[f"recall_at_{percent}_percent"] = resampler.as_rate(recall, outliers)
    if column.flagged is not None:
        found["recall"] = resampler.rate(column.flagged, outliers)
        found["false_flags"] = resampler.rate(column.flagged, inliers)
        found["precision"] = resampler.rate(outliers, among & column.flagged)
    return found


def differences(sample: ScoreTable) -> dict[str, dict[str, dict[str, Figure]]]:
    """For each pair of scores, the first less the second, on the same resamples."""
    draws = {}
    for name, column in _columns(sample).items():
        ranking = sample.ranking(column.score, sample.everything)
        draws[name] = {"auroc": ranking.auroc(), "auprc": ranking.auprc()}
    pairs: dict[str, dict[str, dict[str, Figure]]] = {name: {} for name in draws}
    for first, second in permutations(draws, 2):
        pairs[first][second] = {m: figure(draws[first][m] - draws[second][m]) for m in draws[first]}
    return pairs


def compare(sample: ScoreTable, first: Column, second: Column, among: Mask) -> dict[str, Figure]:
    """One model's combined score less another's, on the same images."""

    def draws(column: Column) -> dict[str, Any]:
        ranking, flagged = sample.ranking(column.score, among), np.asarray(column.flagged)
        return {
            "auroc": ranking.auroc(),
            "auprc": ranking.auprc(),
            "recall": sample.resampler.share(flagged, among & sample.outlier),
            "false_flags": sample.resampler.share(flagged, among & ~sample.outlier),
        }

    ours, theirs = draws(first), draws(second)
    return {name: figure(ours[name] - theirs[name]) for name in ours}


def against(sample: ScoreTable, others: Sequence[Record]) -> dict[str, Any]:
    """Compare with another evaluation, on the images that both hold and by this one's labels."""
    results = {record.digest or record.path: record.result for record in select(others)[0]}
    paired = [results.get(record.digest or record.path) for record in sample.records]
    other, shared = Column.of(paired), np.array([result is not None for result in paired])
    return {
        "images": int(shared.sum()),
        "this": figures(sample, sample.combined, shared),
        "other": figures(sample, other, shared),
        "difference": compare(sample, sample.combined, other, shared),
    }


def curves(sample: ScoreTable) -> dict[str, Any]:
    """Recall against the share of false flags, and precision against recall."""
    lines = {}
    for name, column in _columns(sample).items():
        ranking = sample.ranking(column.score, sample.everything)
        lines[name] = {
            "recall": [figure(ranking.recall_at(share)) for share in CURVE_FALSE_FLAGS],
            "precision": [figure(ranking.precision_at(recall)) for recall in CURVE_RECALLS],
        }
    return {
        "at_false_flags": CURVE_FALSE_FLAGS.round(6).tolist(),
        "at_recalls": CURVE_RECALLS.round(2).tolist(),
        "scores": lines,
    }


def hint_accuracy(sample: ScoreTable) -> dict[str, Any]:
    """Of outliers with a category. Only flagged images get hints, so a miss names nothing."""
    rate = sample.resampler.rate
    named = sample.outlier & sample.where(lambda r: r.category)
    first = sample.where(lambda r: r.result.hints and r.result.hints[0].category == r.category)
    among = sample.where(lambda r: any(hint.category == r.category for hint in r.result.hints))
    given: dict[str, Counter[str]] = {}
    for record in compress(sample.records, named):
        result = record.result
        said = "no_hint" if result.flagged else "not_flagged"
        counts = given.setdefault(str(record.category), Counter())
        counts[result.hints[0].category if result.hints else said] += 1
    return {
        "first_right": rate(first, named),
        "first_right_when_flagged": rate(first, named & sample.flagged),
        "any_right_when_flagged": rate(among, named & sample.flagged),
        "first_hints": {name: dict(given[name].most_common()) for name in sorted(given)},
    }


def _columns(sample: ScoreTable) -> dict[str, Column]:
    return {COMBINED: sample.combined, **sample.detectors, "brightness_baseline": sample.brightness}
