"""Which part of a DICOM image is judged.

A detector's own frame shows faults that look like margins: a small collimated field, a blade in
the beam, or a breast away from the chest wall. So it is cut only where a whole field remains.
"""

import cv2
import numpy as np
from pydicom import Dataset

from mammoqc.arrays import Gray, Mask
from mammoqc.mammogram import USUAL_DETECTOR_MM, Box
from mammoqc.reading import limits
from mammoqc.reading.layout import Stored
from mammoqc.reading.margins import cut, find_content
from mammoqc.reading.shutter import hide, visible_part
from mammoqc.reading.triage import is_from_a_detector

_LEAST_FIELD_MM = 180  # along the longer side; spot and magnification fields are smaller
_WIDEST_DETECTOR_MM = 255  # along the shorter side
_FIELD_PROPORTIONS = (1.05, 1.4)
_DARKEST_BAR = 24  # a darker one could be air


class Field:
    """The part of the decoded values that the shutters leave."""

    def __init__(
        self, ds: Dataset, stored: Stored, step: int, aspect: float, column_mm: float | None
    ) -> None:
        rows, columns = stored.shape
        visible = visible_part(ds, (rows, columns), step, aspect)
        pixel_mm = column_mm and column_mm * step
        self._box = (0, 0, columns, rows) if visible is None else _shuttered(visible, pixel_mm)
        self._visible = None if visible is None else cut(visible, self._box)
        self._step, self._from_a_detector = step, is_from_a_detector(ds)
        self._pixel_mm = pixel_mm or USUAL_DETECTOR_MM / max(rows, columns)
        self.stored = cut(stored, self._box)

    def without_margins(self, grey: Gray) -> tuple[Gray, Box]:
        """From `stored` as displayed: what is judged, and its place in the full-size image."""
        if self._visible is not None:
            grey = hide(grey, self._visible)
        box = _inside_bars(grey, self._pixel_mm) if self._from_a_detector else find_content(grey)
        x, y, width, height = (self._step * n for n in box)
        left, top = (self._step * n for n in self._box[:2])
        return cut(grey, box), (left + x, top + y, width, height)


def _shuttered(visible: Mask, pixel_mm: float | None) -> Box:
    """The bounds of what the shutters leave, if they hide a border. Else the whole frame."""
    rows, columns = visible.shape
    x, y, width, height = cv2.boundingRect(visible.view(np.uint8))
    rectangular = np.count_nonzero(visible) >= 0.95 * width * height
    all_round = x > 0 and y > 0 and x + width < columns and y + height < rows
    large = pixel_mm is None or max(width, height) * pixel_mm >= _LEAST_FIELD_MM
    if large and (rectangular or all_round) and not limits.is_too_small(height, width):
        return x, y, width, height
    return 0, 0, columns, rows


def _inside_bars(grey: Gray, pixel_mm: float) -> Box:
    """The whole frame, unless equal bars at its left and right were added to a whole field."""
    rows, columns = grey.shape
    whole = (0, 0, columns, rows)
    sides = grey[:, [0, -1]]
    too_wide = min(rows, columns) * pixel_mm > _WIDEST_DETECTOR_MM
    if np.ptp(sides) > 2 or (sides.max() < _DARKEST_BAR and not too_wide):
        return whole
    x, _, width, height = box = find_content(grey)
    longer, shorter = max(width, height), min(width, height)
    centred = x > 0 and abs(columns - width - 2 * x) <= 1
    a_field = _FIELD_PROPORTIONS[0] <= longer / shorter <= _FIELD_PROPORTIONS[1]
    return box if centred and a_field and longer * pixel_mm >= _LEAST_FIELD_MM else whole
