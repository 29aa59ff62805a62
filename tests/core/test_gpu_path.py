"""The structure of the GPU's path, on the CPU. No test here runs CUDA."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

from mammoqc.bundle import Bundle
from mammoqc.errors import MammoqcError
from mammoqc.inference.gpu_check import Check, Run
from mammoqc.inference.runtime import CUDA, Graph, Runtime, onnxruntime
from mammoqc.model import Model
from mammoqc.reading import read
from mammoqc.starter import starter_folder
from mammoqc_cli.main import app
from testkit.images import phantom, write


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    return [write(folder / f"{seed}.dcm", phantom(seed)) for seed in range(4)]


def test_a_batch_gives_each_image_the_score_that_it_gets_alone(files):
    model = Model(Bundle.open(starter_folder()), Runtime(threads=1, like_gpu=True))
    images = [read(file) for file in files]
    for image, together in zip(images, model.assess(images), strict=True):
        alone = model.assess([image])[0].result
        for name, detector in together.result.detectors.items():
            assert detector.score == pytest.approx(alone.detectors[name].score, abs=1e-3)


def test_a_gpu_whose_first_kernel_fails_is_refused_as_the_model_loads(monkeypatch):
    def fail(*arguments):
        raise RuntimeError("no kernel image is available")

    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda path, *rest: session(path))
    monkeypatch.setattr(session, "get_providers", lambda self: [CUDA])
    Model(Bundle.open(starter_folder()), Runtime("cuda"))  # every graph takes the trial input
    monkeypatch.setattr(session, "run", fail)
    with pytest.raises(MammoqcError, match=r"compute capability.*no kernel image"):
        Model(Bundle.open(starter_folder()), Runtime("cuda"))


def test_decoders_never_load_onnx_runtime(model, files):
    list(model.score_all(*files))
    children = psutil.Process().children()
    decoders = [child for child in children if "mammoqc.decoder_process" in child.cmdline()]
    assert decoders
    for decoder in decoders:
        assert "onnxruntime" not in Path(f"/proc/{decoder.pid}/maps").read_text()


def test_the_check_passes_a_sound_device_and_fails_an_imprecise_one(bundle, files, monkeypatch):
    check = Check.run(Bundle.open(bundle), files, "cpu")
    assert check.passed
    assert "passed on 4 files" in check.report()

    run = Graph.__call__
    monkeypatch.setattr(Graph, "__call__", lambda graph, batch: run(graph, np.round(batch, 1)))
    coarse = Run.of(Model(Bundle.open(bundle), Runtime(like_gpu=True)), files)
    assert "FAILED" in replace(check, gpu=coarse).report()


def test_the_command_refuses_to_pass_without_a_gpu_or_without_images(bundle, files, tmp_path):
    def error(*arguments):
        answer = CliRunner().invoke(app, ["check-gpu", "--model", *map(str, arguments)])
        assert isinstance(answer.exception, MammoqcError)
        return str(answer.exception)

    (tmp_path / "notes.txt").write_text("no image")
    assert "CUDA was asked for" in error(bundle, files[0])
    assert "none of these files" in error(bundle, tmp_path / "notes.txt", "--provider", "cpu")
