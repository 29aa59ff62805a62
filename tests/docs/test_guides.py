"""Runs the code blocks of the guides, in order, as one shell session for each installation.

What would change this machine is replaced: see stand_ins.sh. The guides' example addresses and
folders are replaced by the test's own.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

from testkit.bundles import TINY, write_archive
from testkit.images import phantom, write
from testkit.labelled import write_labelled
from testkit.orthanc import Orthanc
from testkit.servers import PATIENCE, free_port
from testkit.service import ROOT

GUIDES = ROOT / "docs/guides"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def as_shell(language, code):
    if language == "python":
        return f"python - <<'END'\n{code}END\n"
    if language == "ini":  # lines of the settings file, which the reader fills in
        return "".join(f'fill_in "{line}"\n' for line in code.splitlines())
    assert language == "sh"
    return code


def follow(guides, folder, replacements, **variables):
    """Gives what the commands printed."""
    blocks = [block for name in guides for block in BLOCK.findall((GUIDES / name).read_text())]
    script = "".join(as_shell(*block) for block in blocks)
    for example, ours in replacements.items():
        assert example in script
        script = script.replace(example, str(ours))
    environment = {name: text for name, text in os.environ.items() if "MAMMOQC_" not in name}
    environment |= {f"MAMMOQC_{name.upper()}": str(value) for name, value in variables.items()}
    environment |= {"PROGRAMS": str(Path(sys.executable).parent), "no_proxy": "127.0.0.1"}
    stand_ins = Path(__file__).with_name("stand_ins.sh").read_text()
    write(folder / "image.dcm", phantom(1))
    with (folder / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euc", stand_ins + script],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        shell.wait(5 * PATIENCE)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, SIGKILL)
    printed = (folder / "output").read_text()
    assert shell.returncode == 0, printed
    return printed


def test_the_guides_of_the_administrator_and_the_lead(tmp_path, bundle):
    http, dicom = free_port(), free_port()
    shutil.copytree(ROOT / "deploy/systemd", tmp_path / "deploy/systemd")
    (tmp_path / "etc/systemd/system").mkdir(parents=True)
    folders = {name: f"{tmp_path}{name}" for name in ("/opt/", "/etc/", "/var/lib/")}
    for file in (tmp_path / "deploy/systemd").iterdir():
        text = re.sub("|".join(folders), lambda found: folders[found[0]], file.read_text())
        file.write_text(text.replace("0.0.0.0", "127.0.0.1"))
    with Orthanc({"MAMMOQC": dicom}) as pacs:
        replacements = {
            **folders,
            "localhost:8000": f"127.0.0.1:{http}",
            "localhost 11112": f"127.0.0.1 {dicom}",
            "PACS@pacs.example.org:104": pacs.address,
            "mqc_...": "$(printed 'mqc_.*')",
            "admin:admin:sha256=...": "$(printed 'admin:admin:sha256=.*')",
        }
        settings = {"model": bundle, "http_port": http, "dicom_port": dicom, "min_free_mb": 1}
        guides = ["pacs-administrator.md", "programme-lead.md"]
        printed = follow(guides, tmp_path, replacements, **settings)
    assert printed.count("Nothing failed.") == 2
    assert printed.count("the service is running") == 2  # both ports, at the second time
    assert "ORTHANC accepts" in printed
    assert '"sop_instance_uid"' in printed
    assert next(tmp_path.glob("mammoqc-*.db")).read_bytes().startswith(b"SQLite")
    assert next(tmp_path.glob("var/lib/mammoqc/report-*/report.html")).stat().st_size


def test_the_guide_of_the_ml_engineer(tmp_path, bundle):
    write_archive(tmp_path / "archive/train", patients=24)
    write_archive(tmp_path / "archive/test", patients=2, first=24)
    (tmp_path / "labelled").mkdir()
    write_labelled(tmp_path / "labelled", range(30, 34)).rename(tmp_path / "labels.csv")
    quick = {**TINY, "epochs": 1, "network": str(TINY["network"]).replace("'", '"')}
    in_place_of_the_starter = {"mammoqc.load()": f"mammoqc.load({str(bundle)!r})"}
    printed = follow(["ml-engineer.md"], tmp_path, in_place_of_the_starter, model=bundle, **quick)
    kept = (tmp_path / "train.txt").read_text().splitlines()
    assert len(kept) > 24
    assert all("/archive/train/" in path for path in kept)
    assert re.search(r"^(pass|flag) \d", printed, re.M)
    assert "AUPRC minus the other evaluation's, on the 16 images in both" in printed


def test_the_guides_install_only_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    text = "".join(page.read_text() for page in [ROOT / "README.md", *GUIDES.iterdir()])
    named = {name for found in re.findall(r'"\.\[(.*?)\]"', text) for name in found.split(",")}
    assert {"cpu"} <= named <= extras.keys()


def test_the_guides_are_short_and_the_radiographer_needs_no_command():
    assert sum(len(page.read_text().split()) for page in GUIDES.iterdir()) < 8000
    assert not BLOCK.search((GUIDES / "radiographer.md").read_text())
