import numpy as np
import pytest

from mammoqc_training.teaching.doubts import fit_doubts


def estimates(outliers):
    odds = [*np.linspace(-8, -2, 100 - outliers), *np.linspace(5, 15, outliers)]
    return [{"artefacts": value, "novelty": 0.4 + i / 1000} for i, value in enumerate(odds)]


def test_the_backbone_sees_the_most_suspect_of_a_clean_archive():
    start, end = fit_doubts(estimates(outliers=0))["artefacts"]
    assert (start, end) == pytest.approx((-2.48, -2.3))


def test_many_outliers_do_not_keep_likely_faults_from_the_backbone():
    start, end = fit_doubts(estimates(outliers=15))["artefacts"]
    assert start <= 0 < end < 5
