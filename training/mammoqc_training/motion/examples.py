"""Simulated exposures of real tissue: motion first, then noise, then a maker's processing.

An openly licensed image supplies only the tissue. Its pixels are taken to be 0.15 to 0.2 mm,
which makes a smaller breast of it: the texture of tissue is much the same at each scale.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.measurements.spectra import Spectra, tile_spectra

UNSEEN_MM = 0.3  # any real image may have this much motion


@dataclass(frozen=True)
class Example:
    spectra: Spectra
    length_mm: float
    angle_deg: float
    moved: Floats  # for each tile, from 0 to 1


def expose(tissue: Gray, breast: Mask, random: np.random.Generator, *, moving: bool) -> Example:
    """`breast` has the shape of `tissue`."""
    spacing = random.uniform(0.15, 0.2) if len(tissue) < 1000 else random.uniform(0.17, 0.205)
    length = (
        np.exp(random.uniform(np.log(0.45), np.log(4 if random.random() < 0.3 else 1.6)))
        if moving
        else random.uniform(0, UNSEEN_MM) * random.integers(2)
    )
    angle = random.uniform(0, 180)
    where = _part(breast, spacing, random) if moving and random.random() < 0.3 else None
    recorded = _record(tissue, breast, spacing, length, angle, where, random)
    size_mm = tissue.shape[0] * spacing, tissue.shape[1] * spacing
    processed, chance = _process(recorded, breast, random), random.random()
    if chance < 0.22:
        grey = _compressed(processed, spacing, random)
    elif chance < 0.34 and not moving:
        grey = _enlarged(processed, spacing, random)
    else:
        grey = _bytes(processed)
    spectra = tile_spectra(grey, size_mm, breast, most_tiles=200)
    x, y = (spectra.centres / spacing).astype(int).T
    return Example(spectra, length, angle, np.ones(len(x)) if where is None else where[y, x])


def _part(breast: Mask, spacing: float, random: np.random.Generator) -> Floats:
    """One side of the breast."""
    y, x = np.indices(breast.shape, np.float32)
    turn = random.uniform(0, 2 * np.pi)
    depth = (x * np.cos(turn) + y * np.sin(turn)) * spacing
    edge = np.quantile(depth[::8, ::8][breast[::8, ::8]], random.uniform(0.35, 0.7))
    return np.asarray(np.clip((depth - edge) / random.uniform(2, 10) + 0.5, 0, 1), np.float32)


def _record(
    tissue: Gray,
    breast: Mask,
    spacing: float,
    length: float,
    angle: float,
    where: Floats | None,
    random: np.random.Generator,
) -> Floats:
    rows, columns = tissue.shape
    shape = cv2.getOptimalDFTSize(rows + 16), cv2.getOptimalDFTSize(columns + 16)
    padding = (8, shape[0] - rows - 8), (8, shape[1] - columns - 8)
    down = np.fft.fftfreq(shape[0], spacing).astype(np.float32)[:, None]
    across = np.fft.rfftfreq(shape[1], spacing).astype(np.float32)
    radii = np.maximum(np.hypot(down, across), 0.1)

    def picture(spectrum: Floats) -> Floats:
        return np.fft.irfft2(spectrum, shape)[8 : 8 + rows, 8 : 8 + columns]

    def softening(most_mm: float) -> Floats:
        """Along one axis, as in a detector or a film scanner that sweeps."""
        axis = down if random.random() < 0.5 else across
        return np.asarray(np.exp(-2 * (np.pi * most_mm * random.random() ** 2 * axis) ** 2))

    # Finer or coarser tissue, and the focal spot's and the screen's blur in all directions.
    texture = (radii / 0.1) ** random.uniform(-0.2, 0.3)
    texture *= np.exp(-2 * (np.pi * random.uniform(0, 0.11) * radii) ** 2)
    signal = np.fft.rfft2(np.pad(tissue.astype(np.float32), padding, "reflect"))
    signal *= texture * softening(0.08)
    # A maker's filters raise or lower each band of frequencies, in tissue and noise alike.
    knots = np.log([0.1, 0.25, 0.5, 1, 1.7, 2.6])
    gains_db = np.cumsum([0, *(random.uniform(-1.2, 2) + random.normal(0, 1.1, 5))])
    gain = (10 ** (np.interp(np.log(radii), knots, gains_db) / 20)).astype(np.float32)
    gain *= softening(0.06)

    still = picture(signal * gain)
    turn = np.radians(angle, dtype=np.float32)
    along = length * (across * np.cos(turn) + down * np.sin(turn))
    # At a steady speed, or in a jerk that starts and ends slowly.
    smear = np.sinc(along) if random.random() < 0.8 else np.exp(-((np.pi * along) ** 2) / 6)
    moved = picture(signal * gain * smear.astype(np.float32)) if length else still
    image = moved if where is None else still + where * (moved - still)

    band = np.abs(radii - 1) < 0.2
    level = np.median(np.abs(picture(signal * band))[breast]) / 0.675 / np.sqrt(band.mean())
    colour = np.maximum(radii, 0.3) ** -random.uniform(-0.1, 0.55) * softening(0.06)
    if length > UNSEEN_MM and where is None and random.random() < 0.06:
        colour *= smear  # a finished image that was smeared is no less blurred
    noise = picture(np.fft.rfft2(random.standard_normal(shape, np.float32)) * colour * gain)
    brightness = cv2.blur(tissue, (15, 15)).astype(np.float32) + 20
    by_brightness = (brightness / np.median(brightness[breast])) ** random.uniform(-0.5, 1)
    return np.asarray(image + noise * by_brightness * level * 10 ** (-random.uniform(0, 15) / 20))


def _process(image: Floats, breast: Mask, random: np.random.Generator) -> Floats:
    """What is not a linear filter: denoising and the window."""
    low, high = np.percentile(image[::4, ::4][breast[::4, ::4]], [1, 99.5])
    image = ((image - low) / (high - low)).astype(np.float32)
    if random.random() < 0.25:
        grain = float(np.median(np.abs(image - cv2.blur(image, (3, 3)))[breast]))
        image = cv2.bilateralFilter(image, 3, grain * random.uniform(1, 6), random.uniform(0.5, 1))
    if random.random() < 0.4:
        image = 0.5 + 0.5 * np.tanh((image - random.uniform(0.3, 0.6)) * random.uniform(1.5, 4))
    return np.asarray(np.clip(15 + image * random.uniform(110, 235), 0, 255), np.float32)


def _compressed(image: Floats, spacing: float, random: np.random.Generator) -> Gray:
    """Lossy JPEG, on pixels of a detector's own size."""
    scale = spacing / random.uniform(0.065, 0.11)
    grey = cv2.resize(_bytes(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    _, packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 90))])
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))


def _enlarged(image: Floats, spacing: float, random: np.random.Generator) -> Gray:
    """A small export, perhaps stretched, that someone has made large again."""
    across = spacing / random.uniform(0.25, 0.55)
    down = min(across * np.exp(random.uniform(-0.6, 0.6) * random.integers(2)), 1)
    small = cv2.resize(_bytes(image), None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
    how = random.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
    return cv2.resize(small, (image.shape[1], len(image)), interpolation=how)


def _bytes(image: Floats) -> Gray:
    return np.asarray(image.round(), np.uint8)
