"""Nearest-neighbour search in a bank of patches, as an ONNX graph."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

from mammoqc.arrays import Floats
from mammoqc_export.graph import GraphWriter

LEVELS = 127  # on each side of zero


def as_stored(patches: Floats) -> Floats:
    """Rounded as the graph holds them, a byte to a number."""
    whole, step = _rounded(patches)
    return np.asarray(whole * step)


def export_bank(mean: Floats, projection: Floats, patches: Floats, path: Path) -> None:
    """The graph gives each patch's distance to the bank, and the mean patch of each image."""
    used = np.flatnonzero(projection.any(1))
    span = slice(used[0], used[-1] + 1)
    whole, step = _rounded(patches)
    g = GraphWriter(["batch", "patch", len(mean)])
    features = g.op("Slice", g.INPUT, g.ints(span.start), g.ints(span.stop), g.ints(2))
    centred = g.op("Sub", features, g.floats(mean[span]))
    projected = g.op("MatMul", centred, g.floats(projection[span]))
    unit = g.op("Div", projected, g.op("ReduceL2", projected, g.ints(2)))
    stored = g.op("Cast", g.tensor(numpy_helper.from_array(whole)), to=TensorProto.FLOAT)
    similarity = g.linear(unit, g.op("Mul", stored, g.floats(step)))
    distances = g.op("Sub", g.floats(1), g.op("ReduceMax", similarity, g.ints(2), keepdims=0))
    summary = g.op("ReduceMean", unit, g.ints(1), keepdims=0)
    g.save(path, {distances: ["batch", "patch"], summary: ["batch", projection.shape[1]]})


def _rounded(patches: Floats) -> tuple[Floats, Floats]:
    step = np.abs(patches).max(1, keepdims=True) / LEVELS
    return np.rint(patches / step).astype(np.int8), step
