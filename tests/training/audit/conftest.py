from pathlib import Path

import pandas as pd
import pytest

import mammoqc
from mammoqc_cli.main import app
from testkit.images import phantom, write


@pytest.fixture(scope="module")
def command(model):
    """In this process and with the loaded model, which saves seconds on each run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mammoqc, "load", lambda *_, **__: model)
        yield lambda *arguments: app(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def audit(command, out, tmp_path):
    """Gives the table, by each path below the test's folder."""

    def audit(*arguments):
        command("audit", *arguments, "--out", out)
        table = pd.read_parquet(out / "results.parquet").set_index("path")
        return table.rename(index=lambda path: path.removeprefix(f"{tmp_path}/"))

    return audit


@pytest.fixture(scope="session")
def content(tmp_path_factory):
    """Of one DICOM file."""
    return Path(write(tmp_path_factory.mktemp("one") / "a.dcm", phantom(1))).read_bytes()
