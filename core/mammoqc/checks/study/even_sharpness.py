"""No view has much less fine detail than the woman's other views.

The same tissue on the same device is the best reference. It shows blur that one image cannot
prove, such as motion in several directions.
"""

from statistics import median

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views

_LEAST_VIEWS = 3


def _answer(views: Views, limits: Limits) -> Answer | None:
    if len(views) < _LEAST_VIEWS:
        return None
    detail = {
        name: value
        for name, result in views.items()
        if (value := result.measurements.get("fine_detail_db")) is not None
    }
    if len(detail) < _LEAST_VIEWS or len({views[name].device for name in detail}) > 1:
        return Answer(None, "Fewer than three views of one device show their fine detail.")
    losses = {
        name: median(other for view, other in detail.items() if view != name) - value
        for name, value in detail.items()
    }
    soft = [name for name, loss in losses.items() if loss > limits["most_loss_db"]]
    if not soft:
        return Answer(True, "The views are about equally sharp.")
    found = " and ".join(f"{name} ({losses[name]:.1f} dB)" for name in soft)
    return Answer(False, f"There is less fine detail in {found} than in the rest. Look for blur.")


CHECK = StudyCheck("sharpness", _answer, {"most_loss_db": 2})
