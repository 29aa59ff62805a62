"""Each breast's posterior nipple line is about as long on the CC view as on the MLO view."""

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views
from mammoqc.checks.pairs import NOT_MEASURED, difference, pairs


def answer(views: Views, limits: Limits) -> Answer | None:
    if not (both := pairs(views, ("RCC", "RMLO"), ("LCC", "LMLO"))):
        return None
    gaps = {(cc, mlo): difference(views[cc], views[mlo], "pnl_mm") for cc, mlo in both}
    measured = {pair: gap for pair, gap in gaps.items() if gap is not None}
    faults = []
    for (cc, mlo), gap in measured.items():
        if abs(gap) > limits["most_difference_mm"]:
            short, long = (cc, mlo) if gap < 0 else (mlo, cc)
            faults.append(
                f"The nipple line is {abs(gap):.0f} mm shorter on {short} than on {long}."
            )
    if faults:
        advice = "On the shorter view, draw more of the breast onto the detector."
        return Answer(False, " ".join([*faults, advice]))
    if len(measured) < len(gaps):
        return NOT_MEASURED
    most = max(map(abs, measured.values()))
    return Answer(True, f"The nipple lines of CC and MLO differ by at most {most:.0f} mm.")


CHECK = StudyCheck("positioning", answer, {"most_difference_mm": 10})
