import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.detectors.frame import EVIDENCE
from mammoqc.simulation import FAULTS, simulate
from mammoqc.simulation.canvas import Canvas
from testkit.cases import case_of
from testkit.images import phantom

CASE = case_of(phantom(5), view="MLO")
CATEGORY_OF = {label: a.category for label, a in enumerate(ARTEFACTS.values(), 1)}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_changes_the_image_where_its_mask_says(name):
    made = simulate(CASE, [name], np.random.default_rng(1), restyle=False)
    change = np.abs(made.mammogram.pixels.astype(int) - CASE.mammogram.pixels)
    labels = set(np.unique(made.labels)) - {ORDINARY, UNSURE}
    if FAULTS[name].of_frame:
        assert not labels
        assert change[CASE.breast].mean() > 8
    else:
        assert {CATEGORY_OF[label] for label in labels} == {FAULTS[name].category}
        marked = np.isin(made.labels, list(labels))
        assert change[marked].mean() > 2
        if FAULTS[name].category != "paddle":  # a paddle presses and magnifies the rest too
            assert change[marked].mean() > 2 * change[made.labels == ORDINARY].mean()


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(list(FAULTS)), st.sampled_from(["CC", "MLO"]))
def test_any_fault_fits_any_breast_and_repeats_with_its_seed(seed, name, view):
    case = case_of(phantom(seed, view), view=view)
    first, second = (simulate(case, [name], np.random.default_rng(seed)) for _ in range(2))
    assert np.array_equal(first.mammogram.pixels, second.mammogram.pixels)
    assert first.mammogram.pixels.shape == first.labels.shape == case.breast.shape


def test_looks_and_ordinary_things_are_not_labelled():
    for seed in range(10):
        made = simulate(CASE, [], np.random.default_rng(seed))
        assert not np.array_equal(made.mammogram.pixels, CASE.mammogram.pixels)
        assert (made.labels == ORDINARY).all()


def test_held_out_settings_are_never_trained_on():
    canvases = (Canvas(CASE, np.random.default_rng(0), use) for use in ("training", "held_out"))
    trained, held_out = (np.array([c.vary(10, 20) for _ in range(500)]) for c in canvases)
    assert not ((held_out >= trained.min()) & (held_out <= trained.max())).any()
    assert 10 <= held_out.min() < trained.min() < trained.max() < held_out.max() <= 20


def test_every_fault_of_the_frame_has_its_sentence():
    assert {name for name, fault in FAULTS.items() if fault.of_frame} == EVIDENCE.keys()
