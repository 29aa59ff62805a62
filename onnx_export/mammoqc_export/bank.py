"""Nearest-neighbour search in a bank of patches, as an ONNX graph."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

from mammoqc.arrays import Floats
from mammoqc_export.graph import GraphWriter


def export_bank(mean: Floats, projection: Floats, patches: Floats, path: Path) -> None:
    """The graph gives each patch's distance to the bank, and the mean patch of each image."""
    g = GraphWriter(["batch", "patch", len(mean)])
    projected = g.op("MatMul", g.op("Sub", g.INPUT, g.floats(mean)), g.floats(projection))
    unit = g.op("Div", projected, g.op("ReduceL2", projected, g.ints(2)))
    stored = g.tensor(numpy_helper.from_array(patches.T.astype(np.float16)))
    similarity = g.op("MatMul", unit, g.op("Cast", stored, to=TensorProto.FLOAT))
    distances = g.op("Sub", g.floats(1), g.op("ReduceMax", similarity, g.ints(2), keepdims=0))
    summary = g.op("ReduceMean", unit, g.ints(1), keepdims=0)
    g.save(path, {distances: ["batch", "patch"], summary: ["batch", projection.shape[1]]})
