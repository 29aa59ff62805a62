"""A small run of the default method, with the real backbone."""

import cv2
import numpy as np
import pytest

import mammoqc
from mammoqc.simulation import simulate
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.split import split_by_patient
from mammoqc_training.teaching import fitting
from mammoqc_training.train import fit
from tests.support.bundles import tiny_settings, write_archive
from tests.support.cases import case_of
from tests.support.images import phantom, write

TEACHING = {"simulations": 200, "epochs": 8, "bank": 2000}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained on an archive in which one image has an implant, and says nothing of it."""
    folder = tmp_path_factory.mktemp("full")
    settings, cache = tiny_settings(method="full", teaching=TEACHING), Cache(folder / "cache")
    entries = read_archive([write_archive(folder / "archive", patients=28)], cache).entries
    patient = split_by_patient(entries, settings).training[0].patient
    pixels = cv2.ellipse(phantom(1, "CC"), (0, 320), (110, 150), 0, 0, 360, 250, cv2.FILLED)
    path = write(folder / "implant.dcm", pixels, PatientID=patient, ViewPosition="CC")
    (implant,) = read_archive([path], cache).entries

    taught, train_head = [], fitting.train_head

    def watched(examples, *arguments, **options):
        taught.extend(example.source for example in examples)
        return train_head(examples, *arguments, **options)

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(fitting, "train_head", watched)
        fit([*entries, implant], cache, settings, folder / "model")
    split = split_by_patient([*entries, implant], settings)
    return {
        "model": mammoqc.load(folder / "model"),
        "taught": set(taught),
        "split": split,
        "implant": implant,
    }


def assess(model, fault=None, seed=7, **header):
    case = case_of(phantom(seed, "CC"), **{"view": "CC"} | header)
    made = simulate(case, [fault] if fault else [], np.random.default_rng(seed), restyle=False)
    return model.assess([made.mammogram])[0].result


def test_only_training_patients_teach_and_their_outlier_is_kept_out(run):
    assert run["implant"] in run["split"].training
    assert run["taught"] <= set(run["split"].training) - {run["implant"]}
    assert len(run["taught"]) > 0.8 * len(run["split"].training)


def test_ordinary_images_pass_with_every_detector_in_the_result(run):
    results = [assess(run["model"], seed=seed) for seed in range(10)]
    assert sum(result.outcome == "pass" for result in results) >= 8
    ours = {"artefacts", "novelty", "placement", "exposure", "cvae_ensemble", "erosion"}
    assert all(results[0].detectors[name].score is not None for name in ours)


@pytest.mark.parametrize(
    ("fault", "category"),
    [
        ("silicone_implant", "implant"),
        ("cut_off", "improper_placement"),
        ("washed_out", "incorrect_exposure"),
    ],
)
def test_faults_are_flagged_and_named(run, fault, category):
    result = assess(run["model"], fault)
    assert result.outcome == "flag"
    assert category in [hint.category for hint in result.hints]
    assert all(hint.box and hint.evidence for hint in result.hints)


@pytest.mark.parametrize(
    "header", [{"partial_view": True}, {"implant_displaced": True}, {"view": "XCCL"}]
)
def test_a_view_meant_to_be_partial_is_no_placement_fault(run, header):
    result = assess(run["model"], "cut_off", **header)
    assert result.detectors["placement"].raw is None
    assert "improper_placement" not in [hint.category for hint in result.hints]


def test_an_aborted_exposure_is_flagged_on_the_headers_word(run, tmp_path):
    result = run["model"].score(write(tmp_path / "a.dcm", phantom(7), ExposureStatus="ABORTED"))
    assert result.outcome == "flag"
    assert "aborted" in result.hints[0].evidence
