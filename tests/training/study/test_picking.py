from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc_training.study.bench import Fold
from mammoqc_training.study.picking import NEVER, choose, pick, union


@given(st.lists(st.integers(0, 4), min_size=1, max_size=300), st.sampled_from([1, 5, 30]))
def test_the_share_is_exact_and_ties_get_the_same_chance(scores, percent):
    score = np.array(scores, float)
    chance = pick(score, np.ones(len(score), bool), percent)
    assert chance.sum() == pytest.approx(max(round(len(score) * percent / 100), 1))
    assert all(len(set(chance[score == value])) == 1 for value in set(scores))
    assert (np.diff(chance[np.argsort(score)]) >= 0).all()


def test_neither_images_outside_the_set_nor_empty_findings_are_picked():
    chance = pick(np.array([9, 1, NEVER, NEVER]), np.array([False, True, True, True]), 100)
    assert chance.tolist() == [0, 1, 0, 0]
    assert union([np.array([1, 0.5, 0]), np.array([1, 0.5, 0])]).tolist() == [1, 0.75, 0]


def test_the_tested_patients_have_no_say_in_the_choice():
    images = np.arange(400)
    held_out, outlier = images < 100, images % 50 == 0
    fold = Fold(pool=images < 200, held_out=held_out, tested=images >= 200)
    bench = SimpleNamespace(folds=[fold], outlier=outlier, counted=images >= 0)
    candidates = {
        "useless": [np.zeros(400)],
        "best elsewhere": [1.0 * (outlier & ~held_out)],
        "best on validation": [1.0 * (outlier & held_out)],
    }
    assert choose(bench, candidates) == ["best on validation"]
    del candidates["best on validation"]
    assert choose(bench, candidates) == ["useless"]
