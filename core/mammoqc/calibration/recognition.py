"""Telling from an image's looks which known device took it, for files that name none."""

from collections.abc import Mapping

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.calibration.profile import Moments, Signals

_SIGNALS = ("levels", "features")
_SHRINKAGE = 0.2  # of the covariance toward its diagonal, as a device may have few patients
_LEAST_SPREAD = 1e-2  # the grey of air, for one, may never vary
_IMAGE_VARIANCE = 2  # profiles are of patients, whose single images vary more
_FARTHEST = 6  # mean squared deviation, in spreads; past it the device is another one


def device_chances(
    profiles: Mapping[str, Mapping[str, Moments]], signals: Signals
) -> dict[str, float]:
    """The chance of each device. Empty if the image is like none of them."""
    known = {name: found for name, found in profiles.items() if found.keys() >= set(_SIGNALS)}
    if not known or not all(np.isfinite(signals[signal]).all() for signal in _SIGNALS):
        return {}
    distances = sum(
        _squared_distances([found[signal] for found in known.values()], signals[signal])
        for signal in _SIGNALS
    )
    if np.min(distances) > _FARTHEST * sum(len(signals[signal]) for signal in _SIGNALS):
        return {}
    weights = np.array([found["levels"].count for found in known.values()], np.float64)
    weights *= np.exp((np.min(distances) - distances) / 2)
    return dict(zip(known, (weights / weights.sum()).tolist(), strict=True))


def _squared_distances(devices: list[Moments], vector: Floats) -> Floats:
    """Mahalanobis distances to each device's mean, by the covariance that they share."""
    covariances = np.array([device.covariance for device in devices])
    shared = np.average(covariances, 0, [device.count for device in devices]) * _IMAGE_VARIANCE
    diagonal = np.diag(_SHRINKAGE * np.diag(shared) + _LEAST_SPREAD**2)
    gaps = np.array([device.mean for device in devices]) - vector
    solved = np.linalg.solve((1 - _SHRINKAGE) * shared + diagonal, gaps.T)
    return np.asarray((gaps * solved.T).sum(1))
