import numpy as np
import pytest
import torch

from mammoqc.inference.runtime import Runtime
from mammoqc_export.graph import GraphWriter
from mammoqc_export.network import export_network
from mammoqc_export.parity import ExportMismatch, check
from mammoqc_training.networks.resnet import resnet_cvae
from mammoqc_training.paper_settings import NetworkSettings

IMAGES = np.random.default_rng(0).random((5, 1, 64, 32), np.float32)


class Drifting(torch.nn.Module):
    def forward(self, images):
        return (images * (1.01 if torch.compiler.is_exporting() else 1.0),)


def test_a_network_gives_the_same_for_any_batch_and_names_no_path(tmp_path):
    torch.manual_seed(0)
    network = resnet_cvae(NetworkSettings(height=64, width=32, channels=4, latent=8))
    path = tmp_path / "cvae.onnx"
    assert export_network(network, IMAGES[:2], ["image", "mean", "log_variance"], path) < 1e-4

    wanted = network(torch.from_numpy(IMAGES))
    assert wanted[0].shape == IMAGES.shape
    for got, output in zip(Runtime().load(path)(IMAGES), wanted, strict=True):
        assert got == pytest.approx(output.detach().numpy(), abs=1e-5)
    assert b"resnet.py" not in path.read_bytes()


def test_a_mismatch_stops_the_export(tmp_path):
    with pytest.raises(ExportMismatch, match="does not match torch: its output 'image'"):
        export_network(Drifting(), IMAGES, ["image"], tmp_path / "drifting.onnx")


@pytest.mark.parametrize("expected", [IMAGES * np.nan, IMAGES[:, 0], IMAGES + 0.01])
def test_parity_takes_neither_nan_nor_another_shape_for_a_match(tmp_path, expected):
    g = GraphWriter(["batch", 1, 64, 32])
    g.save(tmp_path / "same.onnx", {g.op("Identity", g.INPUT): ["batch", 1, 64, 32]})
    assert check(tmp_path / "same.onnx", IMAGES, {"image": IMAGES}, "itself") == 0
    with pytest.raises(ExportMismatch):
        check(tmp_path / "same.onnx", IMAGES, {"image": expected}, "itself")
