"""What else than being an outlier moves the score."""

from typing import Any

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.resampling import Draws, figure, ratio
from mammoqc_training.evaluation.sample import ScoreTable

# A report searches some tens of groups for one that stands out, so each test is stricter.
SEARCH_CONFIDENCE = 0.998
LEAST_PATIENTS = 5  # in a group, for resampling to say anything about it


def confounders(sample: ScoreTable) -> dict[str, Any]:
    factors = {
        "site": sample.groups(lambda record: record.result.site),
        "device": sample.groups(lambda record: record.result.device),
        "view": sample.groups(lambda record: record.result.view),
        "breast_size": _thirds_by_size(sample),
        "burned_in_text": sample.groups(
            lambda record: "with text" if record.traits and record.traits.burned_in_text else "none"
        ),
    }
    return {name: _dependence(sample, groups) for name, groups in factors.items()}


def cancer_bias(sample: ScoreTable) -> dict[str, Any] | None:
    """Whether cancers are flagged more often than other inliers, if the labels name any."""
    resampler, flagged = sample.resampler, sample.flagged
    cancers = ~sample.outlier & sample.where(lambda record: record.cancer)
    others = ~sample.outlier & sample.where(lambda record: not record.cancer)
    if not cancers.any():
        return None
    return {
        "cancers_flagged": resampler.rate(flagged, cancers),
        "others_flagged": resampler.rate(flagged, others),
        "difference": figure(resampler.share(flagged, cancers) - resampler.share(flagged, others)),
        "auroc": figure(Ranking(sample.combined.score, cancers, others, resampler).auroc()),
    }


def _dependence(sample: ScoreTable, groups: dict[str, Mask]) -> dict[str, Any]:
    resampler, inliers, score = sample.resampler, ~sample.outlier, sample.combined.score
    ranks = _percentiles(score, inliers)

    def describe(group: Mask) -> dict[str, Any]:
        own, rest = inliers & group, inliers & ~group
        excess = resampler.share(sample.flagged, own) - resampler.share(sample.flagged, rest)
        return {
            "inlier_patients": resampler.patients(own),
            "outlier_share": resampler.rate(sample.outlier, group),
            "mean_percentile": figure(resampler.share(ranks, own)),
            "false_flags": resampler.rate(sample.flagged, own),
            "false_flags_elsewhere": resampler.rate(sample.flagged, rest),
            "excess_false_flags": figure(excess, SEARCH_CONFIDENCE),
        }

    # If outliers gather where all images score high, comparing only within groups costs AUROC.
    rankings = [sample.ranking(score, group) for group in groups.values()]
    within = ratio(np.sum([r.wins() for r in rankings], 0), np.sum([r.pairs for r in rankings], 0))
    large = [
        g & inliers for g in groups.values() if resampler.patients(g & inliers) >= LEAST_PATIENTS
    ]
    return {
        "explained": figure(_explained(sample, ranks, large)),
        "auroc_within": figure(within),
        "auroc_owed": figure(sample.ranking(score, sample.everything).auroc() - within),
        "groups": {name: describe(group) for name, group in groups.items()},
    }


def _explained(sample: ScoreTable, ranks: Floats, groups: list[Mask]) -> Draws:
    """Eta squared: the share of the ranks' variance that lies between the groups."""
    if len(groups) < 2:
        return np.array([np.nan])
    total, members = sample.resampler.total, np.any(groups, 0)

    def of_the_mean(group: Mask) -> Draws:
        return np.nan_to_num(ratio(total(ranks * group) ** 2, total(group)))

    between = np.sum([of_the_mean(group) for group in groups], 0) - of_the_mean(members)
    spread = total(ranks**2 * members) - of_the_mean(members)
    return ratio(between, spread.round(9))


def _percentiles(score: Floats, among: Mask) -> Floats:
    """The share of the images `among` that score lower, with ties counted half."""
    ordered = np.sort(score[among])
    below, up_to = np.searchsorted(ordered, score, "left"), np.searchsorted(ordered, score, "right")
    return np.asarray((below + up_to) / 2 / max(len(ordered), 1))


def _thirds_by_size(sample: ScoreTable) -> dict[str, Mask]:
    areas = np.array([r.traits.breast_cm2 if r.traits else 0 for r in sample.records])
    small, large = np.quantile(areas, [1 / 3, 2 / 3]).round()
    thirds = {
        f"under {small:.0f} cm²": areas < small,
        f"{small:.0f} to {large:.0f} cm²": (small <= areas) & (areas <= large),
        f"over {large:.0f} cm²": areas > large,
    }
    return {name: group for name, group in thirds.items() if group.any()}
