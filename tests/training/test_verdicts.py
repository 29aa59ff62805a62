"""Training with reviewers' verdicts. What the taught detectors make of them is in teaching/."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.calibration.fitting import Sample, fit_calibration
from mammoqc.calibration.fusion import FULL
from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Header
from mammoqc_training import train as training
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.fingerprints import read_fingerprints
from mammoqc_training.split import without_patients
from mammoqc_training.verdicts import Verdicts
from testkit.bundles import tiny_settings, write_archive

ENTRIES = [Entry(Path(str(i)), "", f"d{i:03}", f"p{i // 4}", Header(), False) for i in range(400)]


def test_confirmed_outliers_and_held_out_patients_are_not_learned(archive, tmp_path):
    more = write_archive(tmp_path / "more", patients=6, first=26)
    shutil.copy(archive / "0-0.dcm", more / "copy.dcm")
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "path,label,category\n0-0.dcm,outlier,paddle\n0-1.dcm,inlier,\n0-2.dcm,uncertain,\n"
    )
    cache, out = tmp_path / "cache", tmp_path / "model"
    made = training.train([archive, more], out, tiny_settings(epochs=1), cache, None, labels, 0.1)

    entries = read_archive([archive, more], Cache(cache)).entries
    given = without_patients(entries, 0.1)
    assert 100 < len(given) < len(entries)
    provenance = made.manifest.provenance
    assert provenance["review"] == {"outliers": 1, "inliers": 1, "taught": {}}
    assert provenance["excluded_images"] == 2
    assert sum(part["images"] for part in provenance["data"].values()) == len(given) - 2
    known = read_fingerprints(out)
    assert [entry for entry in entries if known.overlap(entry)] == given

    labels.write_text("path,label\n0-0.dcm,\n0-1.dcm,uncertain\n")
    with pytest.raises(MammoqcError, match="labels a mammogram of the archive as outlier or"):
        training.train([archive, more], tmp_path / "other", tiny_settings(), cache, None, labels)


@given(step=st.integers(2, 60), seed=st.integers(0, 100))
def test_no_patient_both_teaches_a_hint_and_sets_the_threshold(step, seed):
    verdicts = Verdicts({entry.digest: "implant" for entry in ENTRIES[::step]})
    split, lessons = training.divide(ENTRIES, tiny_settings(method="full", seed=seed), verdicts)
    parts = vars(split).values()
    assert all(parts)
    assert not {entry.digest for part in parts for entry in part} & verdicts.outliers.keys()
    teachers = {entry.patient for entry in lessons["implant"]}
    assert not teachers & {entry.patient for entry in split.calibration}
    if step >= 8:  # there are other patients enough to calibrate on
        assert len(lessons["implant"]) == len(verdicts.outliers)


def test_dismissed_flags_are_not_set_aside_in_calibration():
    raws = np.r_[np.random.default_rng(0).normal(size=300), np.full(25, 9.0)]

    def fitted(dismissed):
        samples = [
            Sample({"novelty": raw}, None, str(i), inlier=dismissed and raw == 9)
            for i, raw in enumerate(raws)
        ]
        return fit_calibration(samples, FULL, 0.02)

    unreviewed, reviewed = fitted(False), fitted(True)
    assert unreviewed.set_aside >= 20 > 5 >= reviewed.set_aside
    assert unreviewed.combine(unreviewed.scores({"novelty": 9}, None)) > unreviewed.threshold
    assert reviewed.combine(reviewed.scores({"novelty": 9}, None)) < reviewed.threshold
