"""The paper's method as a competent user would script it. Only its time is of interest.

The weights are random and the SVM is fitted on noise, which changes no step's cost.
"""

from pathlib import Path

import cv2
import numpy as np
import pydicom
import torch
from pydicom.pixels import apply_voi_lut
from skimage.feature import canny
from skimage.transform import hough_line, hough_line_peaks
from sklearn.svm import OneClassSVM

from mammoqc_training.networks.vanilla import vanilla_cvae
from mammoqc_training.paper_settings import NetworkSettings

from .clock import Clock


class Baseline:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        settings = NetworkSettings()
        self._network = vanilla_cvae(settings).eval()
        latents = np.random.default_rng(0).normal(size=(1000, settings.latent))
        self._svm = OneClassSVM(nu=0.005).fit(latents)

    def score(self, path: Path, clock: Clock) -> list[float]:
        with clock("read"):
            ds = pydicom.dcmread(path)
            grey = _windowed(ds)
        with clock("prepare"):
            crop = _cropped(grey, mirrored=ds.get("ImageLaterality") == "R")
        with clock("cvae"):
            scores = self._autoencode(crop)
        with clock("erosion"):
            bright = cv2.threshold(crop, 220, 1, cv2.THRESH_BINARY)[1]
            scores.append(cv2.countNonZero(cv2.erode(bright, np.ones((5, 5)), iterations=5)))
        with clock("pectoral"):
            if ds.get("ViewPosition") != "CC":
                scores.append(_lines_in_muscle(crop))
        return scores

    @torch.no_grad()
    def _autoencode(self, crop: np.ndarray) -> list[float]:
        small = cv2.resize(crop, (256, 512), interpolation=cv2.INTER_AREA)
        image = torch.from_numpy(small)[None, None] / 255
        rebuilt, mean, log_variance = self._network(image)
        kld = 0.5 * (log_variance.exp() + mean**2 - 1 - log_variance).sum()
        svm = self._svm.decision_function(mean.numpy())[0]
        return [float((rebuilt - image).square().sum()), float(kld), float(svm)]


def _windowed(ds: pydicom.Dataset) -> np.ndarray:
    values = apply_voi_lut(ds.pixel_array, ds)
    grey = cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return 255 - grey if ds.PhotometricInterpretation == "MONOCHROME1" else grey


def _cropped(grey: np.ndarray, *, mirrored: bool) -> np.ndarray:
    """The largest object, which leaves the text behind, padded to twice as high as wide."""
    lit = cv2.threshold(grey, 10, 1, cv2.THRESH_BINARY)[1]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(lit)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    x, y, width, height = stats[largest, :4]
    box = np.s_[y : y + height, x : x + width]
    crop = grey[box] * (labels[box] == largest)
    crop = crop[:, ::-1] if mirrored else crop
    half = max(width, (height + 1) // 2)
    return np.pad(crop, ((0, 2 * half - height), (0, half - width)))


def _lines_in_muscle(crop: np.ndarray) -> int:
    image = cv2.resize(crop, (256, 256), interpolation=cv2.INTER_AREA)
    _, angles, distances = hough_line_peaks(*hough_line(canny(image, sigma=5)))
    borders = [
        (distance, angle)
        for distance, angle in zip(distances, angles, strict=True)
        if 5 < distance <= 182 and 10 <= np.rad2deg(angle) <= 70
    ]
    if not borders:
        return 0
    distance, angle = min(borders)
    y, x = np.ogrid[:256, :256]
    edges = cv2.Canny(image, 170, 220) * (x * np.cos(angle) + y * np.sin(angle) < distance)
    lines = cv2.HoughLines(edges, 1, np.pi / 180, 50)
    return 0 if lines is None else len(lines)
