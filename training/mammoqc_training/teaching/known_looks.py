"""Fitting the looks of an archive, outside which a model trusts only the general networks."""

import numpy as np
from sklearn.cluster import KMeans

from mammoqc.arrays import Floats
from mammoqc.calibration.familiarity import KnownLooks

MOST_GROUPS = 12
IMAGES_PER_GROUP = 60
SHRINKAGE = 0.1  # of the covariance, toward independent features
LEAST_SPREAD = 1e-2  # the grey of air, for one, may never vary
KNOWN_SHARE = 0.98  # of the archive's images lie inside the edge of its looks


def fit_known_looks(training: Floats, held_out: Floats, seed: int) -> KnownLooks:
    """Each argument has a row of `Estimate.looks` for each image."""
    spread = training.std(0) + LEAST_SPREAD
    count = int(np.clip(len(training) // IMAGES_PER_GROUP, 1, MOST_GROUPS))
    groups = KMeans(count, n_init=3, random_state=seed).fit(training / spread)
    within = np.cov((training / spread - groups.cluster_centers_[groups.labels_]).T)
    variances, axes = np.linalg.eigh(within + SHRINKAGE * np.eye(len(spread)))
    whitening = axes / np.sqrt(variances)

    def known(edge: float) -> KnownLooks:
        return KnownLooks(
            whitening=(whitening / spread[:, None] / edge).tolist(),
            centres=(groups.cluster_centers_ @ whitening / edge).tolist(),
        )

    return known(float(np.quantile(list(map(known(1).unfamiliarity, held_out)), KNOWN_SHARE)))
