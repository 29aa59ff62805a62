from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.calibration.fitting import Sample, fit_calibration
from mammoqc.calibration.fusion import FULL
from mammoqc.calibration.scale import Scale

NAMES = FULL.names


def images(count, device="a", seed=0, shape="normal", **lift):
    """Four of each patient. Raw values lie about -5, plus `lift` for the named detectors."""
    random = np.random.default_rng([seed, *device.encode()])
    return [
        Sample(
            {name: getattr(random, shape)(-5) + lift.get(name, 0) for name in NAMES},
            device,
            f"{device}{i // 4}",
        )
        for i in range(count)
    ]


def flag_rate(calibration, samples):
    scores = [calibration.combine(calibration.scores(s.raws, s.device)) for s in samples]
    return np.mean(np.array(scores) >= calibration.threshold)


def test_a_score_is_minus_log10_of_the_share_that_scores_higher():
    scale = Scale.fit(np.random.default_rng(0).exponential(size=20_000))
    for share in (0.5, 0.1, 0.01, 1e-6):
        assert scale(-np.log(share)) == pytest.approx(-np.log10(share), rel=0.06)


@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 3)), min_size=1, max_size=200))
def test_a_scale_rises_and_never_saturates(values):
    scale = Scale.fit(np.array(values))
    scores = [scale(raw) for raw in [*sorted(values), 2e6, 4e6]]
    assert np.isfinite(scores).all()
    assert scores == sorted(scores)
    assert 0 <= scores[0] <= scores[-3] < scores[-2] < scores[-1]


def test_a_value_that_most_images_share_scores_zero():
    scale = Scale.fit(np.array([0.0] * 490 + [1, 1, 1, 1, 1, 2, 2, 3, 3, 5]))
    assert scale(0) == 0
    assert scale(5) > scale(1) > 0


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_the_stated_share_of_ordinary_images_is_flagged(share):
    calibration = fit_calibration(images(3000, shape="logistic"), FULL, share)
    rate = flag_rate(calibration, images(5000, seed=1, shape="logistic"))
    assert rate == pytest.approx(share, rel=0.3)


def test_a_tail_that_thins_out_faster_than_the_scale_assumes_gets_fewer_flags():
    calibration = fit_calibration(images(3000), FULL, 0.02)
    assert 0.01 < flag_rate(calibration, images(5000, seed=1)) < 0.02


def test_the_archives_own_outliers_do_not_raise_the_threshold():
    calibration = fit_calibration(images(3000) + images(150, seed=2, artefacts=9), FULL, 0.02)
    assert calibration.set_aside == pytest.approx(150, abs=25)
    without = flag_rate(fit_calibration(images(3000), FULL, 0.02), images(5000, seed=1))
    assert flag_rate(calibration, images(5000, seed=1)) == pytest.approx(without, rel=0.15)


@pytest.mark.parametrize("sure", NAMES)
def test_quiet_detectors_cannot_drown_one_that_is_sure(sure):
    calibration = fit_calibration(images(1000), FULL, 0.02)
    scores = calibration.scores(dict.fromkeys(NAMES, -10) | {sure: 3}, "a")
    assert calibration.combine(scores) > calibration.threshold
    assert sure in calibration.reasons(scores)


def test_a_device_with_habits_is_flagged_like_the_others_and_an_unseen_one_is_pooled():
    calibration = fit_calibration(images(2000) + images(400, "b", artefacts=1.2), FULL, 0.02)
    assert flag_rate(calibration, images(3000, "b", seed=1, artefacts=1.2)) < 0.035
    assert flag_rate(calibration, images(3000, "new", artefacts=1.2)) > 0.04
    assert calibration.warnings("b") == []
    assert "pooled" in calibration.warnings("new")[0]


def test_a_file_that_names_no_device_gets_the_shift_of_the_one_that_it_looks_like():
    random = np.random.default_rng(0)

    def looks(mean):
        return {"levels": random.normal(mean, 1, 7), "features": random.normal(mean, 1, 12)}

    plain = [replace(sample, signals=looks(0)) for sample in images(2000)]
    lifted = [replace(sample, signals=looks(3)) for sample in images(400, "b", artefacts=1.2)]
    calibration = fit_calibration(plain + lifted, FULL, 0.02)
    raws = dict.fromkeys(NAMES, -3)
    own, pooled = calibration.scores(raws, "b"), calibration.scores(raws, None)
    assert own["artefacts"] < pooled["artefacts"] - 0.5
    assert calibration.scores(raws, None, looks(3)) == pytest.approx(own)
    assert "looks like" in calibration.warnings(None, looks(3))[0]
    assert calibration.scores(raws, None, looks(20)) == pooled
    assert calibration.scores(raws, "new", looks(3)) == pooled


def test_a_small_device_cannot_hide_its_outliers():
    implants = images(4, "b", seed=3, artefacts=8, novelty=5)
    calibration = fit_calibration(images(1000) + images(4, "b") + implants, FULL, 0.02)
    assert flag_rate(calibration, implants) == 1


def test_a_faulty_device_does_not_become_its_own_normal():
    calibration = fit_calibration(images(1000) + images(250, "b", artefacts=7), FULL, 0.02)
    assert calibration.devices["b"].suspect == ["artefacts"]
    assert "Have the device checked" in calibration.warnings("b")[0]
    assert flag_rate(calibration, images(500, "b", seed=1, artefacts=7)) > 0.95
    assert flag_rate(calibration, images(3000, seed=1)) < 0.04


@pytest.mark.parametrize("device", ["a", ""])
def test_a_faulty_device_is_noticed_with_nothing_to_compare_it_to(device):
    calibration = fit_calibration(images(400, device, artefacts=7), FULL, 0.02)
    assert "Have the device checked" in calibration.warnings(device or None)[0]


def test_a_small_device_does_not_make_a_suspect_of_the_main_one():
    samples = images(900, novelty=3.2, exposure=3) + images(60, "b")
    assert not any(d.suspect for d in fit_calibration(samples, FULL, 0.02).devices.values())


def test_few_images_get_no_shorter_tail_than_the_starter_and_many_keep_their_own():
    wide = [replace(s, raws={n: 5 * raw for n, raw in s.raws.items()}) for s in images(400)]
    general = fit_calibration(wide, FULL, 0.02).as_general()
    least = general.scales["artefacts"].raw_per_decade

    def tail(count):
        calibration = fit_calibration(images(count), FULL, 0.02, general=general)
        return calibration.scales["artefacts"].raw_per_decade

    assert tail(400) < least == tail(40)
