"""The dose to each breast in a study, with every exposure counted once."""

from collections import defaultdict
from collections.abc import Iterable

from mammoqc.acquisition import ImageKind
from mammoqc.result import Result

_OF_A_SWEEP: set[ImageKind] = {"tomosynthesis", "projections", "synthetic"}


def exposures(results: Iterable[Result]) -> list[Result]:
    """One of a study's results for each exposure that has a dose.

    A raw twin, a synthetic image and the projections of a sweep repeat the side, the view and the
    dose of another object, though not always its time. Two objects of one kind are two exposures,
    unless they have the same time. A 2D image and a sweep are always two.
    """
    alike: dict[object, dict[ImageKind, dict[object, Result]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    dosed = [
        (result, taken, (result.laterality, round(taken.dose_mgy, 2)))
        for result in results
        if (taken := result.acquisition) and taken.dose_mgy is not None
    ]
    # The pixels of a scored image can give it the view that its skipped twin lacks.
    views = {side_and_dose: result.view for result, _, side_and_dose in dosed if result.view}
    for index, (result, taken, side_and_dose) in enumerate(dosed):
        moment = taken.acquired_at or result.sop_instance_uid or index
        view = result.view or views.get(side_and_dose)
        of_a_sweep = taken.kind in _OF_A_SWEEP
        alike[side_and_dose, view, of_a_sweep][taken.kind].setdefault(moment, result)
    return [result for kinds in alike.values() for result in max(kinds.values(), key=len).values()]


def dose_by_breast(results: Iterable[Result]) -> dict[str, float]:
    """In mGy, under "L", "R" and "unknown". Each breast has its own dose: the two do not add up."""
    totals: dict[str, float] = defaultdict(float)
    for result in exposures(results):
        if result.acquisition and result.acquisition.dose_mgy:
            totals[result.laterality or "unknown"] += result.acquisition.dose_mgy
    return {side: round(total, 3) for side, total in sorted(totals.items())}
