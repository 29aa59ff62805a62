"""Parts of a picture that hold no data, as after a failed readout or a broken transfer.

Such a part is even, and ends in a straight edge that runs through the breast along the rows or the
columns. The skin does not: it is curved, and the breast goes on widening behind it.
"""

from typing import NamedTuple

import numpy as np

from mammoqc.arrays import Gray, Mask

# Depths of the part, as shares of the frame. A small paddle leaves a fifth of it unexposed.
LEAST_DEPTH, _LEAST_INSIDE_BREAST = 0.24, 0.08
SHORTEST_EDGE = 28  # working pixels, so about 12 mm
_SAMPLES = 12  # of a line, to tell whether it is even
_RINGING, _BEHIND, _THICK = 8, 8, 24  # pixels from the edge
_EVEN, _LEAST_STEP = 2, 8  # grey levels
_BORDER = 235  # a film's unexposed border is this bright, and has a straight edge too


class BlankPart(NamedTuple):
    rows: slice
    columns: slice
    edge: int  # its length in pixels


def blank_below(
    pixels: Gray,
    body: Mask,
    *,
    least_depth: float = LEAST_DEPTH,
    straightness: float = 0.75,
    span: slice = slice(None),
) -> BlankPart | None:
    """The first blank part that has the body above it, and covers at least the columns of `span`.

    `straightness` is the least length of its edge, over the body's width a little behind it.
    """
    rows = len(pixels)
    for start, stop in _even_runs(pixels[:, span]):
        if start < _THICK + _RINGING or stop - start < _LEAST_INSIDE_BREAST * rows:
            continue
        top, columns = _edge_above(pixels, body, start, straightness)
        if len(columns) < SHORTEST_EDGE:
            continue
        beyond = body[stop + _RINGING :][:_THICK, columns]
        if stop - top >= least_depth * rows or (len(beyond) == _THICK and beyond.mean() > 0.5):
            return BlankPart(slice(top, stop), slice(columns[0], columns[-1] + 1), len(columns))
    return None


def _even_runs(pixels: Gray) -> list[tuple[int, int]]:
    """Where each run of even rows starts and stops. The frame's rim is left out."""
    step = max(pixels.shape[1] // _SAMPLES, 1)
    samples = np.ascontiguousarray(pixels[:, step // 2 :: step].T)
    even = samples.max(0) - samples.min(0) <= _EVEN
    even[1:] &= np.abs(np.diff(samples[0].astype(int))) <= _EVEN
    ends = np.flatnonzero(np.diff(even, prepend=False, append=False)).tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))


def _edge_above(pixels: Gray, body: Mask, start: int, straightness: float) -> tuple[int, Gray]:
    """The row near `start` at which the body ends abruptly in most columns, and those columns."""
    inside = pixels[start + _RINGING : start + 3 * _RINGING : _RINGING // 2]
    level = inside[0].astype(np.int16)
    even = inside.max(0) - inside.min(0) <= _EVEN
    lines = np.arange(start - _RINGING, start + 2)
    below, above, behind = (np.abs(pixels[lines + n] - level) for n in (1, -2, -_BEHIND))
    tissue = body[start - _THICK] & (pixels[start - _THICK] < _BORDER)
    white_across = np.mean(even & (level >= _BORDER)) > 0.95  # such a part counts beside air too
    beside = even & (behind >= _LEAST_STEP)
    abrupt = beside & (above >= np.maximum(behind // 2, _LEAST_STEP)) & (below <= above // 4)
    best = int(abrupt.sum(1).argmax())
    straight = abrupt[best].sum() >= straightness * beside[best].sum()
    return int(lines[best]), np.flatnonzero(abrupt[best] & (tissue | white_across) & straight)
