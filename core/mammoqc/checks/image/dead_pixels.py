"""The detector has no dead or stuck row, column or cluster."""

from collections import Counter

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    defects = image.detail.defects if image.detail else None
    if defects is None:
        return Answer(None, "Dead pixels show only in a full-size image of a breast.")
    if not defects:
        return Answer(True, "No dead or stuck row, column or cluster was found.")
    counts = Counter(defect.kind for defect in defects)
    found = ", ".join(f"{n} {kind}{'s' if n > 1 else ''}" for kind, n in counts.items())
    advice = "A repeat would show the same: have the detector checked."
    return Answer(False, f"Pixels are dead or stuck in {found}. {advice}", defects[0].box)


CHECK = ImageCheck("artefacts", lambda image: not image.header.synthetic, _answer)
