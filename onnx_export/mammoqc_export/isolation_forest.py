"""A fitted isolation forest as an ONNX graph whose output rises for outliers."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import IsolationForest

from mammoqc.arrays import Floats
from mammoqc_export.graph import GraphWriter
from mammoqc_export.parity import check


def export_isolation_forest(forest: IsolationForest, sample: Floats, path: Path) -> float:
    """Write a graph that walks down all trees at once, and check it on `sample`."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> Floats:
        return np.concatenate([getattr(tree, name) for tree in trees])

    def children(side: str) -> Floats:
        """A leaf is its own child, so that a short path waits for the long ones."""
        child = joined(f"children_{side}")
        return np.where(child < 0, np.arange(len(child)), child + np.repeat(roots, sizes))

    depths = np.concatenate([tree.compute_node_depths() - 1 for tree in trees])
    lengths = (depths + _usual_depth(joined("n_node_samples"))) / _usual_depth(forest.max_samples_)

    g = GraphWriter(["batch", forest.n_features_in_])
    left, right = g.ints(*children("left")), g.ints(*children("right"))
    feature = g.ints(*np.maximum(joined("feature"), 0))
    threshold = g.floats(_rounded_down(joined("threshold")))
    shape = g.op("Concat", g.op("Shape", g.INPUT, end=1), g.ints(len(trees)), axis=0)
    node = g.op("Expand", g.ints(*roots), shape)
    for _ in range(max(depths.max(), 1)):
        value = g.op("GatherElements", g.INPUT, g.op("Gather", feature, node), axis=1)
        goes_left = g.op("LessOrEqual", value, g.op("Gather", threshold, node))
        node = g.op("Where", goes_left, g.op("Gather", left, node), g.op("Gather", right, node))
    length = g.op("ReduceMean", g.op("Gather", g.floats(lengths), node), g.ints(1), keepdims=0)
    outlierness = g.op("Exp", g.op("Mul", length, g.floats(-np.log(2))))
    g.save(path, {outlierness: ["batch"]})
    return check(path, sample, {"outlierness": -forest.score_samples(sample)}, "scikit-learn")


def _usual_depth(points: ArrayLike) -> Floats:
    """The mean depth of a leaf in a random tree over this many points."""
    n = np.asarray(points, np.float64)
    many = 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma) - 2 * (n - 1) / n
    return np.where(n > 2, many, n - 1)


def _rounded_down(thresholds: Floats) -> Floats:
    """The float32 thresholds that send every float32 value the way the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
