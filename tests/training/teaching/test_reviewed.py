from pathlib import Path

import numpy as np
import pytest

from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.mammogram import Header
from mammoqc_training.cache import Entry
from mammoqc_training.teaching.reviewed import choose_lessons, mark_patches, with_dismissed
from mammoqc_training.verdicts import Verdicts

CLASS = {name: i for i, name in enumerate(ARTEFACTS, 1)}
ENTRIES = [Entry(Path(str(i)), "", f"d{i:03}", f"p{i}", Header(), False) for i in range(300)]


@pytest.mark.parametrize(
    ("seen", "patches"),
    [
        ({"pacemaker": range(10, 15), "fold": range(30, 50)}, range(10, 15)),  # one of two faults
        ({"fold": range(30, 50)}, range(30, 50)),  # the reviewer changed the category
        ({}, range(84, 90)),  # only the bank sees it
    ],
)
def test_a_verdict_is_placed_where_the_rough_detectors_see_something(seen, patches):
    logits = np.zeros((100, 1 + len(ARTEFACTS)))
    logits[:, ORDINARY] = 8
    for name, where in seen.items():
        logits[where, CLASS[name]] = 12
    labels = mark_patches("pacemaker", logits, np.linspace(0, 1, 100), np.arange(100) < 90)
    assert list(np.flatnonzero(labels == CLASS["pacemaker"])) == list(patches)
    assert set(labels[:10]) == {ORDINARY}
    assert set(labels[90:]) == {UNSURE}
    assert all(ORDINARY not in labels[where] for where in seen.values())


def test_only_categories_that_a_detector_can_name_are_taught():
    said = ["implant", "other", "tattoo", "improper_placement", "incorrect_exposure"]
    verdicts = Verdicts({entry.digest: name for entry, name in zip(ENTRIES, said, strict=False)})
    assert choose_lessons(ENTRIES, verdicts) == {"implant": ENTRIES[:1]}


def test_dismissed_flags_are_in_the_sample_of_a_large_archive():
    last = frozenset(entry.digest for entry in ENTRIES[-5:])
    assert with_dismissed(ENTRIES, Verdicts({}, last, last), 60) == ENTRIES[:55] + ENTRIES[-5:]
