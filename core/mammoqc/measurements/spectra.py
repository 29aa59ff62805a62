"""The power of the tissue's texture, by frequency and direction, in tiles over the breast."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammoqc.arrays import Floats, Gray, Mask

TILE_MM = 12.8
DIRECTIONS = 12  # the first points right, and the next ones turn clockwise
RING_EDGES = np.array([0.16, 0.3, 0.45, 0.62, 0.8, 1.0, 1.25, 1.55, 1.9, 2.3])  # cycles/mm
COARSEST_MM = 0.21  # a larger pixel cannot hold the last ring
MOST_TILES = 120
_LEAST_STEP = 0.4  # of a tile; closer tiles would only repeat each other
_MOST_CLIPPED = 0.05  # of a tile's pixels
_PEAK = 1.5  # times the power of the frequencies around it
_CYCLES = int(RING_EDGES[-1] * TILE_MM)  # the most in one tile


@dataclass(frozen=True)
class Spectra:
    size_mm: tuple[float, float]  # the frame's height and width
    centres: Floats  # tile, then x and y in mm
    power_db: Floats  # tile, ring, direction


def tile_spectra(
    fine: Gray, size_mm: tuple[float, float], breast: Mask, most_tiles: int = MOST_TILES
) -> Spectra:
    """`fine` and `breast` each cover the whole frame, whose height and width are `size_mm`."""
    centres = _centres(breast, size_mm[0] / len(breast), most_tiles)
    if not len(centres):
        return Spectra(size_mm, centres, np.empty((0, len(RING_EDGES) - 1, DIRECTIONS)))
    tiles, spacing = _cut(fine, np.divide(size_mm, fine.shape), centres)
    sample = tiles[:, ::3, ::3]
    darkest, brightest = sample.min((1, 2), keepdims=True), sample.max((1, 2), keepdims=True)
    usable = ((sample == darkest) | (sample == brightest)).mean((1, 2)) < _MOST_CLIPPED
    power = _without_peaks(_power(tiles[usable], spacing))
    cells = power.reshape(-1, len(_cells())) @ _cells()
    power_db = 10 * np.log10(cells + 1e-9).reshape(-1, len(RING_EDGES) - 1, DIRECTIONS)
    return Spectra(size_mm, centres[usable], power_db)


def _centres(breast: Mask, spacing_mm: float, most_tiles: int) -> Floats:
    """An even grid of tiles that lie wholly in the breast, and so show no skin line."""
    side = round(TILE_MM / spacing_mm) + 3 | 1
    inside = cv2.erode(breast.astype(np.uint8), np.ones((side, side), np.uint8), borderValue=0)
    x, y, width, height = cv2.boundingRect(inside)
    step = max(_LEAST_STEP * side, np.sqrt(cv2.countNonZero(inside) / most_tiles))
    rows, columns = (
        np.rint(start + np.arange((length - 1) % step / 2, length - 0.6, step)).astype(int)
        for start, length in ((y, height), (x, width))
    )
    down, across = np.nonzero(inside[np.ix_(rows, columns)])
    return np.asarray((np.stack([columns[across], rows[down]], 1) + 0.5) * spacing_mm)


def _cut(fine: Gray, spacing: Floats, centres: Floats) -> tuple[Gray, Floats]:
    """The tiles, in pixels no finer than is needed, and the height and width of those."""
    points = centres[:, ::-1]
    start = np.maximum((points.min(0) - TILE_MM * 0.55) / spacing, 0).astype(int)
    stop = ((points.max(0) + TILE_MM * 0.55) / spacing).astype(int)
    part, points = fine[start[0] : stop[0], start[1] : stop[1]], points - start * spacing
    while 2 * spacing.max() <= COARSEST_MM:
        rows, columns = len(part) // 2, part.shape[1] // 2
        even = part[: 2 * rows, : 2 * columns]
        part, spacing = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA), 2 * spacing
    shape = np.rint(TILE_MM / spacing).astype(int)
    corners = np.rint(points / spacing - shape / 2).astype(int).clip(0, part.shape - shape)
    return sliding_window_view(part, tuple(shape))[corners[:, 0], corners[:, 1]], spacing


def _power(tiles: Gray, spacing: Floats) -> Floats:
    """The lowest frequencies of each tile's spectrum: tile, cycles down from 0, cycles across.

    Two matrix products give just these, on one grid of frequencies for any size of pixel.
    """
    count, rows, columns = tiles.shape
    down, across = _waves(rows, spacing[0]), _waves(columns, spacing[1]).T.copy()
    sums = np.empty((count, len(down), len(down)), np.float32)
    for i, tile in enumerate(tiles):  # one at a time, so that each stays in the cache
        values = np.subtract(tile, cv2.mean(tile)[0], dtype=np.float32)
        np.matmul(down, values @ across, out=sums[i])
    (cos_cos, cos_sin), (sin_cos, sin_sin) = (np.split(h, 2, 2) for h in np.split(sums, 2, 1))
    right = (cos_cos - sin_sin) ** 2 + (sin_cos + cos_sin) ** 2
    left = (cos_cos + sin_sin) ** 2 + (sin_cos - cos_sin) ** 2
    return np.concatenate([left[..., :0:-1], right], 2)


@lru_cache(maxsize=16)
def _waves(length: int, spacing_mm: float) -> Floats:
    """The cosines, and then the sines, under a window."""
    window = np.hanning(length + 2)[1:-1]
    window *= np.sqrt(spacing_mm / (window**2).sum())
    phases = 2 * np.pi * np.outer(np.arange(_CYCLES + 1) / TILE_MM, np.arange(length) * spacing_mm)
    return np.asarray(window * np.concatenate([np.cos(phases), np.sin(phases)]), np.float32)


def _without_peaks(power: Floats) -> Floats:
    """Level the sharp peaks that all tiles share. They are a grid's or a scanner's lines."""
    if not len(power):
        return power
    shared = np.sqrt(power).mean(0) ** 2 * _radii() ** 2 + 1e-9
    whole = np.concatenate([shared[2:0:-1, ::-1], shared]).astype(np.float32)
    around = cv2.medianBlur(whole, 5)[2:]
    peaks = (shared > _PEAK * around) & (_radii() > RING_EDGES[3])
    return np.asarray(power * np.where(peaks, around / shared, 1).astype(np.float32))


@cache
def _frequencies() -> Floats:
    """Each as a complex number: cycles/mm across, and down."""
    down, across = np.mgrid[: _CYCLES + 1, -_CYCLES : _CYCLES + 1]
    return np.asarray((across + 1j * down) / TILE_MM)


def _radii() -> Floats:
    return np.asarray(np.abs(_frequencies()))


@cache
def _cells() -> Floats:
    """The weight of each frequency in each cell of one ring and one direction."""
    frequencies = _frequencies().ravel()
    radii, turns = np.abs(frequencies), np.angle(frequencies) / np.pi * DIRECTIONS
    in_ring = np.digitize(radii, RING_EDGES)[:, None] == np.arange(1, len(RING_EDGES))
    off = (turns[:, None] - np.arange(DIRECTIONS) + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2
    weights = in_ring[:, :, None] * np.maximum(1 - np.abs(off), 0)[:, None]
    weights[frequencies.imag == 0] /= 2  # this row holds each wave twice
    # Power falls about as the square of frequency, so this lets all of a cell count alike.
    flattened = weights / weights.sum(0) * radii[:, None, None] ** 2
    middles = (RING_EDGES[1:] + RING_EDGES[:-1]) / 2
    return np.asarray(flattened / middles[:, None] ** 2, np.float32).reshape(len(radii), -1)
