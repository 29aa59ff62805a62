"""The look at an image's fine detail, which runs in the decoder process."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mammoqc.arrays import Floats, Gray
from mammoqc.detail import Detail, Obstacle
from mammoqc.imaging.segmentation import find_objects
from mammoqc.mammogram import USUAL_DETECTOR_MM, WORKING_SIZE, Header
from mammoqc.measurements.defects import find_defects, without_lines
from mammoqc.measurements.grid_lines import grid_line_strength
from mammoqc.measurements.motion import LEAST_TILES, POSSIBLE, find_motion
from mammoqc.measurements.spectra import COARSEST_MM, tile_spectra

if TYPE_CHECKING:  # the reader imports this module
    from mammoqc.reading.frame import Frame

# The rings from 0.8 to 1.55 cycles/mm hold fine tissue, and the last one mostly noise.
_TISSUE_RINGS, _NOISE_RING = slice(4, 7), -1
_NOISY_DB = 2  # of the first over the second; a detector gives 4 to 8
_COARSE_RING, _SMOOTHED_DB = 3, 17  # from 0.7 cycles/mm to the last ring; a detector gives 10 to 13


def measure_detail(frame: Frame, header: Header) -> Detail:
    fine, stated = frame.fine, frame.longer_side_mm is not None
    working_mm = (frame.longer_side_mm or USUAL_DETECTOR_MM) / WORKING_SIZE
    size_mm = frame.pixels.shape[0] * working_mm, frame.pixels.shape[1] * working_mm
    if fine is None or (spacing := np.divide(size_mm, fine.shape)).max() > COARSEST_MM:
        return Detail(stated, "coarse")
    objects = find_objects(frame.pixels)
    if not objects:
        return Detail(stated, "little_tissue")
    # The pixels of a synthetic image are computed, and are not those of the detector.
    if header.synthetic:
        return Detail(stated, "synthetic")

    area = frame.content or (0, 0, frame.stored_shape[1], frame.stored_shape[0])
    defects = find_defects(fine, objects[0], area)
    # A dead line has detail in one direction only, which would pass for motion along it.
    spectra = tile_spectra(fine, size_mm, without_lines(objects[0], defects, area))
    if len(spectra.centres) < LEAST_TILES:
        return Detail(stated, "little_tissue", defects=defects)
    points = spectra.centres / spacing[::-1]
    if (spacing * _repeats(fine, points[len(points) // 2])).max() > COARSEST_MM:
        return Detail(stated, "coarse")
    grid = grid_line_strength(fine, points)
    power = spectra.power_db.mean(0)
    over_noise = power[_TISSUE_RINGS].mean(0) - power[_NOISE_RING]
    if obstacle := _obstacle(power, over_noise):
        return Detail(stated, obstacle, grid_line_strength=grid, defects=defects)
    motion = find_motion(spectra, area)
    return Detail(stated, None, motion, float(over_noise.min()), grid, defects)


def detail_values(detail: Detail | None) -> dict[str, float | None]:
    """For a result's measurements."""
    detail = detail or Detail(spacing_stated=False)
    motion = detail.motion if detail.motion and detail.motion.log_odds >= POSSIBLE else None
    length = motion.length_mm if motion else 0.0 if detail.motion else None
    values = {
        "motion_mm": length if detail.spacing_stated else None,
        "motion_direction_deg": motion.direction_deg if motion else None,
        "motion_area_ratio": motion.share if motion else None,
        "motion_log_odds": detail.motion.log_odds if detail.motion else None,
        "fine_detail_db": detail.fine_detail_db,
        "grid_lines_ratio": detail.grid_line_strength,
    }
    return {name: None if value is None else round(value, 2) for name, value in values.items()}


def _obstacle(power: Floats, over_noise: Floats) -> Obstacle | None:
    """Judged across any motion, where the image is as its maker and its exporter left it."""
    across = power[:, power[_NOISE_RING].argmax()]
    if across[_COARSE_RING] - across[_NOISE_RING] > _SMOOTHED_DB:
        return "smoothed"
    return "noisy" if over_noise.max() < _NOISY_DB else None


def _repeats(fine: Gray, point: Floats) -> Floats:
    """How often each row, and each column, is repeated in an image that was enlarged that way."""
    x, y = np.maximum(point.astype(int) - 32, 0)
    patch = fine[y : y + 64, x : x + 64]
    changes = np.array([np.diff(patch, axis=axis).any(1 - axis).mean() for axis in (0, 1)])
    return np.asarray(1 / np.maximum(changes, 0.01))
