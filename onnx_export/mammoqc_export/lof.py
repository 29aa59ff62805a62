"""A fitted local outlier factor as an ONNX graph whose output rises for outliers."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper
from sklearn.neighbors import LocalOutlierFactor

from mammoqc.arrays import Floats
from mammoqc_export.graph import GraphWriter
from mammoqc_export.parity import check

EPSILON = 1e-10  # scikit-learn's guard against a distance of zero


class _Writer(GraphWriter):
    def doubles(self, values: Floats | float) -> str:
        """The score jumps where round-off swaps two neighbours, so float32 will not do."""
        return self.tensor(numpy_helper.from_array(np.asarray(values, np.float64)))

    def smallest(self, rows: str, count: int) -> tuple[str, str]:
        """The smallest values of each row, and their places."""
        values = self.op("TopK", rows, self.ints(count), largest=0)
        self._nodes[-1].output.append(places := f"{values}_places")
        return values, places


def export_lof(lof: LocalOutlierFactor, points: Floats, sample: Floats, path: Path) -> float:
    """Write the graph of a novelty detector fitted on `points`, and check it on `sample`."""
    distances, neighbours = lof.kneighbors()
    radius = distances[:, -1]
    density = 1 / (np.maximum(distances, radius[neighbours]).mean(1) + EPSILON)
    centre = points.mean(0, dtype=np.float64)
    centred = points - centre

    g = _Writer(["batch", points.shape[1]])

    def mean(values: str) -> str:
        return g.op("ReduceMean", values, g.ints(1), keepdims=0)

    x = g.op("Sub", g.op("Cast", g.INPUT, to=TensorProto.DOUBLE), g.doubles(centre))
    lengths = g.op("Add", g.op("ReduceSumSquare", x, g.ints(1)), g.doubles((centred**2).sum(1)))
    squared = g.op("Add", lengths, g.op("MatMul", x, g.doubles(-2 * centred.T)))
    nearest, which = g.smallest(squared, lof.n_neighbors_)
    reach = g.op("Sqrt", g.op("Max", nearest, g.op("Gather", g.doubles(radius**2), which)))
    sparsity = g.op("Add", mean(reach), g.doubles(EPSILON))
    factor = g.op("Mul", mean(g.op("Gather", g.doubles(density), which)), sparsity)
    outlierness = g.op("Cast", factor, to=TensorProto.FLOAT)
    g.save(path, {outlierness: ["batch"]})
    expected = -lof.score_samples(sample.astype(np.float64))
    return check(path, sample, {"outlierness": expected}, "scikit-learn")
