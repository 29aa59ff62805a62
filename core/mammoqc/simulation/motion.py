"""Motion during the exposure, as a detector records it: the tissue is smeared, the noise is not."""

import cv2
import numpy as np

from mammoqc.arrays import Floats

_NOISE_FROM = 2.8  # cycles/mm; from here upward an image holds little but noise


def add_motion(
    image: Floats,
    spacing_mm: float,
    length_mm: float,
    angle_deg: float,
    random: np.random.Generator,
    *,
    where: Floats | None = None,
    noise_slope: float = 0.5,
) -> Floats:
    """Move the tissue steadily along a line, clockwise from the right by `angle_deg`.

    Smearing a finished image smears its noise too, so what that takes away is put back. The
    noise is measured at high frequencies, and its power rises below them as 1 / f^`noise_slope`.
    `where` is 1 in the part that moves and 0 in the rest.
    """
    rows, columns = image.shape
    shape = cv2.getOptimalDFTSize(rows + 32), cv2.getOptimalDFTSize(columns + 32)
    padding = (16, shape[0] - rows - 16), (16, shape[1] - columns - 16)
    spectrum = np.fft.rfft2(np.pad(image.astype(np.float32), padding, "reflect"))
    down = np.fft.fftfreq(shape[0], spacing_mm).astype(np.float32)[:, None]
    across = np.fft.rfftfreq(shape[1], spacing_mm).astype(np.float32)
    radii, angle = np.hypot(down, across), np.radians(angle_deg, dtype=np.float32)
    smear = np.sinc(length_mm * (across * np.cos(angle) + down * np.sin(angle)))

    def picture(of: Floats) -> Floats:
        return np.fft.irfft2(of, shape)[16 : 16 + rows, 16 : 16 + columns]

    start = min(_NOISE_FROM, 0.45 / spacing_mm)
    band = np.abs(radii / start - 1) < 0.1
    # The mean size, unlike the mean square, is little raised by an edge or a calcification.
    reach = (round(4 / spacing_mm),) * 2
    size = cv2.blur(np.abs(picture(spectrum * band)), reach) * np.sqrt(np.pi / 2 / band.mean())
    rings = (radii * 10).astype(np.intp)
    measured = np.bincount(rings.ravel(), np.abs(spectrum).ravel()) / np.bincount(rings.ravel())
    above = np.minimum(measured / np.abs(spectrum[band]).mean(), 1).astype(np.float32)[rings]
    colour = np.where(radii < start, (start / np.maximum(radii, 0.3)) ** (noise_slope / 2), above)
    white = np.fft.rfft2(random.standard_normal(shape, np.float32))
    moved = picture(spectrum * smear) + size * picture(white * colour * np.sqrt(1 - smear**2))
    return np.asarray(moved if where is None else image + where * (moved - image), np.float32)
