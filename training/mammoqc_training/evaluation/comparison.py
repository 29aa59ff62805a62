"""Which of two models is better, when only some images have been reviewed.

Reviewers see one model's flags. So its false flags are all known and its misses are not, and for
another model it is the other way round: rates on the reviewed images are biased for both. But two
models differ only on the images that just one of them flags. Once those have verdicts, the
differences in outliers found and in false flags are exact, whatever lies among the rest. Until
then, each is bounded by taking the missing verdicts all against the candidate, and all for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mammoqc.arrays import Mask
from mammoqc.result import Result
from mammoqc_training.evaluation.findings import MOST_PICKED
from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.resampling import Figure, Resampler, figure
from mammoqc_training.evaluation.sample import Column
from mammoqc_training.labels import Row

Advice = Literal["replace", "keep", "trade_off", "review", "add_images"]

# With fewer, a sign test cannot reach 5% even if all go one way, though resampling would.
LEAST_DISAGREEMENTS = 6  # patients
LEAST_OUTLIER_PATIENTS = 5  # to believe that a quieter model has not just gone blind


@dataclass(frozen=True)
class Pair:
    """One image, as both models and perhaps a reviewer see it."""

    patient: str
    row: Row | None  # None without a verdict
    current: Result
    candidate: Result

    @property
    def awaits_review(self) -> bool:
        return self.row is None and self.current.flagged != self.candidate.flagged


@dataclass(frozen=True)
class Gap:
    """The candidate's count less the current model's."""

    figure: Figure
    patients: int  # on whom they disagree

    @property
    def clear(self) -> int:
        """The sign of the gap if chance does not explain it, and else 0."""
        if self.patients < LEAST_DISAGREEMENTS:
            return 0
        return ((self.figure["low"] or 0) > 0) - ((self.figure["high"] or 0) < 0)


class Comparison:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        self._resampler = Resampler([pair.patient for pair in pairs])
        labels = np.array([pair.row.label if pair.row else "" for pair in pairs])
        self._outlier, self._inlier = labels == "outlier", labels == "inlier"
        self._unreviewed = labels == ""
        self._columns = {
            "current": Column.of([pair.current for pair in pairs]),
            "candidate": Column.of([pair.candidate for pair in pairs]),
        }
        self._current, self._candidate = (np.asarray(c.flagged) for c in self._columns.values())
        self._open = np.array([pair.awaits_review for pair in pairs])

    def summary(self) -> dict[str, Any]:
        advice, reason = self._advise()
        flags = self._current, self._candidate
        return {
            "advice": advice,
            "reason": reason,
            "counts": {
                "images": len(self._pairs),
                "patients": self._resampler.patients(np.ones_like(self._open)),
                "outliers": int(self._outlier.sum()),
                "outlier_patients": self._resampler.patients(self._outlier),
                "inliers": int(self._inlier.sum()),
                "to_review": int(self._open.sum()),
            },
            "flags": self._counts(*flags, np.ones_like(self._open)),
            "outliers_found": self._counts(*flags, self._outlier),
            "false_flags": self._counts(*flags, self._inlier),
            "first_hint_right": self._hints(),
            "auprc_on_reviewed": self._auprc(),
            "bounds": {
                name: {"outliers_found": found.figure, "false_flags": false.figure}
                for name, (found, false) in self._bounds().items()
            },
        }

    def _advise(self) -> tuple[Advice, str]:
        picked = np.mean([bool(pair.row and pair.row.flagged) for pair in self._pairs])
        if picked > MOST_PICKED and self._unreviewed.mean() < 0.5:
            return "add_images", (
                f"Cannot tell: {picked:.0%} of these images are here because a model flagged them, "
                "so what only the candidate would flag is missing. Give it all images of the same "
                "period, reviewed or not."
            )
        worst, best = (self._decide(*gaps) for gaps in self._bounds().values())
        if worst[0] != best[0]:
            return "review", (
                f"Cannot tell yet: it depends on {self._open.sum()} images without a verdict that "
                "only one model flags. Review them, and compare again."
            )
        return best if best[0] == "keep" else worst

    def _decide(self, found: Gap, false: Gap) -> tuple[Advice, str]:
        if found.clear > 0 and false.clear > 0:
            return "trade_off", "Your choice: the candidate finds more, with more false flags."
        if found.clear > 0:
            return "replace", "Replace the model: the candidate finds more outliers."
        if false.clear < 0 and (found.figure["value"] or 0) < 0:
            return "trade_off", "Your choice: the candidate has fewer false flags, but finds less."
        if false.clear < 0 and self._resampler.patients(self._outlier) < LEAST_OUTLIER_PATIENTS:
            return "trade_off", (
                "Your choice: the candidate has fewer false flags, but too few outliers are "
                "confirmed here to show that it finds as many."
            )
        if false.clear < 0:
            return (
                "replace",
                "Replace the model: the candidate finds as many, with fewer false flags.",
            )
        if found.clear < 0:
            return "keep", "Keep the model: the candidate finds fewer outliers."
        if false.clear > 0:
            return "keep", "Keep the model: the candidate has more false flags, for no clear gain."
        return "keep", "Keep the model: these images show no clear difference."

    def _bounds(self) -> dict[str, tuple[Gap, Gap]]:
        """The gaps in outliers found and in false flags, at the candidate's worst and best."""
        flags = self._current, self._candidate
        return {
            name: (
                self._gap(*flags, self._outlier | (self._open & right)),
                self._gap(*flags, self._inlier | (self._open & ~right)),
            )
            for name, right in (("worst", self._current), ("best", self._candidate))
        }

    def _gap(self, current: Mask, candidate: Mask, among: Mask) -> Gap:
        change = (candidate.astype(int) - current) * among
        return Gap(figure(self._resampler.total(change)), self._resampler.patients(change != 0))

    def _counts(self, current: Mask, candidate: Mask, among: Mask) -> dict[str, Any]:
        return {
            "of": int(among.sum()),
            "current": int((current & among).sum()),
            "candidate": int((candidate & among).sum()),
            "difference": self._gap(current, candidate, among).figure,
        }

    def _hints(self) -> dict[str, Any]:
        """On outliers that both flag, since only a flag has hints."""
        said = np.array([(pair.row and pair.row.category) or "" for pair in self._pairs])
        current = np.array([_first_hint(pair.current) for pair in self._pairs]) == said
        candidate = np.array([_first_hint(pair.candidate) for pair in self._pairs]) == said
        return self._counts(current, candidate, (said != "") & self._current & self._candidate)

    def _auprc(self) -> dict[str, Figure]:
        current, candidate = (
            Ranking(column.score, self._outlier, self._inlier, self._resampler).auprc()
            for column in self._columns.values()
        )
        draws = {"current": current, "candidate": candidate, "difference": candidate - current}
        return {name: figure(values) for name, values in draws.items()}


def _first_hint(result: Result) -> str:
    return result.hints[0].category if result.hints else ""
