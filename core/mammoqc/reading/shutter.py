"""Display shutters: the parts of an image that its header tells a viewer to hide."""

import cv2
import numpy as np
from pydicom import Dataset

from mammoqc.arrays import Gray, Mask
from mammoqc.reading.attributes import holder, number, numbers, texts
from mammoqc.reading.resample import Shape

_LEAST_VISIBLE = 0.01  # a shutter that leaves less was filled with default values
_FARTHEST = 1 << 17  # pixels; OpenCV draws with 32-bit numbers
_LEAST_AIR = 0.1  # of the visible part


def visible_part(ds: Dataset, shape: Shape, step: int, aspect: float) -> Mask | None:
    """What all the shutters leave of an image decoded at every `step`-th pixel.

    None if they hide nothing. `aspect` is a pixel's height over its width.
    """
    ds = holder(ds, "FrameDisplayShutterSequence")
    visible = None
    for name in {name.upper() for name in texts(ds, "ShutterShape")} & _SHAPES.keys():
        opening = _SHAPES[name](ds, shape, step, aspect)
        if np.count_nonzero(opening) >= _LEAST_VISIBLE * opening.size:
            visible = opening if visible is None else visible & opening
    return visible if visible is not None and visible.any() and not visible.all() else None


def hide(grey: Gray, visible: Mask) -> Gray:
    """Fill the hidden part with the grey of the air, or with black if no air is visible."""
    counts = np.bincount(grey[::4, ::4][visible[::4, ::4]], minlength=256)
    commonest = int(counts.argmax())
    is_air = counts[max(commonest - 2, 0) : commonest + 3].sum() >= _LEAST_AIR * counts.sum()
    share_darker = counts[:commonest].sum() / max(counts.sum(), 1)
    share_brighter = counts[commonest + 1 :].sum() / max(counts.sum(), 1)
    at_an_end = min(share_darker, share_brighter) < 0.2 * max(share_darker, share_brighter)
    return np.where(visible, grey, np.uint8(commonest if is_air and at_an_end else 0))


def _positions(shape: Shape, step: int) -> tuple[Gray, Gray]:
    """The row and column of each decoded pixel. Shutters count them from 1."""
    return 1 + step * np.arange(shape[0])[:, None], 1 + step * np.arange(shape[1])


def _rectangle(ds: Dataset, shape: Shape, step: int, aspect: float) -> Mask:
    rows, columns = _positions(shape, step)
    left, right, top, bottom = (
        number(ds, f"Shutter{edge}Edge", default)
        for edge, default in (
            ("LeftVertical", 0),
            ("RightVertical", np.inf),
            ("UpperHorizontal", 0),
            ("LowerHorizontal", np.inf),
        )
    )
    across = (min(left, right) <= columns) & (columns <= max(left, right))
    return across & ((min(top, bottom) <= rows) & (rows <= max(top, bottom)))


def _circle(ds: Dataset, shape: Shape, step: int, aspect: float) -> Mask:
    centre = np.clip(numbers(ds, "CenterOfCircularShutter"), -_FARTHEST, _FARTHEST)
    radius = min(number(ds, "RadiusOfCircularShutter", 0), _FARTHEST)  # counted along a row
    if len(centre) != 2 or radius <= 0:
        return np.zeros(shape, bool)
    rows, columns = _positions(shape, step)
    return np.asarray((columns - centre[1]) ** 2 <= radius**2 - ((rows - centre[0]) * aspect) ** 2)


def _polygon(ds: Dataset, shape: Shape, step: int, aspect: float) -> Mask:
    values = np.clip(numbers(ds, "VerticesOfThePolygonalShutter"), -_FARTHEST, _FARTHEST)
    opening = np.zeros(shape, np.uint8)
    if len(values) >= 6 and len(values) % 2 == 0:
        corners = (values.reshape(-1, 2)[:, ::-1] - 1) / step  # stated as row, column
        cv2.fillPoly(opening, [np.rint(corners).astype(np.int32)], 1)
    return opening > 0


_SHAPES = {"RECTANGULAR": _rectangle, "CIRCULAR": _circle, "POLYGONAL": _polygon}
