"""Finding copies of a picture among millions, with no model and without comparing all pairs.

Compression and resizing leave the pattern of the tissue: each spot stays brighter or darker than
its surroundings. A sketch holds the signs of that pattern's cosine transform. Mirroring or
inverting a picture changes the signs of whole quarters of the sketch, so a quarter and its
negative count as the same.
"""

from array import array
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from mammoqc.arrays import Gray
from mammoqc.mammogram import Mammogram

Sketches = NDArray[np.uint8]  # sketches, quarters, bytes
Rows = NDArray[np.int64]

_SIDE = 128
_FREQUENCIES = slice(16, 64)  # lower ones show the breast's outline, which many pictures share
_FLAT = 0.7  # grey levels; a spot that differs less from its surroundings counts for less
_LEAST_TEXTURED = 0.01  # of the frame
_QUARTER_BITS = 24 * 24
# Neighbouring frequencies go together, so they are dealt to different keys.
_SHUFFLE = np.arange(_QUARTER_BITS) * 221 % _QUARTER_BITS
_QUARTERS = 4
SKETCH_BYTES = _QUARTERS * _QUARTER_BITS // 8
_KEY_BYTES = np.array([0, 1, 3])  # no two keys share more than one byte
MOST_DISTANCE = 0.3
_MOST_OF_64_BITS = 21
_CHUNK = 50_000


class Index:
    """The sketches of a table's rows."""

    def __init__(self) -> None:
        self._bytes, self._rows = bytearray(), array("q")

    def add(self, row: int, sketched: bytes) -> None:
        self._bytes += sketched
        self._rows.extend([row] * (len(sketched) // SKETCH_BYTES))

    def first_of_group(self, same_digest: Rows) -> Rows:
        """For each row, the first row that shows the same picture.

        `same_digest` gives the first row with the same pixels.
        """
        first, rows, sketches = same_digest.copy(), np.asarray(self._rows), unpack(self._bytes)
        for ones, others in _candidates(sketches):
            apart = first[rows[ones]] != first[rows[others]]
            ones, others = ones[apart], others[apart]
            near = distance(sketches[ones], sketches[others]) <= MOST_DISTANCE
            _join(first, rows[ones[near]], rows[others[near]])
        return first


def sketch(mammogram: Mammogram) -> bytes:
    """One sketch, or two if the picture seems to lie on its side, since that may be wrong."""
    frame = mammogram.pose.undo(mammogram.pixels)  # a copy's margins may have been cut elsewhere
    return _sketch(frame) + (_sketch(frame.T) if mammogram.pose.transposed else b"")


def _sketch(frame: Gray) -> bytes:
    """Empty for a picture with too little texture to be told from another."""
    small = cv2.resize(frame.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6)
    if np.mean(np.abs(detail) > _FLAT) < _LEAST_TEXTURED:
        return b""
    strength = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 1.5) + _FLAT**2)
    signs = cv2.dct(detail / strength)[_FREQUENCIES, _FREQUENCIES] > 0
    quarters = [signs[y::2, x::2].ravel()[_SHUFFLE] for y in (0, 1) for x in (0, 1)]
    return np.packbits(quarters).tobytes()


def unpack(sketched: bytes | bytearray) -> Sketches:
    return np.frombuffer(sketched, np.uint8).reshape(-1, _QUARTERS, _QUARTER_BITS // 8)


def distance(first: Sketches, second: Sketches) -> NDArray[np.float64]:
    """The share of signs that differ: 0 for the same picture, and near 0.5 for unrelated ones."""
    differing = np.bitwise_count(first.view(np.uint64) ^ second.view(np.uint64)).sum(-1)
    return np.asarray(np.minimum(differing, _QUARTER_BITS - differing).mean(-1) / _QUARTER_BITS)


def _candidates(sketches: Sketches) -> Iterator[tuple[Rows, Rows]]:
    """Cut the sketches into 288 keys, sort by each, and pair the neighbours whose key is equal.

    So there are at most 288 pairs for each sketch, however many look alike.
    """
    packed = np.zeros((len(sketches), 8), np.uint8)  # each sketch's number, and a key
    packed.view("<i4")[:, 0] = np.arange(len(sketches))
    for quarter in range(_QUARTERS):
        columns = np.ascontiguousarray(sketches[:, quarter].T)
        sample = sketches.view(np.uint64)[:, quarter - 1, 0].copy()
        for start in range(len(columns)):
            part = columns.take(start + _KEY_BYTES, axis=0, mode="wrap")
            part ^= (part[0] >> 7) * 0xFF  # a key and its negative become one
            packed[:, 4], packed[:, 5], packed[:, 6] = part
            places, keys = np.sort(packed.view("<i8").ravel()).view("<i4").reshape(-1, 2).T
            equal = np.flatnonzero(keys[1:] == keys[:-1])
            ones, others = places[equal], places[equal + 1]
            # Among a million rows many keys are equal by chance. 64 other bits reject those fast.
            differing = np.bitwise_count(sample[ones] ^ sample[others])
            alike = np.flatnonzero(np.minimum(differing, 64 - differing) <= _MOST_OF_64_BITS)
            for chunk in np.array_split(alike, len(alike) // _CHUNK + 1):
                yield ones[chunk], others[chunk]


def _join(first: Rows, ones: Rows, others: Rows) -> None:
    """Unite the groups of each pair, and leave every row pointing to its group's first."""
    while (first[ones] != first[others]).any():
        earlier, later = np.sort([first[ones], first[others]], axis=0)
        np.minimum.at(first, later, earlier)
        while (first[first] != first).any():
            first[:] = first[first]
