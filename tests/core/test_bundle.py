import json
import shutil

import pytest

import mammoqc
from mammoqc.bundle import MANIFEST, Bundle
from mammoqc.errors import BundleError, MammoqcError


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


def edit(folder, change):
    content = json.loads((folder / MANIFEST).read_text())
    change(content)
    (folder / MANIFEST).write_text(json.dumps(content))


def test_every_file_is_vouched_for(copy):
    files = [path for path in copy.iterdir() if path.name != MANIFEST]
    assert len(files) >= 3
    for path in files:
        whole = path.read_bytes()
        path.write_bytes(whole[:-1])
        with pytest.raises(BundleError, match=f"{path.name} fails its checksum"):
            mammoqc.load(copy)
        path.unlink()
        with pytest.raises(BundleError, match=f"{path.name} is missing"):
            mammoqc.load(copy)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=99), "format version 99.*Upgrade"),
        (lambda m: m["calibration"].update(flag_share=0.3), "was changed"),
        (lambda m: m.pop("calibration"), "no valid 'calibration'"),
        (lambda m: m.clear(), "cannot be parsed"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(copy, change, message):
    edit(copy, change)
    with pytest.raises(BundleError, match=f"copy.*{message}"):
        mammoqc.load(copy)


def test_a_detector_from_the_future_is_named(copy):
    manifest = Bundle.open(copy).manifest
    Bundle.seal(copy, manifest.model_copy(update={"detectors": manifest.detectors | {"x": {}}}))
    with pytest.raises(BundleError, match=r"newer detector \(x\)"):
        mammoqc.load(copy)


def test_a_folder_that_is_no_bundle(tmp_path):
    with pytest.raises(BundleError, match="is not a model"):
        mammoqc.load(tmp_path)


def test_a_bundle_names_no_patient_and_no_path(bundle):
    for path in bundle.iterdir():
        assert b"phantom-" not in path.read_bytes()
        assert b"mammoqc_training/" not in path.read_bytes()


def test_missing_cuda_is_an_error(bundle):
    with pytest.raises(MammoqcError, match="CUDA was asked for"):
        mammoqc.load(bundle, provider="cuda")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_falls_back_to_the_cpu_is_an_error(bundle, monkeypatch):
    from mammoqc.inference.runtime import CUDA, onnxruntime

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    with pytest.raises(MammoqcError, match="could not start it"):
        mammoqc.load(bundle, provider="cuda")
