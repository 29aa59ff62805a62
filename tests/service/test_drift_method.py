"""The method alone, on drawn studies."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.calibration.fitting import fit_calibration
from mammoqc.calibration.profile import Moments, profile, signals
from mammoqc.calibration.scoring import Device
from mammoqc.detectors import Panel
from mammoqc.imaging.levels import LEVELS, grey_levels
from mammoqc.imaging.preprocessing import prepare
from mammoqc.inference.runtime import Runtime
from mammoqc.mammogram import Header, Mammogram, Pose
from mammoqc_service.drift import silence
from mammoqc_service.drift.tracker import FULL_BASELINE, WINDOW, Tracker
from mammoqc_training.measuring import measure
from testkit.drawn import Clinic
from testkit.images import phantom

MONDAY = date(2024, 1, 1).toordinal()


def feed(tracker, samples, calibration=None):
    """How many images it took to shift, or None if it never did."""
    shifted_at = None
    for count, sample in enumerate(samples, 1):
        if sample.model != tracker.finding.model:
            tracker.meet(sample.model, calibration)
        tracker.add(sample)
        shifted_at = shifted_at or (count if tracker.finding.shifted else None)
    return shifted_at


def calibrated(samples):
    pairs = ((s.study, {"levels": s.levels, "features": s.features}) for s in samples)
    return Device(images=0, patients=0, shifts={}, suspect=[], profile=profile(pairs))


@pytest.fixture
def clinic():
    return Clinic(1000)


@pytest.fixture
def tracker(clinic):
    tracker = Tracker()
    assert not feed(tracker, clinic.studies(60))
    assert tracker.finding.distances.keys() == {"levels", "features", "score"}
    return tracker


@pytest.mark.parametrize(
    ("change", "key"),
    [({"contrast": 1}, "levels"), ({"features": 2}, "features:m"), ({"score": 0.7}, "score:m")],
)
def test_each_signal_shows_its_change_within_200_images(tracker, clinic, change, key):
    assert feed(tracker, clinic.studies(50, **change))
    assert tracker.finding.shifted == [key]


def test_a_shift_says_what_moved_and_lasts_until_the_device_is_mended(tracker, clinic):
    feed(tracker, clinic.studies(120, contrast=2))
    moved = tracker.finding.movements
    assert tracker.finding.shifted == ["levels"]
    assert moved["shadows"] < -1 < moved["brightness"] < 1 < moved["contrast"]
    feed(tracker, clinic.studies(WINDOW + 5))
    assert not tracker.finding.shifted
    assert not feed(tracker, clinic.studies(40))


def test_an_accepted_shift_is_the_new_normal(tracker, clinic):
    assert feed(tracker, clinic.studies(15, contrast=3))
    tracker.accept()
    assert not feed(tracker, clinic.studies(40, contrast=3))
    assert feed(tracker, clinic.studies(30))


def test_slow_drift_adds_up_against_a_baseline_that_has_stopped_growing(tracker, clinic):
    assert not feed(tracker, clinic.studies(FULL_BASELINE - 5))
    full = tracker.baseline.moments["levels"]
    creeping = (sample for step in range(100) for sample in clinic.studies(1, contrast=step / 100))
    assert feed(tracker, creeping)
    assert tracker.baseline.moments["levels"] == full


def test_a_run_of_implants_is_no_shift(clinic):
    tracker = Tracker()
    feed(tracker, clinic.studies(60, implants=0))
    assert not feed(tracker, [*clinic.studies(4, implants=1), *clinic.studies(12, implants=0)])


def test_one_image_sent_over_and_over_is_no_shift(clinic):
    sample, tracker = next(clinic.studies(1)), Tracker()
    assert not feed(tracker, (replace(sample, study=None) for _ in range(120)))
    assert set(tracker.finding.distances.values()) == {0}
    assert len(tracker.window) == 30


def test_a_change_of_model_is_no_shift_and_hides_none(tracker, clinic):
    other = {"model": "n", "features": 5, "score": 2}
    rolling = (s for _ in range(5) for how in ({}, other) for s in clinic.studies(1, **how))
    assert not feed(tracker, [*rolling, *clinic.studies(30, **other)])
    assert feed(tracker, clinic.studies(20, model="o", contrast=2))
    feed(tracker, clinic.studies(5, model="p", contrast=2))
    assert tracker.finding.shifted == ["levels"]


def test_a_device_that_changed_since_its_calibration_shifts_without_any_history(clinic):
    calibration = calibrated(clinic.studies(40))
    assert not feed(Tracker(), clinic.studies(30), calibration)
    assert feed(Tracker(), clinic.studies(30, contrast=2), calibration)


def test_a_calibration_without_profiles_still_says_what_scores_to_expect(clinic):
    calibration = Device(images=200, patients=50, shifts={"novelty": 0.1}, suspect=[])
    assert not feed(Tracker(), clinic.studies(40), calibration)
    assert not feed(Tracker(), clinic.studies(40, score=-0.25), calibration)
    assert feed(Tracker(), clinic.studies(40, score=1), calibration)


@pytest.mark.parametrize("stale", [False, True])
def test_a_new_model_s_calibration_is_used_only_if_it_fits_the_device(tracker, clinic, stale):
    calibration = calibrated(clinic.studies(40, contrast=3 * stale, features=3 * stale))
    assert not feed(tracker, clinic.studies(15, model="n"), calibration)
    assert ("features" in tracker.finding.distances) != stale


@given(st.lists(st.tuples(*[st.floats(-1e3, 1e3)] * 3), min_size=2, max_size=20), st.data())
def test_moments_add_up(rows, data):
    cut = data.draw(st.integers(1, len(rows) - 1))
    added, whole = Moments.of(rows[:cut]) + Moments.of(rows[cut:]), Moments.of(rows)
    assert added.count == whole.count
    np.testing.assert_allclose(added.mean, whole.mean, atol=1e-6)
    np.testing.assert_allclose(added.covariance, whole.covariance, atol=1e-6)


def test_a_calibration_s_profile_is_of_what_the_service_sees(model):
    frames = [Mammogram(Header(device="A"), phantom(i), 0.42, Pose(640, 512)) for i in range(6)]
    manifest = model.bundle.manifest
    panel = Panel(manifest.detectors, model.bundle.folder, Runtime())
    measured = measure(panel, ((prepare(one), str(i)) for i, one in enumerate(frames)), 6)
    fitted = fit_calibration(measured, manifest.calibration.fusion, 0.02).devices["A"].profile
    seen = [signals(one.levels, one.features) for one in model.assess(frames)]
    for name in ("levels", "features"):
        mean = np.mean([one[name] for one in seen], axis=0)
        np.testing.assert_allclose(fitted[name].mean, mean, atol=1e-3)


def test_a_profile_does_not_describe_a_few_patients(clinic):
    assert calibrated(clinic.studies(4)).profile == {}


def test_grey_levels_follow_the_image():
    def levels(pixels):
        case = prepare(Mammogram(Header(), pixels.astype(np.uint8), 0.42, Pose(*pixels.shape)))
        return dict(zip(LEVELS, grey_levels(case), strict=True))

    plain, halved = levels(phantom(1)), levels(phantom(1) / 2 + 10)
    assert halved["brightness"] == pytest.approx(plain["brightness"] / 2 + 10, abs=2)
    assert halved["contrast"] == pytest.approx(plain["contrast"] - np.log(2), abs=0.1)
    assert (plain["background"], halved["background"]) == (0, 10)
    assert np.isfinite(list(levels(np.zeros((640, 512))).values())).all()


def weeks(numbers, weekdays=range(5)):
    return [7 * week + weekday for week in numbers for weekday in weekdays]


@pytest.mark.parametrize(
    ("days", "silent_on"),
    [
        pytest.param(weeks([0]), 9, id="a first weekend: Monday and Tuesday must pass"),
        pytest.param([*weeks(range(4)), 28], 31, id="broken on Monday night"),
        pytest.param([*weeks(range(4)), 26], 30, id="one Saturday clinic is no habit"),
        pytest.param(weeks(range(4), range(7)), 30, id="every day"),
        pytest.param(weeks(range(4), [2]), 38, id="Wednesdays: two must pass"),
        pytest.param(weeks([0, 1, 4, 5]), 44, id="one breakdown is no habit"),
        pytest.param(weeks([0, 3, 6]), 71, id="a van, away for two weeks in three"),
        pytest.param([0, 1], None, id="a visitor"),
    ],
)
def test_silence_allows_for_a_device_s_habits(days, silent_on):
    found = silence.silent_from([MONDAY + day for day in days], 2)
    assert (found and found - MONDAY) == silent_on


def test_old_habits_are_forgotten():
    assert silence.remember([MONDAY, MONDAY + 100], MONDAY + 200) == [MONDAY + 100, MONDAY + 200]
