"""All figures of an evaluation, in the form of metrics.json."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mammoqc.errors import MammoqcError
from mammoqc_training.evaluation.confounders import cancer_bias, confounders
from mammoqc_training.evaluation.findings import findings
from mammoqc_training.evaluation.performance import (
    against,
    compare,
    curves,
    differences,
    figures,
    hint_accuracy,
    performance,
)
from mammoqc_training.evaluation.records import FORMAT_VERSION, Record, Run
from mammoqc_training.evaluation.resampling import CONFIDENCE, RESAMPLES
from mammoqc_training.evaluation.sample import Column, ScoreTable, select

Metrics: TypeAlias = dict[str, Any]


def measure(run: Run, records: Sequence[Record], others: Sequence[Record] | None = None) -> Metrics:
    """`others` are another evaluation's records, to compare with."""
    counted, left_out = select(records)
    if not counted:
        raise MammoqcError("no image is both judged and labelled outlier or inlier")
    sample = ScoreTable.of_images(counted)
    threshold = float(np.median([record.result.threshold or 0 for record in counted]))
    unjudged = [r for r in records if r.label != "uncertain" and r.result.status != "scored"]
    metrics = {
        "format_version": FORMAT_VERSION,
        "run": run.model_dump(exclude={"format_version"}),
        "intervals": {"confidence": CONFIDENCE, "resamples": RESAMPLES, "unit": "patient"},
        "threshold": threshold,
        "promised_false_flags": round(10**-threshold, 4),
        **performance(sample, sample.everything),
        "left_out": left_out,
        "unjudged": {
            "outliers": sum(record.label == "outlier" for record in unjudged),
            "reasons": dict(Counter(record.result.reason_code for record in unjudged)),
        },
        "differences": differences(sample),
        "subsets": _subsets(sample),
        "groups": _groups(sample),
        "hints": hint_accuracy(sample),
        "leakage": None if run.unchecked_leakage else _leakage(sample),
        "shift": _shift(sample),
        "confounders": confounders(sample),
        "cancer": cancer_bias(sample),
        "against": None if others is None else against(sample, others),
        "curves": curves(sample),
    }
    return {"findings": list(findings(metrics)), **metrics}


def _subsets(sample: ScoreTable) -> dict[str, Any]:
    studies = sample.per_study()
    subsets = {
        "without_implants": performance(sample, sample.where(lambda r: r.category != "implant")),
        "per_study": performance(studies, studies.everything),
    }
    if known := {record.patient for record in sample.records if record.overlap}:
        unseen = sample.where(lambda record: record.patient not in known)
        subsets["unseen_patients"] = performance(sample, unseen)
    return subsets


def _groups(sample: ScoreTable) -> dict[str, dict[str, Any]]:
    categories = sample.groups(lambda record: record.category)
    groups = {
        # The outliers of one category stand against all inliers.
        "category": {
            name: members | ~sample.outlier
            for name, members in categories.items()
            if (members & sample.outlier).any()
        },
        "site": sample.groups(lambda record: record.result.site),
        "device": sample.groups(lambda record: record.result.device),
        "view": sample.groups(lambda record: record.result.view),
    }
    if sample.records[0].fold:
        groups["fold"] = sample.groups(lambda record: record.fold)
    return {
        factor: {name: performance(sample, members) for name, members in named.items()}
        for factor, named in groups.items()
    }


def _leakage(sample: ScoreTable) -> dict[str, int]:
    ties = Counter(record.overlap for record in sample.records)
    return {
        "patients": sample.resampler.patients(sample.where(lambda record: record.overlap)),
        "training_images": ties["image"],
        "duplicates_of_training_images": ties["duplicate"],
        "other_images_of_training_patients": ties["patient"],
    }


def _shift(sample: ScoreTable) -> dict[str, Any]:
    """For each site, models that saw it beside one that did not, on the same images."""
    away = Column.of([record.unseen_site_result for record in sample.records])
    tested = np.isfinite(away.score)
    shift = {}
    for site, members in sample.groups(lambda record: record.result.site).items():
        if (among := members & tested).any():
            shift[site] = {
                "seen": figures(sample, sample.combined, among),
                "unseen": figures(sample, away, among),
                "gap": compare(sample, away, sample.combined, among),
            }
    return shift
