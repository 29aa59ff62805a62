"""Calibrating on the scores that a real service has stored."""

import os
import shutil
import subprocess
import sys

import pytest

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc_cli import stored_scores
from mammoqc_cli.stored_scores import fetch_scores
from mammoqc_training.calibrate import recalibrate
from mammoqc_training.settings import TrainSettings
from testkit.bundles import write_archive
from testkit.images import phantom, write
from testkit.servers import free_port

SECRET = "a-secret-that-is-long-enough"
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mammoqc_cli.main import run; run()"


def test_stored_scores_calibrate_as_the_images_would(site, bundle, tmp_path):
    images = write_archive(tmp_path / "images", patients=26, first=100, DeviceSerialNumber="2")
    write(images / "blank.dcm", 0 * phantom(0))
    service = site.serve(api_tokens=f"all:admin:{SECRET}")
    service.http.headers["Authorization"] = f"Bearer {SECRET}"
    sent = {path.name: service.post(path, wait=0).json()["id"] for path in images.iterdir()}
    for id in sent.values():
        service.result(id)
    verdict = {"label": "outlier", "category": "paddle"}
    service.http.put(f"/v1/images/{sent['100-0.dcm']}/review", json=verdict).raise_for_status()
    labels = tmp_path / "labels.csv"
    labels.write_bytes(service.http.get("/v1/labels.csv").content)

    settings = TrainSettings(flag_share=0.2)
    recalibrate([images], bundle, tmp_path / "by-images", settings, label_file=labels)
    shutil.rmtree(images)
    options = ["--model", bundle, "--out", tmp_path / "by-scores", "--flag-share", "0.2"]
    command = [sys.executable, "-c", WITHOUT_TORCH, "calibrate", "--service", service.url, *options]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert "Set MAMMOQC_TOKEN" in refused.stderr
    subprocess.run(command, env=os.environ | {"MAMMOQC_TOKEN": SECRET}, check=True)

    models = [mammoqc.load(tmp_path / name) for name in ("by-images", "by-scores")]
    assert [model.bundle.manifest.calibration.images for model in models] == [103, 103]
    for seed in range(3):
        image = write(tmp_path / "new.dcm", phantom(seed), DeviceSerialNumber="2")
        expected, result = (model.score(image) for model in models)
        assert result.score == pytest.approx(expected.score, abs=0.01)
        assert not result.warnings


def test_pages_hold_each_scored_image_once(site, database_url, tmp_path, monkeypatch):
    service = site.serve(database_url=database_url)
    ids = [service.post(write(tmp_path / "a.dcm", phantom(i))).json()["id"] for i in range(5)]
    service.post(write(tmp_path / "a.dcm", phantom(9), Modality="CT"))
    service.http.put(f"/v1/images/{ids[1]}/review", json={"label": "inlier"}).raise_for_status()
    monkeypatch.setattr(stored_scores, "PAGE", 2)

    scores = list(fetch_scores(service.url, None, None))[::-1]
    assert [score.id for score in scores] == ids
    assert [score.label for score in scores] == [None, "inlier", None, None, None]
    assert scores[0].raws["kld"] == service.result(ids[0])["detectors"]["kld"]["raw"]
    assert len(list(fetch_scores(service.url, None, scores[3].received_at))) == 2
    assert service.sql("SELECT count(DISTINCT image_id) FROM audit WHERE action = 'list'") == [(5,)]
    with pytest.raises(MammoqcError, match="without /v1"):
        list(fetch_scores(f"{service.url}/v1", None, None))


def test_a_wrong_address_is_named():
    with pytest.raises(MammoqcError, match="cannot reach the service"):
        list(fetch_scores(f"http://127.0.0.1:{free_port()}", None, None))
    with pytest.raises(MammoqcError, match="an address such as"):
        list(fetch_scores("127.0.0.1", None, None))
