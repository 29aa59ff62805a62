"""Faults planted in real files, and a really trained model."""

import json
import shutil
import subprocess
import sys

import cv2
import pytest

from mammoqc.errors import MammoqcError
from mammoqc.imaging.preprocessing import prepare
from mammoqc.reading import read
from mammoqc_training.evaluation.evaluate import evaluate_model
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.scoring import traits_of
from mammoqc_training.fingerprints import FILE, Uncheckable, read_fingerprints
from testkit.images import phantom, write
from testkit.labelled import harsh, write_labelled

NEW_PATIENTS = range(100, 132)
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mammoqc_cli.main import run; run()"


def two_devices(patient):
    return {"DeviceSerialNumber": "AB"[patient % 2]}


def test_clean_data_gives_a_report_without_findings_or_torch(bundle, tmp_path):
    labels = write_labelled(tmp_path / "archive", NEW_PATIENTS, header=two_devices)
    out = tmp_path / "report"
    arguments = ["evaluate", labels.parent, "--labels", labels, "--model", bundle, "--out", out]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *arguments], check=True)

    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["findings"] == []
    assert metrics["leakage"]["patients"] == 0
    auprc = metrics["combined"]["auprc"]
    assert list(auprc) == ["value", "low", "high"]
    assert auprc["high"] >= auprc["value"] >= auprc["low"] > 0.5
    assert metrics["combined"]["recall"]["of"] == 10
    assert {"reconstruction", "kld", "ocsvm", "erosion"} <= set(metrics["detectors"])
    assert (out / "index.html").read_text().count("data:image/jpeg") >= 10
    assert not (out / ".cache").exists()
    assert not any(b"phantom-" in path.read_bytes() for path in out.rglob("*.*"))


def test_a_device_confounder_is_reported(bundle, tmp_path):
    def look(patient, pixels):
        return harsh(pixels) if patient % 2 else pixels

    labels = write_labelled(tmp_path / "archive", NEW_PATIENTS, look, two_devices)
    findings = evaluate_model([labels.parent], labels, tmp_path / "report", bundle)["findings"]
    messages = [finding["message"] for finding in findings if finding["check"] == "confounders"]
    assert any("gather by device" in text and "“Test Phantom B”" in text for text in messages)


def test_a_leaked_patient_and_a_duplicate_are_reported(bundle, tmp_path):
    labels = write_labelled(tmp_path / "archive", range(102, 104))
    write(labels.parent / "later.dcm", phantom(1), PatientID="phantom-7")
    write(labels.parent / "renamed.dcm", phantom(10_001), PatientID="anonymous")
    (labels.parent / "broken.dcm").write_bytes(b"")
    more = "later.dcm,inlier\nrenamed.dcm,inlier\nbroken.dcm,outlier\ngone.dcm,inlier\n"
    labels.write_text(labels.read_text() + more)

    metrics = evaluate_model([labels.parent], labels, tmp_path / "report", bundle)
    assert "learned from 2 of the 4 patients" in metrics["findings"][0]["message"]
    assert metrics["subsets"]["unseen_patients"]["counts"]["patients"] == 2
    assert metrics["run"]["unmatched_lines"] == [13]
    assert metrics["unjudged"]["outliers"] == 1
    records = Folder(tmp_path / "report").load()[1]
    assert [record.overlap for record in records if record.overlap] == ["patient", "duplicate"]


def test_without_its_key_a_bundle_tells_nothing_and_the_report_says_so(bundle, tmp_path):
    key = bundle.with_name(f"{bundle.name}.key")
    assert key.stat().st_mode & 0o077 == 0
    secrets = [key.read_bytes().strip(), b"phantom-"]
    assert not any(secret in path.read_bytes() for path in bundle.iterdir() for secret in secrets)

    moved = shutil.copytree(bundle, tmp_path / "elsewhere" / "renamed")
    (moved.parent / "other.key").write_text("0" * 64)
    labels = write_labelled(tmp_path / "archive", [0])
    metrics = evaluate_model([labels.parent], labels, tmp_path / "report", moved)
    assert metrics["leakage"] is None
    assert metrics["findings"][0]["message"].startswith("Leakage could not be checked")

    with pytest.raises(MammoqcError, match="is not the key"):
        read_fingerprints(moved, moved.parent / "other.key")
    assert evaluate_model([labels.parent], labels, tmp_path / "report", moved, key=key)["leakage"]
    shutil.copy(key, moved.parent)
    found, own = read_fingerprints(moved), read_fingerprints(bundle)
    assert (found.key, list(found.hashes)) == (own.key, list(own.hashes))
    (moved / FILE).unlink()
    with pytest.raises(Uncheckable, match="keeps no record"):
        read_fingerprints(moved)


def test_labels_of_another_archive_are_refused(bundle, tmp_path):
    labels = write_labelled(tmp_path / "archive", [0])
    labels.write_text("path,label\nx.dcm,inlier\n")
    with pytest.raises(MammoqcError, match="1 of its 1 rows match no file"):
        evaluate_model([labels.parent], labels, tmp_path / "report", bundle)


def test_burned_in_text_is_told_from_the_breast(tmp_path):
    plain = phantom(0)
    marked = cv2.putText(plain.copy(), "LMLO", (430, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    without, with_text = (
        traits_of(prepare(read(write(tmp_path / "image.dcm", pixels))))
        for pixels in (plain, marked)
    )
    assert (without.burned_in_text, with_text.burned_in_text) == (False, True)
    assert with_text.breast_cm2 == pytest.approx(without.breast_cm2, rel=0.01)
    assert with_text.brightness == pytest.approx(plain[plain > 0].mean(), rel=0.1)
