from typing import get_args

import numpy as np
import pytest
import torch

import mammoqc
from mammoqc.detectors.cvae import CvaeSettings, ScoreName
from mammoqc.errors import MammoqcError
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.cvae_training import train_cvae
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import split_by_patient
from mammoqc_training.train import train
from testkit.bundles import tiny_settings


def test_a_model_of_all_15_scores_without_the_excluded_images(archive, tmp_path):
    scores = get_args(ScoreName)
    (tmp_path / "reviewed.csv").write_text("path,label\n0-0.dcm,outlier\n0-1.dcm,inlier\n")
    settings = tiny_settings(method="paper", epochs=1, members=scores, ensemble="minimum")
    bundle = train([archive], tmp_path / "model", settings, None, tmp_path / "reviewed.csv")

    provenance = bundle.manifest.provenance
    assert provenance["excluded_images"] == 1
    assert sum(part["images"] for part in provenance["data"].values()) == 103

    result = mammoqc.load(bundle.folder).score(archive / "0-0.dcm")
    raws = {name: result.detectors[name].raw for name in scores}
    assert len({raws[name] for name in ("lof", "kld_lof", "elbo_lof", "ocsvm", "if")}) == 5
    assert raws["elbo"] == pytest.approx(raws["reconstruction"] + raws["kld"], rel=1e-4)
    ranges = bundle.manifest.detectors["cvae"]["ranges"]
    worst = max((raws[name] - low) / (high - low) for name, (low, high) in ranges.items())
    assert result.detectors["cvae_ensemble"].raw == pytest.approx(worst, abs=1e-3)


@pytest.mark.parametrize(("ensemble", "expected"), [("mean", 1.25), ("minimum", 2.0)])
def test_members_are_scaled_by_their_training_range(ensemble, expected):
    training = {"kld": np.array([1.0, 3.0]), "lof": np.array([0.0, 10.0])}
    combined = CvaeSettings.fit((64, 32), training, ensemble).combine(
        {"kld": np.array([2.0]), "lof": np.array([20.0]), "elbo": np.array([99.0])}
    )
    assert combined.tolist() == [expected]


def test_each_architecture_has_the_papers_size_unless_told_otherwise(tmp_path):
    config = tmp_path / "train.toml"
    config.write_text('[network]\narchitecture = "resnet"\nchannels = 16\n')
    network = TrainSettings.load(config).network
    assert (network.shape, network.channels, network.latent) == ((256, 256), 16, 256)
    paper, default = TrainSettings(method="paper").network, TrainSettings().network
    assert (paper.shape, paper.latent) == ((512, 256), 512)
    assert (default.shape, default.latent) == ((256, 128), 64)

    config.write_text('members = ["kld", "svm"]\n')
    with pytest.raises(MammoqcError, match=r"members\.1"):
        TrainSettings.load(config)


def test_a_short_run_leaves_a_long_one_alone_and_a_longer_one_goes_on(archive, tmp_path, capsys):
    cache = Cache(tmp_path / "cache")
    split = split_by_patient(read_archive([archive], cache).entries, tiny_settings())

    def weights(epochs):
        network = train_cvae(split, cache, tiny_settings(epochs=epochs)).network
        return torch.cat([tensor.flatten() for tensor in network.state_dict().values()])

    unbroken = weights(3)
    assert not torch.equal(weights(1), unbroken)
    capsys.readouterr()
    assert torch.equal(weights(3), unbroken)
    assert "Epoch" not in capsys.readouterr().err

    next(cache.folder.glob("checkpoints/*/3.pt")).unlink()
    assert torch.equal(weights(3), unbroken)
    assert "Resuming after epoch 1." in capsys.readouterr().err
