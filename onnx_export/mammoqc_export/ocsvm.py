"""A fitted one-class SVM as an ONNX graph whose output rises for outliers."""

from pathlib import Path

import numpy as np
from sklearn.svm import OneClassSVM

from mammoqc.arrays import Floats
from mammoqc_export.graph import GraphWriter
from mammoqc_export.parity import check


def export_ocsvm(svm: OneClassSVM, sample: Floats, path: Path) -> float:
    """Write the graph of an RBF machine with a numeric gamma, and check it on `sample`."""
    # The kernel sees only differences, so centring changes nothing but float32's round-off,
    # which far from zero is enough to flip decisions.
    centre = svm.support_vectors_.mean(0).astype(np.float32)
    support = svm.support_vectors_ - centre

    g = GraphWriter(["batch", support.shape[1]])
    x = g.op("Sub", g.INPUT, g.floats(centre))
    lengths = g.op("Add", g.op("ReduceSumSquare", x, g.ints(1)), g.floats((support**2).sum(1)))
    squared_distances = g.op("Add", lengths, g.op("MatMul", x, g.floats(-2 * support.T)))
    kernel = g.op("Exp", g.op("Mul", squared_distances, g.floats(-svm.gamma)))
    density = g.op("MatMul", kernel, g.floats(svm.dual_coef_[0]))
    outlierness = g.op("Sub", g.floats(svm.offset_), density)
    g.save(path, {outlierness: ["batch"]})
    return check(path, sample, {"outlierness": -svm.decision_function(sample)}, "scikit-learn")
