"""The paper's three estimators, which judge an image by its latent vector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from mammoqc.arrays import Floats
from mammoqc_export.isolation_forest import export_isolation_forest
from mammoqc_export.lof import export_lof
from mammoqc_export.ocsvm import export_ocsvm
from mammoqc_training.settings import TrainSettings

PARITY_VECTORS = 1000


@dataclass(frozen=True)
class Estimator:
    fitted: Any
    vectors: Floats  # that it was fitted on

    @classmethod
    def fit(cls, score: str, vectors: Floats, settings: TrainSettings) -> Self:
        """scikit-learn's defaults. The outlier ratio changes the ranking of the SVM alone."""
        if score.endswith("if"):
            unfitted = IsolationForest(random_state=settings.seed)
        elif score.endswith("lof"):
            unfitted = LocalOutlierFactor(novelty=True)
        else:  # gamma is the default, spelled out because the export needs the number
            gamma = 1 / (vectors.shape[1] * float(vectors.var()) or 1)
            unfitted = OneClassSVM(nu=settings.outlier_ratio, gamma=gamma)
        return cls(unfitted.fit(vectors.astype(np.float64)), vectors)

    def __call__(self, vectors: Floats) -> Floats:
        """The raw values that the exported graph would give."""
        svm = isinstance(self.fitted, OneClassSVM)
        normality = self.fitted.decision_function if svm else self.fitted.score_samples
        return np.asarray(-normality(vectors.astype(np.float64)))

    def export(self, path: Path) -> float:
        """Write the graph, and return how far it is from scikit-learn."""
        sample = self.vectors[:PARITY_VECTORS]
        if isinstance(self.fitted, IsolationForest):
            return export_isolation_forest(self.fitted, sample, path)
        if isinstance(self.fitted, LocalOutlierFactor):
            return export_lof(self.fitted, self.vectors, sample, path)
        return export_ocsvm(self.fitted, sample, path)
