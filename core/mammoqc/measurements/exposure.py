"""The breast's grey levels as they are displayed: how bright, how varied and how noisy."""

import math
from dataclasses import dataclass, fields

import cv2
import numpy as np

from mammoqc.arrays import Gray, Mask
from mammoqc.imaging.legibility import WHITE
from mammoqc.imaging.preprocessing import Case
from mammoqc.measurements.positioning import Values

_STEP = 4  # pixels between samples, so about 1.7 mm
_SKIN = np.ones((5, 5), np.uint8)  # the breast thins out and darkens there
_LEAST_SAMPLES = 50
_BLACK = 5  # grey levels above the air
_ROUNDING = 0.125  # grey levels; less noise than this cannot be measured in 8 bits
_IMPLANT_LEVELS = (215, WHITE)  # parts of an implant can stay a little under white
_STRAND = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_COMPACT = 0.96  # the share of its convex hull that an implant fills
_LARGEST_IMPLANT = 0.6  # of the breast, as far as it is white
_LITTLE_ELSE = 0.09  # of all that is white
_DIM = 100  # a middle grey; overexposed fat is brighter


@dataclass(frozen=True)
class _Exposure:
    """Levels are shares of the grey range, and areas are shares of the breast."""

    tissue_level_ratio: float
    highlight_level_ratio: float
    peak_level_ratio: float  # of the whole frame, with its labels
    air_level_ratio: float
    white_area_ratio: float
    black_area_ratio: float
    tissue_contrast_ratio: float
    tissue_to_noise_db: float | None


def exposure_values(case: Case) -> Values:
    """For a result's measurements."""
    rows, columns = (side - side % (2 * _STEP) for side in case.breast.shape)
    pixels = case.mammogram.pixels[:rows, :columns]
    sample = pixels[::_STEP, ::_STEP].copy()
    inner = cv2.erode(case.breast[:rows:_STEP, :columns:_STEP].astype(np.uint8), _SKIN) > 0
    tissue = sample[inner]
    if tissue.size < _LEAST_SAMPLES:
        return dict.fromkeys(field.name for field in fields(_Exposure))
    (air,) = _quantiles(sample[::2, ::2], 0.02)
    shadows, middle, highlights = _quantiles(tissue, 0.005, 0.5, 0.995)
    exposure = _Exposure(
        tissue_level_ratio=middle / 255,
        highlight_level_ratio=highlights / 255,
        peak_level_ratio=int(pixels.max()) / 255,
        air_level_ratio=air / 255,
        white_area_ratio=np.count_nonzero(_white_tissue(sample, inner)) / tissue.size,
        black_area_ratio=np.count_nonzero(tissue <= air + _BLACK) / tissue.size,
        tissue_contrast_ratio=(highlights - shadows) / 255,
        tissue_to_noise_db=_tissue_to_noise(pixels, inner & (sample < WHITE)),
    )
    return {name: v if v is None else round(float(v), 3) for name, v in vars(exposure).items()}


def _quantiles(levels: Gray, *shares: float) -> list[int]:
    """From a histogram, which is several times faster than sorting."""
    counts = np.bincount(levels.ravel()).cumsum()
    return [int(counts.searchsorted(share * levels.size)) for share in shares]


def _white_tissue(sample: Gray, inner: Mask) -> Mask:
    """What is clipped to white, less an implant: one compact body with readable tissue beside it.

    Overexposed tissue has a ragged outline with bright fat round it, or fills most of the breast.
    """
    white = inner & (sample >= WHITE)
    if not _LEAST_SAMPLES <= white.sum() <= _LARGEST_IMPLANT * inner.sum():
        return white
    for level in _IMPLANT_LEVELS:
        bright = inner & (sample >= level)
        body = inner & _hull_of_largest(bright)
        beside = sample[inner & ~body]
        if not body.any() or bright[body].mean() < _COMPACT or beside.size < _LEAST_SAMPLES:
            continue
        nothing_else_is_white = np.sum(beside >= WHITE) <= _LITTLE_ELSE * white.sum()
        if nothing_else_is_white or _quantiles(beside, 0.5)[0] < _DIM:
            return white & ~body
    return white


def _hull_of_largest(mask: Mask) -> Mask:
    """Strands that hang on it, such as a fold or the muscle's edge, are left out."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _STRAND)
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = np.zeros_like(solid)
    if outlines:
        cv2.fillConvexPoly(hull, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    return hull > 0


def _tissue_to_noise(pixels: Gray, readable: Mask) -> float | None:
    """Structure of about 2 mm over that of one pixel. Pure noise has as much of both: 0 dB."""
    readable = readable[::2, ::2]
    if np.count_nonzero(readable) < _LEAST_SAMPLES:
        return None
    coarse = cv2.resize(cv2.resize(pixels, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)
    noise = max(_diagonal_detail(pixels, 2 * _STEP)[readable].mean(), _ROUNDING)
    tissue = _diagonal_detail(coarse, 2)[readable].mean()
    return 20 * math.log10(max(_STEP * tissue / noise, 1))


def _diagonal_detail(image: Gray, step: int) -> Gray:
    """For squares of four pixels. A slope or a straight line along the rows gives none."""
    upper = image[::step, ::step].astype(np.int16) - image[::step, 1::step]
    return np.abs(upper - image[1::step, ::step] + image[1::step, 1::step])
