"""A grid of settings: what each finds out of fold, and which the held-out patients choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mammoqc.arrays import Floats
from mammoqc_training.study.bench import Bench
from mammoqc_training.study.picking import PERCENTS, choose, pick_out_of_fold, recall
from mammoqc_training.study.tables import Cell, Table


@dataclass(frozen=True)
class Grid:
    bench: Bench
    candidates: Mapping[str, Sequence[Floats]]  # each one's scores, by fold; the configured first
    choices: list[str]  # by fold

    @classmethod
    def search(cls, bench: Bench, candidates: Mapping[str, Sequence[Floats]]) -> Self:
        return cls(bench, candidates, choose(bench, candidates))

    @property
    def configured(self) -> Sequence[Floats]:
        return next(iter(self.candidates.values()))

    @property
    def chosen(self) -> list[Floats]:
        return [self.candidates[name][i] for i, name in enumerate(self.choices)]

    def table(self, name: str, title: str, note: str) -> Table:
        def row(setting: str, scores: Sequence[Floats]) -> list[Cell]:
            folds = [str(i) for i, choice in enumerate(self.choices, 1) if choice == setting]
            picks = [pick_out_of_fold(self.bench, scores, percent) for percent in PERCENTS]
            return [setting, ", ".join(folds), *(recall(self.bench, picked) for picked in picks)]

        return Table(
            name,
            title,
            f"{note} Only the first row is a fair estimate of a tuned setting: to take the best of "
            "the others would be to choose on the test images. The second is the configured one.",
            ["Setting", "Chosen in fold", *(f"Recall, top {percent}%" for percent in PERCENTS)],
            [
                row("Chosen on validation patients", self.chosen),
                *(row(*candidate) for candidate in self.candidates.items()),
            ],
        )
