import json
import subprocess
import sys

import numpy as np
import pytest

import mammoqc
from mammoqc.bundle import MODEL_CARD, read_manifest
from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Header
from mammoqc.starter import NOTICE, PACKAGED
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.calibrate import recalibrate, recalibrate_on_scores
from mammoqc_training.fingerprints import read_fingerprints
from mammoqc_training.settings import TrainSettings
from mammoqc_training.stored_scores import StoredScore
from testkit.bundles import write_archive

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mammoqc_cli.main import run; run()"


def test_a_new_device_gets_its_own_calibration_without_torch(bundle, model, tmp_path):
    new = write_archive(tmp_path / "new", patients=26, first=100, DeviceSerialNumber="2")
    arguments = [
        "calibrate",
        new,
        "--model",
        bundle,
        "--out",
        tmp_path / "out",
        "--flag-share",
        "0.2",
    ]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *arguments], check=True)

    before = model.score(new / "100-0.dcm")
    after = [result for _, result in mammoqc.load(tmp_path / "out").score_all(new)]
    assert any("has not seen this device" in warning for warning in before.warnings)
    assert not after[0].warnings
    assert after[0].model != before.model
    assert after[0].detectors["kld"].raw == before.detectors["kld"].raw
    assert sum(result.flagged for result in after) / len(after) == pytest.approx(0.2, abs=0.03)
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["calibration"]["devices"]["Test Phantom 2"]["profile"]["levels"]["count"] == 26
    assert manifest["provenance"]["recalibrated"]["from_model"] == model.id


def test_training_patients_set_no_threshold_and_new_ones_are_remembered(bundle, tmp_path):
    """The tiny model was made from patients 0 to 39, and its networks from 28 of them."""
    both = write_archive(tmp_path / "both", patients=55)
    made = recalibrate([both], bundle, tmp_path / "out", TrainSettings())
    assert made.manifest.provenance["recalibrated"]["patients"] == 55 - 28

    known = read_fingerprints(made.folder, bundle.with_suffix(".key"))
    (new,) = read_archive([both / "54-0.dcm"], Cache(tmp_path / "cache")).entries
    assert known.overlap(new) == "image"


def test_too_few_images_leave_nothing_behind(bundle, archive, tmp_path):
    with pytest.raises(MammoqcError, match="too few images to calibrate on"):
        recalibrate([archive / "0-0.dcm"], bundle, tmp_path / "out", TrainSettings())
    assert not list(tmp_path.iterdir())


def stored(model, numbers, **facts):
    def score(number):
        random = np.random.default_rng(number)
        usual = {
            "id": str(number),
            "sop_instance_uid": f"1.{number}",
            "study_instance_uid": f"2.{number // 4}",
            "device": "Test Phantom 1",
            "raws": {name: random.normal() for name in ("cvae_ensemble", "erosion")},
            "score": 0,
            "label": None,
        }
        return StoredScore(model=model, **usual | facts)

    return [score(number) for number in numbers]


@pytest.mark.parametrize(("images", "warned"), [(100, True), (400, False)])
def test_a_threshold_from_few_images_is_called_inexact(
    bundle, model, tmp_path, capsys, images, warned
):
    scores = stored(model.id, range(images))
    recalibrate_on_scores(scores, bundle, tmp_path / "out", TrainSettings())
    assert ("with so few" in capsys.readouterr().err) == warned


def test_the_starter_no_longer_says_that_its_threshold_is_unfitted(tmp_path):
    starter = read_manifest(PACKAGED)
    scores = [
        score.model_copy(update={"raws": {"artefacts": score.raws["erosion"] - 5}})
        for score in stored(starter.id, range(100))
    ]
    made = recalibrate_on_scores(scores, None, tmp_path / "out", TrainSettings())
    assert (starter.notices, made.manifest.notices) == ([NOTICE], [])
    assert NOTICE not in (made.folder / MODEL_CARD).read_text()
    assert made.manifest.calibration.general == starter.calibration.as_general()


def test_stored_scores_count_only_if_the_same_detectors_made_them(bundle, model, tmp_path):
    settings, key = TrainSettings(), bundle.with_suffix(".key")
    with pytest.raises(MammoqcError, match=r"other models \(200 by 0123\)"):
        recalibrate_on_scores(stored("0123", range(200)), bundle, tmp_path / "none", settings)
    assert not list(tmp_path.iterdir())

    scores, made = stored("0123", range(200)), model.bundle
    for generation in (1, 2, 3):
        scores += stored(made.manifest.id, range(1000 * generation, 1000 * generation + 100))
        made = recalibrate_on_scores(scores, made.folder, tmp_path / str(generation), settings, key)
        assert made.manifest.calibration.images == 100 * generation

    (before,), (after,) = (b.manifest.calibration.devices.values() for b in (model.bundle, made))
    assert (after.images, after.profile) == (300, before.profile)
    known = read_fingerprints(made.folder, key)
    headers = Header("1.1000"), Header("1.9", study_instance_uid="2.250"), Header("1.1")
    overlaps = [known.overlap(Entry(tmp_path, "", "d", "p", header, False)) for header in headers]
    assert overlaps == ["image", "patient", None]


def test_stored_scores_of_outliers_copies_and_training_images_are_left_out(bundle, model, tmp_path):
    key = bundle.with_suffix(".key")
    images = write_archive(tmp_path / "images", patients=26, first=100)
    made = recalibrate([images], bundle, tmp_path / "first", TrainSettings())
    seen = model.score(images / "100-0.dcm").study_instance_uid
    scores = [
        *stored(model.id, range(100)),
        *stored(model.id, range(10), id="a copy"),
        *stored(model.id, range(100, 110), label="outlier"),
        *stored(model.id, range(110, 114), study_instance_uid=seen),
    ]
    made = recalibrate_on_scores(scores, made.folder, tmp_path / "second", TrainSettings(), key)
    assert made.manifest.calibration.images == 100
