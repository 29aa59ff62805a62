"""The anti-scatter grid left no visible lines."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    ratio = image.values.get("grid_lines_ratio")
    if ratio is None:
        return Answer(None, "Grid lines show only in a full-size image of a breast.")
    if ratio <= limits["most_ratio"]:
        return Answer(True, "No regular lines stand out from the noise.")
    found = f"Regular lines are {ratio:.1f} times as strong as the noise."
    return Answer(False, f"{found} Have the grid and its drive checked.")


CHECK = ImageCheck(
    "artefacts", lambda image: not image.header.synthetic, _answer, {"most_ratio": 0.7}
)
