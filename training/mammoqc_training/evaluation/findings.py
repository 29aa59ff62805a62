"""The checks: each reads the figures, and speaks only if something is wrong with them."""

from collections.abc import Iterator
from typing import Any, TypedDict

from mammoqc_training.evaluation.confounders import LEAST_PATIENTS
from mammoqc_training.evaluation.resampling import Figure
from mammoqc_training.evaluation.wording import counted, interval, rate, spoken

# A whole interval must lie beyond these. They are not zero, because resampling patients does not
# show how two trainings differ by chance, and because a large sample makes any trifle certain.
LEAST_EXCESS = 0.01  # false flags
LEAST_SHIFT = 0.02  # false flags
LEAST_LOSS = 0.05  # AUROC or AUPRC
LEAST_RECALL_LOSS = 0.2  # it swings with the threshold, which a small calibration sets by luck
LEAST_EXPLAINED = 0.2
LEAST_OUTLIER_PATIENTS = 10
MOST_PICKED = 0.2  # a fair sample holds flags too, but not this share of them


class Finding(TypedDict):
    check: str
    message: str


def findings(metrics: dict[str, Any]) -> Iterator[Finding]:
    for name, check in CHECKS.items():
        for message in check(metrics):
            yield {"check": name, "message": message}


def _leakage(metrics: dict[str, Any]) -> Iterator[str]:
    if (leakage := metrics["leakage"]) is None:
        yield f"Leakage could not be checked: {metrics['run']['unchecked_leakage']}."
    elif leakage["patients"]:
        yield (
            f"The model learned from {leakage['patients']} of the "
            f"{counted(metrics['counts']['patients'], 'patient')} tested here. It meets "
            f"{counted(leakage['training_images'], 'training image')}, "
            f"{counted(leakage['duplicates_of_training_images'], 'duplicate')} under a new UID and "
            f"{counted(leakage['other_images_of_training_patients'], 'other image')} of those "
            "patients. Only the figures for unseen patients say how it will do on new ones."
        )


def _duplicates(metrics: dict[str, Any]) -> Iterator[str]:
    if copies := metrics["left_out"]["copies"]:
        yield f"The archive holds {counted(copies, 'duplicate')}. Each image is counted once."
    if copies := metrics["left_out"]["contradictory_copies"]:
        yield f"{copies} files are left out, because copies of one image have different labels."


def _labels(metrics: dict[str, Any]) -> Iterator[str]:
    if lines := metrics["run"]["unmatched_lines"]:
        listed = ", ".join(map(str, lines[:10])) + (" and more" if lines[10:] else "")
        yield f"No image was found for {counted(len(lines), 'row')} of the labels: line {listed}."
    if files := metrics["left_out"]["unjudged"]:
        reasons = ", ".join(f"{n} {code}" for code, n in metrics["unjudged"]["reasons"].items())
        yield (
            f"No score was given to {counted(files, 'labelled file')} ({reasons}), so the figures "
            f"leave out {counted(metrics['unjudged']['outliers'], 'outlier')}."
        )


def _sample_size(metrics: dict[str, Any]) -> Iterator[str]:
    counts = metrics["counts"]
    if not counts["outliers"] or not counts["inliers"]:
        yield "Most figures are undefined, because they need both outliers and inliers."
    elif counts["outlier_patients"] < LEAST_OUTLIER_PATIENTS:
        yield (
            f"The outliers come from only {counted(counts['outlier_patients'], 'patient')}. "
            "With so few, even the intervals are too narrow."
        )


def _selection(metrics: dict[str, Any]) -> Iterator[str]:
    if _rich_in_flags(metrics):
        yield (
            f"{metrics['run']['picked_images']:,} of these images were labelled because a model "
            "had flagged them. That makes its recall and its false flags look too high. To choose "
            "between two models, use `mammoqc compare`."
        )


def _threshold(metrics: dict[str, Any]) -> Iterator[str]:
    false_flags, promised = metrics["combined"]["false_flags"], metrics["promised_false_flags"]
    if _above(false_flags, promised + LEAST_EXCESS) and not _rich_in_flags(metrics):
        yield f"The threshold should flag {promised:.1%} of inliers, and flags {rate(false_flags)}."


def _baseline(metrics: dict[str, Any]) -> Iterator[str]:
    for name, difference in metrics["differences"]["combined"].items():
        if _below(difference["auprc"], 0):
            lead = interval(metrics["differences"][name]["combined"]["auprc"])
            yield f"By itself, {name} ranks better than the combined score: by {lead} in AUPRC."


def _shift(metrics: dict[str, Any]) -> Iterator[str]:
    for site, why in metrics["run"]["untested_sites"].items():
        yield f"Shift to the site “{site}” could not be checked: {why}."
    for site, shift in metrics["shift"].items():
        seen, unseen, gap = shift["seen"], shift["unseen"], shift["gap"]
        start = f"A model that never saw the site “{site}”"
        if _above(gap["false_flags"], LEAST_SHIFT):
            away, home = rate(unseen["false_flags"]), rate(seen["false_flags"])
            yield f"{start} flags {away} of its inliers, against {home} once it has."
        if _below(gap["recall"], -LEAST_RECALL_LOSS):
            away, home = rate(unseen["recall"]), rate(seen["recall"])
            yield f"{start} finds {away} of its outliers, against {home} once it has."
        if _below(gap["auprc"], -LEAST_LOSS):
            away, home = unseen["auprc"]["value"], seen["auprc"]["value"]
            yield f"{start} has an AUPRC of {away:.2f} there, against {home:.2f} once it has."


def _confounders(metrics: dict[str, Any]) -> Iterator[str]:
    for name, dependence in metrics["confounders"].items():
        factor = spoken(name)
        for group, facts in dependence["groups"].items():
            enough = facts["inlier_patients"] >= LEAST_PATIENTS
            if enough and _above(facts["excess_false_flags"], LEAST_EXCESS):
                here, rest = rate(facts["false_flags"]), rate(facts["false_flags_elsewhere"])
                yield f"False flags gather by {factor}: {here} for “{group}”, {rest} elsewhere."
        if _above(dependence["explained"], LEAST_EXPLAINED):
            share = dependence["explained"]["value"]
            yield f"The score of inliers follows the {factor}, which explains {share:.0%} of it."
        if _above(dependence["auroc_owed"], LEAST_LOSS):
            overall, within = metrics["combined"]["auroc"]["value"], dependence["auroc_within"]
            yield (
                f"The {factor} gives the label away: among images alike in it, AUROC falls from "
                f"{overall:.2f} to {interval(within)}."
            )


def _cancer(metrics: dict[str, Any]) -> Iterator[str]:
    if (cancer := metrics["cancer"]) and _above(cancer["difference"], 0):
        yield (
            f"Cancers are flagged more often than other inliers: {rate(cancer['cancers_flagged'])} "
            f"against {rate(cancer['others_flagged'])}. Dropping flagged images would lose them."
        )


def _rich_in_flags(metrics: dict[str, Any]) -> bool:
    counts = metrics["counts"]
    labelled = counts["outliers"] + counts["inliers"] + sum(metrics["left_out"].values())
    return bool(metrics["run"]["picked_images"] > MOST_PICKED * labelled)


def _above(figure: Figure, limit: float) -> bool:
    return figure["low"] is not None and figure["low"] > limit


def _below(figure: Figure, limit: float) -> bool:
    return figure["high"] is not None and figure["high"] < limit


CHECKS = {
    "leakage": _leakage,
    "duplicates": _duplicates,
    "labels": _labels,
    "sample_size": _sample_size,
    "selection": _selection,
    "threshold": _threshold,
    "baseline": _baseline,
    "shift": _shift,
    "confounders": _confounders,
    "cancer": _cancer,
}
