"""The dose to each breast in a study, with every exposure counted once."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise

from mammoqc.acquisition import Acquisition, ImageKind
from mammoqc.result import Result

OF_A_SWEEP: set[ImageKind] = {"tomosynthesis", "projections", "synthetic"}
_BETWEEN_SWEEPS = timedelta(seconds=20)  # at least; the slices of one sweep lie closer together
_MOST_IN_A_PROJECTION_MGY = 0.4  # a whole sweep takes more, even of a thin breast

_Dosed = tuple[Result, Acquisition]


def exposures(results: Iterable[Result]) -> list[Result]:
    """One of a study's results for each exposure that has a dose.

    A raw twin, a synthetic image, and the slices and projections of a sweep repeat the side, the
    view and the dose of another object, though not always its time. A 2D image and a sweep are
    always two exposures.
    """
    dosed = [
        (result, taken, (result.laterality, round(taken.dose_mgy, 2)))
        for result in results
        if (taken := result.acquisition) and taken.dose_mgy is not None
    ]
    # The pixels of a scored image can give it the view that its skipped twin lacks.
    views = {side_and_dose: result.view for result, _, side_and_dose in dosed if result.view}
    swept = {(result.laterality, result.view) for result, taken, _ in dosed if _is_a_sweep(taken)}
    alike: dict[object, dict[ImageKind, list[_Dosed]]] = defaultdict(lambda: defaultdict(list))
    for result, taken, side_and_dose in dosed:
        if not (_is_one_projection(taken) and (result.laterality, result.view) in swept):
            view = result.view or views.get(side_and_dose)
            alike[side_and_dose, view, taken.kind in OF_A_SWEEP][taken.kind] += [(result, taken)]
    return [
        result for kinds in alike.values() for result in max(map(_apart, kinds.values()), key=len)
    ]


def dose_by_breast(results: Iterable[Result]) -> dict[str, float]:
    """In mGy, under "L", "R" and "unknown". Each breast has its own dose: the two do not add up."""
    totals: dict[str, float] = defaultdict(float)
    for result in exposures(results):
        if result.acquisition and result.acquisition.dose_mgy:
            totals[result.laterality or "unknown"] += result.acquisition.dose_mgy
    return {side: round(total, 3) for side, total in sorted(totals.items())}


def _apart(alike: list[_Dosed]) -> list[Result]:
    """Of objects with one kind, side, view and dose: one for each exposure."""
    if _is_one_projection(alike[0][1]):
        return [result for result, _ in alike]
    if _is_a_sweep(alike[0][1]):
        return [alike[0][0]] * _count_sweeps([taken.acquired_at for _, taken in alike])
    by_moment = {
        taken.acquired_at or result.sop_instance_uid or index: result
        for index, (result, taken) in enumerate(alike)
    }
    return list(by_moment.values())


def _count_sweeps(moments: list[datetime | None]) -> int:
    known = sorted(moment.replace(tzinfo=None) for moment in moments if moment)
    return 1 + sum(later - earlier >= _BETWEEN_SWEEPS for earlier, later in pairwise(known))


def _is_one_projection(taken: Acquisition) -> bool:
    return taken.kind == "projections" and (taken.dose_mgy or 0) <= _MOST_IN_A_PROJECTION_MGY


def _is_a_sweep(taken: Acquisition) -> bool:
    return taken.kind in OF_A_SWEEP and not _is_one_projection(taken)
