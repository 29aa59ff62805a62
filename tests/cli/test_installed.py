"""The product as a user installs it: outside the checkout, and without torch."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from testkit.servers import PATIENCE

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_our_packages_and_at_most_30_mb_of_fitted_files(wheel):
    files = zipfile.ZipFile(wheel).infolist()
    assert all(file.filename.startswith("mammoqc") for file in files)
    fitted = {f.filename: f.file_size for f in files if f.filename.endswith((".onnx", ".npz"))}
    assert "mammoqc/measurements/landmarks.onnx" in fitted
    assert sum(fitted.values()) <= 3 * 10**7


def test_the_demonstration_runs_from_the_wheel_without_torch(wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env/bin"
    pinned = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    run(programs / "pip", "install", *pinned, f"{wheel}[cpu,demo]")
    assert "torch" not in run(programs / "pip", "list")

    wide = os.environ | {"COLUMNS": "150", "PYTHONPATH": ""}
    table = run(programs / "mammoqc", "demo", cwd=tmp_path, env=wide, stdin=subprocess.DEVNULL)
    rows = [line for line in table.splitlines() if line.strip().startswith("Film ")]
    simulated = [row for row in rows if "SIMULATED" in row]
    assert len(rows) == 16
    assert sum(" flag " in row for row in simulated) >= 7
    assert sum(" pass " in row for row in rows if row not in simulated) >= 7

    (scratch := tmp_path / "scratch").mkdir()
    options = {"env": wide | {"TMPDIR": str(scratch)}, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([programs / "mammoqc", "demo", "--keep"], **options) as kept:
        try:
            check_the_simulated_clinic(next(line for line in kept.stdout if "#/quality" in line))
        finally:
            kept.terminate()
    assert kept.returncode == 0
    assert not list(scratch.glob("*/data"))


def check_the_simulated_clinic(line):
    url = line.split()[-1].partition("#")[0]
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE) as http:
        figures = http.get("v1/quality?by=operator").json()
        report = http.get("v1/quality/report.html?since=2000-01-01&until=2999-01-01").text
        room = http.get("v1/room", params={"device": "Simulated room 1"}).json()
    assert room["study"]["advice"]["action"] == "repeat"
    assert (len(figures["groups"]), figures["uncounted"]) == (5, 0)
    assert figures["total"]["rates"]["repeated"]["count"] > 0
    assert all(text in report for text in ("SIMULATED", "Corrective action", "signed off"))
