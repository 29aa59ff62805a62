import subprocess
import sys
from pathlib import Path

import pytest

from mammoqc_cli.general_options import read_variables
from mammoqc_service.settings import Settings, variable
from testkit.servers import program
from testkit.service import ROOT

FOLDER = ROOT / "deploy/systemd"


@pytest.fixture
def unit(tmp_path):
    """The unit, with the program of this installation: systemd checks that it exists."""
    text = (FOLDER / "mammoqc.service").read_text()
    (file := tmp_path / "mammoqc.service").write_text(
        text.replace("/opt/mammoqc/bin", str(Path(sys.executable).parent))
    )
    return file


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze"), *arguments], capture_output=True, text=True)


def test_systemd_has_no_complaint(unit):
    done = analyze("verify", unit)
    assert done.returncode == 0, done.stderr
    assert "mammoqc" not in done.stderr  # it only warns of a line that it does not know


def test_the_exposure_is_at_most_2_of_10(unit):
    done = analyze("security", "--offline=true", "--threshold=20", unit)
    assert done.returncode == 0, done.stdout


def test_systemd_waits_for_the_transfers_and_then_the_workers(unit):
    seconds = int(unit.read_text().partition("TimeoutStopSec=")[2].split()[0])
    assert seconds > 2 * Settings().drain_seconds


def test_the_example_names_only_settings():
    known = {*map(variable, Settings.model_fields), "MAMMOQC_DOWNLOADS"}
    assert read_variables(FOLDER / "mammoqc.env").keys() <= known
