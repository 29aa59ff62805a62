"""Which values are black and white, where the file does not say."""

import numpy as np

from mammoqc.arrays import Floats

_USUAL_DEPTHS = (8, 10, 12, 14, 16)
_DETECTOR_WHITE = (1 << 12) - 1  # a mark up to here may as well be the white of a dark image
_STRAY_SHARE = 0.001  # of the pixels: overshoot from resizing or compression
_MARK_SHARE = 0.01  # besides the even areas of marks and margins
_MOST_RINGING = 0.5  # of the range
_EVEN_AREAS = 4
_SAMPLES = 500_000


def nominal_level(values: Floats, image: Floats, bits_stored: int = 16) -> Floats:
    """Scale `values` by the least usual bit depth that holds `image`, so a dark one stays dark."""
    lowest, highest = int(image.min(initial=0)), int(image.max(initial=0))
    if highest > _DETECTOR_WHITE:
        highest = _without_marks(sample_of(image), highest)
    signed = -lowest > 0.05 * highest  # a little below zero is overshoot
    least_bits = 8 if bits_stored == 16 else 12  # 8-bit values are often saved in 16
    for bits in (min(bits, bits_stored) for bits in _USUAL_DEPTHS if bits >= least_bits):
        floor = -(1 << (bits - 1)) if signed else 0
        if (floor <= lowest or not signed) and highest < floor + (1 << bits):
            break
    return np.asarray((values - floor) / ((1 << bits) - 1))


def as_whole_numbers(image: Floats) -> Floats:
    """Stored values for floats in any unit: from 0 to 1, standardised, or of a detector."""
    finite = np.isfinite(image)
    if not finite.all():
        image = np.where(finite, image, image[finite].min() if finite.any() else 0)
    image = _without_ringing(image)
    lowest, highest = float(image.min()), float(image.max())
    fits_16_bits = lowest >= -(1 << 15) and highest < (1 << 16 if lowest >= 0 else 1 << 15)
    if highest - lowest > 64 and fits_16_bits:
        return np.asarray(np.rint(image), np.int32)
    in_unit_range = lowest >= -0.1 and highest <= 1.1
    if in_unit_range and (highest > 0.25 or lowest == highest):
        return np.asarray(np.rint(np.clip(image, 0, 1) * 255), np.uint8)
    sample = sample_of(image).astype(np.float64)
    black = 0 if in_unit_range else lowest
    if step := _step(np.unique(sample)):  # scaling kept the steps of the original whole numbers
        return np.asarray(np.clip(np.rint((image - black) / step), 0, 0xFFFF), np.uint16)
    white = 1 if in_unit_range else np.quantile(sample, 1 - _STRAY_SHARE)
    level = (image - black) / ((white - black) or (highest - black) or 1)
    return np.asarray(np.rint(np.clip(level, 0, 1) * 255), np.uint8)


def _without_ringing(image: Floats) -> Floats:
    """Resizing floats overshoots both black and white at sharp edges, such as a label's."""
    lowest, highest = image.min(), image.max()
    for white in (1, *((1 << bits) - 1 for bits in _USUAL_DEPTHS)):
        reach = _MOST_RINGING * white
        if -reach <= lowest < 0 and white < highest <= white + reach:
            outside = np.abs(sample_of(image) / white - 0.5) > 0.52
            return np.clip(image, 0, white) if outside.mean() <= _MARK_SHARE else image
    return image


def _without_marks(sample: Floats, highest: int) -> int:
    """The top of the range, less any marks, text or margins that lie far above the image."""
    counts = np.bincount(np.maximum(sample, 0).ravel(), minlength=1 << 17) / sample.size
    for bits in _USUAL_DEPTHS[:-1]:
        above = counts[1 << bits :]
        scattered = np.sort(above[above > 0])[:-_EVEN_AREAS].sum()
        if above[: 1 << bits].sum() <= _STRAY_SHARE and scattered <= _MARK_SHARE:
            return min(highest, (1 << bits) - 1)
    return highest


def _step(levels: Floats) -> float | None:
    """The distance of evenly spaced levels, of which some may be unused."""
    if len(levels) < 32:
        return None
    gaps = np.diff(levels)
    steps = gaps / np.median(gaps)
    even = np.mean(np.abs(steps - 1) < 0.02) > 0.8
    return float(gaps[np.abs(steps - 1) < 0.02].mean()) if even else None


def sample_of(image: Floats) -> Floats:
    return image.ravel()[:: image.size // _SAMPLES | 1]
