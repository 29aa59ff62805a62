import re
import shutil
import stat
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammoqc.decoders import DecoderPool
from mammoqc.errors import MammoqcError
from mammoqc_export import parity
from mammoqc_training import cvae_training
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import split_by_patient
from mammoqc_training.train import train
from testkit.bundles import tiny_settings, write_archive
from testkit.images import phantom, write


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("work") / "cache")


@pytest.fixture(scope="module")
def entries(archive, cache):
    return read_archive([archive], cache).entries


@given(seed=st.integers(0, 2**32 - 1))
def test_no_patient_and_no_copy_is_in_two_parts(entries, seed):
    copies = [replace(entry, patient=f"copy-{entry.patient}") for entry in entries[:20]]
    split = split_by_patient(entries + copies, tiny_settings(seed=seed))
    parts = [split.training, split.validation, split.calibration]
    assert all(parts)
    for fact in ("patient", "digest"):
        groups = [{getattr(entry, fact) for entry in part} for part in parts]
        assert sum(map(len, groups)) == len(set.union(*groups))
    assert split == split_by_patient((entries + copies)[::-1], tiny_settings(seed=seed))


def test_the_cache_is_private_and_spares_a_second_decoding(archive, cache, entries, monkeypatch):
    monkeypatch.delattr(DecoderPool, "read")
    assert read_archive([archive], cache).entries == entries
    assert stat.S_IMODE(cache.folder.stat().st_mode) == 0o700


def test_a_changed_file_is_read_again_and_a_bad_one_is_counted(tmp_path):
    cache, path = Cache(tmp_path / "cache"), write(tmp_path / "a.dcm", phantom(1))
    (before,) = read_archive([tmp_path], cache).entries
    write(path, phantom(2))
    (tmp_path / "b.dcm").touch()
    after = read_archive([tmp_path], cache)
    assert after.entries[0].digest != before.digest
    assert after.reasons() == {"empty_file": 1}


def test_patients_can_come_from_paths(tmp_path):
    for i, name in enumerate(["p7_left", "p7_right", "p8_left"]):
        write(tmp_path / f"{name}.dcm", phantom(i), PatientID="ANONYMOUS")
    found = read_archive([tmp_path], Cache(tmp_path / "cache"), re.compile(r"/(p\d+)_"))
    assert [entry.patient for entry in found.entries] == ["p7", "p7", "p8"]


def test_too_few_images_is_a_clear_error_that_leaves_nothing_behind(tmp_path):
    few = write_archive(tmp_path / "few", patients=2)
    write(few / "blank.dcm", np.zeros((640, 512), np.uint8))
    write(few / "nearly-black.dcm", phantom(90) // 16)
    cv2.imwrite(str(few / "mask.png"), (phantom(91) > 0) * np.uint8(255))
    cv2.imwrite(str(few / "crop.png"), cv2.resize(phantom(1)[330:430, 90:190], (400, 400)))
    with pytest.raises(MammoqcError, match=r"too few images to train on: found 8 .* of 2 patients"):
        train([few], tmp_path / "model", tiny_settings())
    assert [path.name for path in tmp_path.iterdir()] == ["few"]


def test_an_existing_model_is_not_overwritten(archive, bundle, tmp_path):
    with pytest.raises(MammoqcError, match="exists already"):
        train([archive], shutil.copytree(bundle, tmp_path / "model"), tiny_settings())


def test_an_interrupted_run_resumes_to_the_same_model(archive, tmp_path, monkeypatch, capsys):
    settings = tiny_settings(epochs=3)
    straight = train([archive], tmp_path / "straight", settings)

    def interrupt(message):
        if message.startswith("Epoch 2/"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(cvae_training, "say", interrupt)
        train([archive], tmp_path / "resumed", settings)
    assert not (tmp_path / "resumed").exists()
    resumed = train([archive], tmp_path / "resumed", settings)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert resumed.manifest.id == straight.manifest.id
    assert not list(tmp_path.glob("*cache"))


def test_an_export_that_does_not_match_writes_no_model(archive, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(parity, "TOLERANCE", 0)
    with pytest.raises(parity.ExportMismatch, match="does not match torch"):
        train([archive], tmp_path / "model", tiny_settings(epochs=1), cache.folder)
    assert not list(tmp_path.iterdir())


def test_options_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text("epochs = 1\nseed = 1\n[network]\nlatent = 1\nchannels = 1\n", "utf-8-sig")
    for name in ("EPOCHS", "SEED", "NETWORK__LATENT"):
        monkeypatch.setenv(f"MAMMOQC_{name}", "2")
    settings = TrainSettings.load(config, epochs=3, seed=None)
    network = settings.network
    assert (settings.epochs, settings.seed, network.latent, network.channels) == (3, 2, 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [("epocs = 3", "epocs"), ("flag_share = 2", "flag_share"), ("epochs: 3", "line 1")],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(MammoqcError, match=message):
        TrainSettings.load(tmp_path / "settings.toml")


def test_a_cache_file_torn_by_a_power_cut_is_made_again(tmp_path):
    cache, path = Cache(tmp_path / "cache"), write(tmp_path / "a.dcm", phantom(1))
    before = read_archive([path], cache).entries
    next(cache.folder.rglob("*.npz")).write_bytes(b"")
    assert read_archive([path], cache).entries == before
