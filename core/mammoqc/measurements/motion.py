"""Motion blur, from the spectra of the tiles.

Motion by L mm erases the tissue's detail at 1/L cycles/mm along its path. It leaves the detail
across the path, and the detector's noise in all directions. A maker's processing treats all
directions alike, and tissue that runs one way does so at all frequencies. A small network, fitted
on simulated exposures, tells these apart in each direction of each of a few regions.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc.detail import Box, Motion
from mammoqc.measurements.spectra import DIRECTIONS, TILE_MM, Spectra

WEIGHTS = Path(__file__).with_name("motion_weights.npz")
LEAST_TILES = 12
# Log-odds that at most 5% and 0.5% of the held-out exposures without motion reach.
POSSIBLE, SURE = 3.6, 6.5
_SHARES = (0.5, 0.2)  # of the tiles, in a region
_PLACES = 12  # regions of each share
_SHORT_MM, _DOUBT = 1.0, 2.0
_TURNS = (np.arange(DIRECTIONS)[:, None] + np.arange(DIRECTIONS)) % DIRECTIONS

Weights = Mapping[str, Floats]


def find_motion(spectra: Spectra, area: Box, weights: Weights | None = None) -> Motion:
    """`area` is the part of the stored image that the frame shows."""
    members = regions(spectra.centres)
    outputs = _network(features(spectra, members), weights or _packaged())
    log_odds, lengths = outputs[..., 0], np.exp(outputs[..., 1])
    # In the smallest regions, tissue that runs one way can pass for a short motion.
    doubtful = (np.arange(len(members)) >= len(members) - _PLACES)[:, None] & (lengths < _SHORT_MM)
    log_odds = log_odds - _DOUBT * doubtful
    best, direction = np.unravel_index(log_odds.argmax(), log_odds.shape)
    # The largest region that is nearly as sure says best how far the blur reaches.
    nearly = log_odds[:, direction] >= log_odds.max() - 0.2 * abs(log_odds.max())
    region = max(np.flatnonzero(nearly), key=lambda i: (members[i].sum(), i == best))
    odds = np.exp((log_odds[region] - log_odds[region].max()) / 2)
    heading = np.angle(odds @ np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS), deg=True)
    centres = spectra.centres[members[region]]
    corner, size = centres.min(0) - TILE_MM / 2, np.ptp(centres, 0) + TILE_MM
    in_pixels = np.stack([corner, size]) * area[2:] / spectra.size_mm[::-1]
    x, y, width, height = in_pixels.ravel().astype(int).tolist()
    return Motion(
        float(log_odds.max()),
        float(lengths[best, direction]),
        float(heading / 2 % 180),
        float(members[region].mean()),
        (area[0] + x, area[1] + y, width, height),
    )


def regions(centres: Floats) -> Mask:
    """The tiles of each region: the whole breast, and parts round places spread over it."""
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    places = [int(distances.mean(1).argmax())]
    while len(places) < _PLACES:
        places.append(int(distances[places].min(0).argmax()))
    ranks = distances[places].argsort(1, kind="stable").argsort(1)
    parts = [ranks < max(share * len(centres), LEAST_TILES) for share in _SHARES]
    return np.concatenate([np.ones((1, len(centres)), bool), *parts])


def features(spectra: Spectra, members: Mask) -> Floats:
    """By region and direction: the spectrum as seen from that direction, whatever its level."""
    counts = members.sum(1)
    # The last ring is mostly noise. Against it, only tissue differs much from tile to tile.
    power = spectra.power_db - np.median(spectra.power_db[:, -1], 1)[:, None, None]
    mean, square = (np.tensordot(members / counts[:, None], p, 1) for p in (power, power**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))[:, :, _TURNS].swapaxes(1, 2)
    rings = mean.mean(2, keepdims=True)
    turned = (mean - rings)[:, :, _TURNS].swapaxes(1, 2)
    half = np.arange(DIRECTIONS // 2 + 1)
    on_an_axis = np.cos(4 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    shape = len(members), DIRECTIONS
    parts = [
        (turned[..., half] + turned[..., -half]) / 2,
        np.abs(turned[..., half[1:-1]] - turned[..., -half[1:-1]]),
        (spread[..., half] + spread[..., -half]) / 2,
        np.broadcast_to(np.diff(rings[..., 0])[:, None], (*shape, rings.shape[1] - 1)),
        np.broadcast_to(np.log(counts)[:, None], shape),
        np.broadcast_to(on_an_axis, shape),
    ]
    return np.concatenate([part.reshape(*shape, -1) for part in parts], 2, dtype=np.float32)


def _network(values: Floats, weights: Weights) -> Floats:
    layers = len(weights) // 2
    for i in range(layers):
        values = values @ weights[f"weight{i}"] + weights[f"bias{i}"]
        values = np.maximum(values, 0) if i < layers - 1 else values
    return values


@cache
def _packaged() -> Weights:
    with np.load(WEIGHTS) as file:
        return dict(file)
