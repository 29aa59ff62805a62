"""Dead or stuck pixels of the detector: in a row, in a column, or in a cluster."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from mammoqc.arrays import Gray, Mask
from mammoqc.detail import Box, Defect, DefectKind

MOST_DEFECTS = 16  # of each kind
_SAMPLES = 180  # along a line that crosses the frame, so about 1.5 mm apart
_RUN, _LEAST_HITS = 20, 18  # samples; no vessel keeps to one column of pixels for so long
_BESIDE = 3  # pixels from a line to the good ones that it is compared with
_BORDER = 0.01  # of the frame; detectors and film scanners leave lines of their own there
_TIMES_NOISE, _LEAST_STEP = 1.2, 14  # grey levels; the streaks of a film scanner are fainter
_CLEAR_STEP = 40  # likewise for a line in the air, and for a cluster
_CLUSTER_PIXELS = (4, 900)
_CLUSTER_REACH = 32
_CANDIDATES = 48


def find_defects(fine: Gray, breast: Mask, area: Box) -> tuple[Defect, ...]:
    """`fine` and `breast` each cover `area` of the stored image."""
    boxes: dict[DefectKind, Iterator[Box]] = {
        "column": _columns(fine, breast),
        "row": ((y, x, height, width) for x, y, width, height in _columns(fine.T, breast.T)),
        "cluster": _clusters(fine, breast),
    }
    size = np.array(area[2:])
    scale = np.tile(size / fine.shape[::-1], 2)
    defects = []
    for kind, found in boxes.items():
        for box in islice(found, MOST_DEFECTS):
            x, y, width, height = np.rint(box * scale).astype(int).tolist()
            across = min(x, size[0] - x - width) if kind != "row" else 0
            down = min(y, size[1] - y - height) if kind != "column" else 0
            stored = area[0] + x, area[1] + y, width, height
            defects.append(Defect(kind=kind, box=stored, from_edges=(across, down)))
    return tuple(defects)


def without_lines(breast: Mask, defects: tuple[Defect, ...], area: Box) -> Mask:
    """The mask, which covers `area`, less the whole length of each faulty row and column."""
    sound = breast.copy()
    for defect in defects:
        if defect.kind != "cluster":
            axis, lines = (0, sound.T) if defect.kind == "column" else (1, sound)
            start, scale = defect.box[axis] - area[axis], len(lines) / area[2 + axis]
            lines[int(start * scale) : int((start + defect.box[2 + axis]) * scale) + 1] = False
    return sound


def _columns(image: Gray, breast: Mask) -> Iterator[Box]:
    """Columns that differ from the pixels on both sides, in a long run of sampled rows."""
    step = max(max(image.shape) // _SAMPLES, 1)
    if image.strides[1] == 1:
        sample = np.ascontiguousarray(image[::step])
    else:  # gathered in the order in which it lies in memory
        sample = cv2.transpose(np.ascontiguousarray(image.T[:, ::step]))
    left, middle, right = (
        sample[:, start : sample.shape[1] - 2 * _BESIDE + start]
        for start in (0, _BESIDE, 2 * _BESIDE)
    )
    standing = cv2.max(
        cv2.subtract(middle, cv2.max(left, right)), cv2.subtract(cv2.min(left, right), middle)
    )
    uneven = cv2.absdiff(left, right)
    thin = uneven[:, ::8]
    inside = cv2.resize(breast.astype(np.uint8), thin.shape[::-1], interpolation=cv2.INTER_NEAREST)
    least = max(_TIMES_NOISE * cv2.mean(thin, inside)[0], _LEAST_STEP)
    hits = cv2.threshold(standing, least, 1, cv2.THRESH_BINARY)[1]
    counts = cv2.reduce(hits, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0]
    border = round(_BORDER * len(counts))
    at = border + np.flatnonzero(counts[border : len(counts) - border] >= _LEAST_HITS)
    if not len(at):
        return

    in_breast = inside[:, at // 8] > 0
    # Beside the edge of a paddle or a film, one side is brighter than the other.
    clear = (standing[:, at] > _CLEAR_STEP) & (standing[:, at] > uneven[:, at])
    marked = (hits[:, at] > 0) & (in_breast | clear)
    runs = cv2.boxFilter(
        (marked & in_breast).astype(np.uint8),
        -1,
        (1, _RUN),
        normalize=False,
        borderType=cv2.BORDER_CONSTANT,
    )
    stuck = (np.ptp(middle[:, at], 0) == 0) & (marked.sum(0) >= _LEAST_HITS)
    faulty = np.flatnonzero((runs.max(0) >= _LEAST_HITS) | (marked.mean(0) > 0.8) | stuck)
    for group in np.split(faulty, np.flatnonzero(np.diff(at[faulty]) > _BESIDE) + 1):
        if len(group):
            rows = np.flatnonzero(marked[:, group].any(1)) * step
            first, last = at[group[[0, -1]]] + _BESIDE
            yield first, rows[0], last - first + 1, rows[-1] - rows[0] + 1


def _clusters(image: Gray, breast: Mask) -> Iterator[Box]:
    """Small, wholly black or white spots in the breast, whose edges are abrupt."""
    inner = cv2.erode(breast.astype(np.uint8), np.ones((15, 15), np.uint8), borderValue=0)
    x, y, width, height = cv2.boundingRect(inner)
    down, across = np.divide(image.shape, inner.shape)
    top, left = round(y * down), round(x * across)
    part = image[top : top + int(height * down) : 2, left : left + int(width * across) // 8 * 8]
    if not part.size:
        return
    extreme = (np.add(part, 1, order="C") < 2).view(np.uint64)  # of 255 or 0, by eight pixels
    inside = cv2.resize(
        inner[y : y + height, x : x + width], extreme.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    found = cv2.bitwise_and((extreme != 0).view(np.uint8), inside)
    # A dead line, or tissue that the window has clipped, reaches further than any cluster.
    for axis in (0, 1):
        found[(found.sum(axis, keepdims=True) > 0.25 * found.shape[axis]) & (found > 0)] = 0
    outlines, _ = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines[:_CANDIDATES]:
        column, row = (int(n) for n in outline[0, 0])
        first = int(extreme[row, column : column + 1].view(bool).argmax())
        if box := _cluster_at(image, left + 8 * column + first, top + 2 * row):
            yield box


def _cluster_at(image: Gray, x: int, y: int) -> Box | None:
    left, top = max(x - _CLUSTER_REACH, 0), max(y - _CLUSTER_REACH, 0)
    near = image[top : y + _CLUSTER_REACH, left : x + _CLUSTER_REACH]
    apart = cv2.absdiff(near, np.full_like(near, image[y, x]))
    labels = cv2.connectedComponents((apart < _CLEAR_STEP / 2).astype(np.uint8))[1]
    spot = (labels == labels[y - top, x - left]).astype(np.uint8)
    across, down, width, height = cv2.boundingRect(spot)
    small = min(width, height) > 1 and max(width, height) < _CLUSTER_REACH - 1
    if not small or not _CLUSTER_PIXELS[0] <= np.sum(apart[spot > 0] == 0) <= _CLUSTER_PIXELS[1]:
        return None
    # A calcification or a clip fades into the tissue over some pixels.
    grown = [cv2.dilate(spot, np.ones((size, size), np.uint8)) for size in (3, 9, 13)]
    rim, around = apart[grown[0] > spot].mean(), apart[grown[2] > grown[1]].mean()
    abrupt = around > _CLEAR_STEP and rim > 0.85 * around
    return (left + across, top + down, width, height) if abrupt else None
