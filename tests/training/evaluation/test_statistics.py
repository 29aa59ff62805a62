import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics

from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.resampling import Resampler, figure

# Few distinct scores, so that ties are the rule.
IMAGES = st.lists(
    st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 6)), min_size=2
).filter(lambda images: len({outlier for _, outlier, _ in images}) == 2)


@given(IMAGES, st.integers(0, 20))
def test_every_resample_agrees_with_scikit_learn(images, draw):
    score, outlier, patient = map(np.array, zip(*images, strict=True))
    resampler = Resampler(patient)
    ranking = Ranking(score.astype(float), outlier, ~outlier, resampler)
    times = resampler.totals(np.ones(len(score)), np.arange(len(score)), len(score))[:, draw]
    y, s = np.repeat(outlier, times.astype(int)), np.repeat(score, times.astype(int))
    if len(set(y)) < 2:
        assert np.isnan(
            [ranking.auroc()[draw], ranking.auprc()[draw], ranking.max_f1()[draw]]
        ).all()
        return

    assert ranking.auroc()[draw] == pytest.approx(metrics.roc_auc_score(y, s))
    assert ranking.auprc()[draw] == pytest.approx(metrics.average_precision_score(y, s))
    precision, recall, _ = metrics.precision_recall_curve(y, s)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    assert ranking.max_f1()[draw] == pytest.approx(f1.max())
    false, found, _ = metrics.roc_curve(y, s, drop_intermediate=False)
    assert ranking.recall_at(0.25)[draw] == pytest.approx(found[false <= 0.25].max())
    rare = np.where(y, 0.005 / y.sum(), 0.995 / (~y).sum())
    weighted = metrics.average_precision_score(y, s, sample_weight=rare)
    assert ranking.auprc(0.005)[draw] == pytest.approx(weighted)


def test_a_constant_score_is_no_better_than_guessing():
    outlier = np.arange(200) < 10
    ranking = Ranking(np.full(200, -np.inf), outlier, ~outlier, Resampler(range(200)))
    assert (ranking.auroc()[0], ranking.auprc()[0], ranking.recall_at(0.05)[0]) == (0.5, 0.05, 0)


def test_more_images_of_the_same_patients_do_not_narrow_an_interval():
    hits = np.arange(40) < 10

    def rate(patients, repeats):
        found = Resampler(patients).rate(np.repeat(hits, repeats), np.ones(40 * repeats, bool))
        return found["low"], found["high"]

    assert rate(np.repeat(range(40), 4), 4) == rate(range(40), 1)
    assert np.ptp(rate(range(160), 4)) < 0.6 * np.ptp(rate(range(40), 1))


def test_all_of_a_few_is_not_certainty():
    everything = np.ones(12, bool)
    rate = Resampler(np.repeat(range(3), 4)).rate(everything, everything)
    low = pytest.approx(0.025 ** (1 / 3), abs=1e-4)
    assert rate == {"value": 1, "low": low, "high": 1, "count": 12, "of": 12}


def test_intervals_cover_the_truth_though_a_patients_images_are_alike():
    patient = np.repeat(range(120), 4)
    outlier, resampler, truth = patient < 30, Resampler(patient), norm.cdf(1 / np.sqrt(2))
    covered = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        score = outlier + 0.96 * random.normal(size=120)[patient] + 0.28 * random.normal(size=480)
        auroc = figure(Ranking(score, outlier, ~outlier, resampler).auroc())
        covered += auroc["low"] <= truth <= auroc["high"]
    assert 88 <= covered <= 99
