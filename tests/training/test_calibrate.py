import json
import subprocess
import sys

import pytest

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.calibrate import recalibrate
from mammoqc_training.fingerprints import read_fingerprints
from mammoqc_training.settings import TrainSettings
from tests.support.bundles import write_archive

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
