"""The breast did not move during the exposure."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import confidence_past
from mammoqc.detail import Detail, Motion, Obstacle
from mammoqc.measurements.motion import POSSIBLE, SURE

_WHY_NOT: dict[Obstacle, str] = {
    "coarse": "The pixels are too large to show motion. It needs the full-size image.",
    "little_tissue": "Too little tissue is shown to tell motion.",
    "synthetic": "A synthetic image is smooth along the sweep, so motion cannot be told.",
    "smoothed": "The image was enlarged, smoothed or compressed too much to tell motion.",
    "noisy": "Noise covers the fine detail, so motion cannot be told.",
}
_LEAST_LOSS_DB = 2
_CONFIDENCE = (0.5, 0.85)  # no real blurred image was available to earn more
_HEADINGS = ("from side to side", "diagonally", "up and down", "diagonally")


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    detail = image.detail
    if not detail or not (motion := detail.motion):
        return Answer(None, _WHY_NOT[(detail and detail.obstacle) or "coarse"])
    if motion.log_odds < POSSIBLE:
        return Answer(True, "No motion blur was found.")
    part = "the breast" if motion.share > 0.75 else "part of the breast"
    heading = _HEADINGS[round(motion.direction_deg / 45) % 4]
    assumed = "" if detail.spacing_stated else ", if the detector is of a usual size"
    blur = f"about {motion.length_mm:.1f} mm {heading}{assumed}"
    if motion.length_mm < limits["most_motion_mm"]:
        return Answer(True, f"Any motion is slight: {blur}.")
    if not _is_sure(motion, detail):
        return Answer(None, f"Motion is possible in {part}, but not sure: {blur}.", motion.box)
    advice = "Repeat the view with firm compression, and ask the woman to keep still."
    confidence = confidence_past(motion.log_odds, POSSIBLE, 2 * SURE, _CONFIDENCE)
    return Answer(False, f"Motion blurs {part} by {blur}. {advice}", motion.box, confidence)


def _is_sure(motion: Motion, detail: Detail) -> bool:
    if not (usual := detail.usual) or detail.fine_detail_db is None:
        return motion.log_odds >= SURE
    # If a device's ordinary images lean toward motion, that is its look and not the woman's doing.
    log_odds = motion.log_odds - max(usual.motion_log_odds, 0)
    loss = usual.fine_detail_db - detail.fine_detail_db
    unusually_soft = loss > max(3 * usual.fine_detail_spread_db, _LEAST_LOSS_DB)
    return log_odds >= (POSSIBLE if unusually_soft else SURE)


CHECK = ImageCheck("sharpness", lambda _: True, _answer, {"most_motion_mm": 0.55})
