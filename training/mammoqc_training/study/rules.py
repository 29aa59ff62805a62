"""Erosion and pectoral analysis: their grids, and what they add to the CVAE."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TypeVar

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.detectors.base import Measurement
from mammoqc.detectors.erosion import ErosionSettings, erode
from mammoqc.detectors.pectoral import PectoralSettings, count_lines
from mammoqc.imaging.preprocessing import Case
from mammoqc.progress import tracked
from mammoqc_training.study.bench import Bench, Scores
from mammoqc_training.study.grids import Grid
from mammoqc_training.study.network_scores import by_fold, ensemble_of
from mammoqc_training.study.picking import NEVER, PERCENTS, pick_out_of_fold, recall, union
from mammoqc_training.study.tables import Cell, Table

S = TypeVar("S")

# n passes of a kernel k pixels wide are one pass of n(k - 1) + 1, and 21 pixels are 2 mm.
EROSIONS = [
    ErosionSettings(threshold=threshold, width_mm=round((passes * (kernel - 1) + 1) * 2 / 21, 1))
    for threshold, kernel, passes in product((180, 200, 220, 240), (5, 10), (5, 10))
]
PECTORALS = [
    PectoralSettings(nearest=nearest, canny=(low, high), votes=votes)
    for nearest, low, high, votes in product((5, 20), (160, 170), (180, 220), (40, 50, 60))
]


def rule_tables(bench: Bench) -> Iterator[Table]:
    settings = bench.settings
    erosions = {
        f"above {s.threshold}, {s.width_mm} mm wide": s for s in [settings.erosion, *EROSIONS]
    }
    pectorals = {
        f"border from {s.nearest}, Canny {s.canny[0]}/{s.canny[1]}, {s.votes} votes": s
        for s in [settings.pectoral, *PECTORALS]
    }
    erosion, pectoral = _search(bench, erode, erosions), _search(bench, count_lines, pectorals)
    cvae = by_fold(bench, settings)[ensemble_of(settings)]
    yield _cumulative(
        bench,
        {
            "CVAE": [cvae],
            "+ erosion": [cvae, erosion.chosen],
            "+ pectoral analysis": [cvae, erosion.chosen, pectoral.chosen],
            "All three, as configured": [cvae, erosion.configured, pectoral.configured],
        },
    )
    yield erosion.table("erosion", "The erosion grid", "Erosion alone.")
    yield pectoral.table("pectoral", "The pectoral grid", "Pectoral analysis alone, on MLO views.")


def _search(bench: Bench, rule: Callable[[Case, S], Measurement], grid: dict[str, S]) -> Grid:
    def compute() -> Scores:
        raws = np.zeros((len(grid), len(bench.entries)))
        for i in tracked(np.flatnonzero(bench.counted), "Trying a grid", int(bench.counted.sum())):
            case = bench.cache.case(bench.entries[i])
            raws[:, i] = [rule(case, settings).raw or 0 for settings in grid.values()]
        return {"raws": np.where(raws > 0, raws, NEVER)}

    raws = bench.stored(repr((grid, bench.counted.tolist())), compute)["raws"]
    # Nothing is fitted, so every fold has the same scores.
    return Grid.search(bench, {name: [raws[i]] * len(bench.folds) for i, name in enumerate(grid)})


def _cumulative(bench: Bench, panels: dict[str, list[Sequence[Floats]]]) -> Table:
    def row(name: str) -> Iterator[Cell]:
        yield name
        for percent in PERCENTS:
            picked = union([pick_out_of_fold(bench, scores, percent) for scores in panels[name]])
            yield recall(bench, picked)
            yield bench.resampler.rate(picked, bench.counted)

    columns = [f"{what}, {percent}% each" for percent in PERCENTS for what in ("Recall", "Picked")]
    return Table(
        "cumulative",
        "Cumulative recall",
        "Each detector picks its own top share of a fold's images, so together they pick more. "
        "A tie at the cut counts as a fraction. The second and third rows use the settings that "
        "each fold's validation patients chose.",
        ["Detectors", *columns],
        [list(row(name)) for name in panels],
    )
