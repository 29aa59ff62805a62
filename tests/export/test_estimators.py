import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from mammoqc.inference.runtime import Runtime
from mammoqc_export.isolation_forest import export_isolation_forest
from mammoqc_export.lof import export_lof
from mammoqc_export.ocsvm import export_ocsvm
from mammoqc_export.parity import ExportMismatch

OFFSETS = pytest.mark.parametrize("offset", [0, 5000], ids=["near zero", "far from zero"])


def cloud(seed, offset, count=400, spread=1.0):
    return (offset + np.random.default_rng(seed).normal(0, spread, (count, 24))).astype(np.float32)


def run(path, vectors):
    return Runtime().load(path)(vectors)[0]


@OFFSETS
def test_the_svm_flips_no_decision(tmp_path, offset):
    points, unseen = cloud(0, offset), cloud(1, offset, 2000)
    svm = OneClassSVM(nu=0.1, gamma=1 / 24).fit(points)
    export_ocsvm(svm, points, tmp_path / "svm.onnx")
    got = run(tmp_path / "svm.onnx", unseen)
    assert 100 < (got > 0).sum() < 1000
    assert np.array_equal(got > 0, svm.predict(unseen) == -1)
    assert got == pytest.approx(-svm.decision_function(unseen), abs=1e-4)


@OFFSETS
def test_the_forest_takes_every_turn_that_scikit_learn_takes(tmp_path, offset):
    points, unseen = cloud(0, offset), cloud(1, offset, spread=1.5)
    forest = IsolationForest(random_state=0).fit(points)
    export_isolation_forest(forest, points, tmp_path / "if.onnx")
    got = run(tmp_path / "if.onnx", unseen)
    assert got == pytest.approx(-forest.score_samples(unseen), abs=1e-6)


def test_a_forest_of_identical_points_has_only_roots(tmp_path):
    points = np.ones((50, 4), np.float32)
    forest = IsolationForest(random_state=0).fit(points)
    assert export_isolation_forest(forest, points, tmp_path / "if.onnx") < 1e-6


@OFFSETS
def test_the_outlier_factor_finds_the_same_neighbours(tmp_path, offset):
    points, unseen = cloud(0, offset), cloud(1, offset, spread=1.5)
    lof = LocalOutlierFactor(novelty=True).fit(points.astype(float))
    export_lof(lof, points, points, tmp_path / "lof.onnx")
    got = run(tmp_path / "lof.onnx", unseen)
    assert got == pytest.approx(-lof.score_samples(unseen.astype(float)), rel=1e-5)


def test_an_svm_that_the_graph_cannot_express_stops_the_export(tmp_path):
    svm = OneClassSVM(kernel="poly", gamma=0.1).fit(cloud(0, 0))
    with pytest.raises(ExportMismatch, match=r"svm\.onnx does not match scikit-learn"):
        export_ocsvm(svm, cloud(0, 0), tmp_path / "svm.onnx")


def test_another_distance_stops_the_export(tmp_path):
    lof = LocalOutlierFactor(novelty=True, metric="manhattan").fit(cloud(0, 0))
    with pytest.raises(ExportMismatch):
        export_lof(lof, cloud(0, 0), cloud(1, 0), tmp_path / "lof.onnx")
