import csv
import io
import json
import stat
import subprocess
import sys

import cv2
import numpy as np
import pytest

from testkit.images import phantom, write


def mammoqc(*arguments, check=True):
    command = [sys.executable, "-m", "mammoqc_cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=check)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "in/a/IM1", phantom(1), InstitutionName="=1+1")
    write(tmp_path / "in/b/IM1", cv2.circle(phantom(2), (60, 90), 50, 255, cv2.FILLED))
    (tmp_path / "in/notes\x1b[2J.txt").write_text("no image")
    return tmp_path / "in"


def test_the_command_and_the_python_api_agree(bundle, model, folder):
    lines = mammoqc("score", folder, "--model", bundle, "--format", "jsonl").stdout.splitlines()
    expected = [{"path": str(p), **r.model_dump(mode="json")} for p, r in model.score_all(folder)]
    assert len(expected) == 3
    assert [json.loads(line) for line in lines] == expected


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(bundle, folder):
    text = mammoqc("score", folder, "--model", bundle, "--format", "csv").stdout
    assert "'=1+1" in [row["site"] for row in csv.DictReader(io.StringIO(text))]
    table = mammoqc("score", folder, "--model", bundle).stdout
    assert "unjudged" in table
    assert "\x1b" not in table + text


def test_overlays_are_private_and_one_for_each_scored_file(bundle, folder, tmp_path):
    mammoqc("score", folder, "--model", bundle, "--overlays", tmp_path / "out")
    pictures = list((tmp_path / "out").iterdir())
    assert len(pictures) == 2
    assert {stat.S_IMODE(path.stat().st_mode) for path in pictures} == {0o600}
    redness = [np.diff(cv2.imread(str(path))[90, 60, ::2].astype(int))[0] for path in pictures]
    assert max(redness) > 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "missing", "--model", "{bundle}"], "missing"),
        (["score", "{folder}", "--model", "{folder}"], "is not a model"),
        (["score", "{folder}", "--model", "{bundle}", "--overlays", "{folder}/a/IM1"], "IM1"),
        (["train", "{folder}", "--out", "{folder}/new", "--epochs", "0"], "epochs"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(bundle, folder, arguments, message):
    done = mammoqc(*(a.format(bundle=bundle, folder=folder) for a in arguments), check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_help_imports_nothing_heavy():
    probe = "import sys, mammoqc_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"numpy", "torch", "onnxruntime", "fastapi", "pydicom"} & set(loaded)


def test_grades_in_the_table_the_csv_and_by_study(bundle, model, tmp_path):
    for side, view in ["L", "CC"], ["L", "MLO"], ["R", "MLO"]:
        labels = {"ImageLaterality": side, "ViewPosition": view, "StudyInstanceUID": "1.2.3"}
        write(tmp_path / f"in/{side}{view}.dcm", phantom(1, view), **labels)
    results = [result for _, result in model.score_all(tmp_path / "in")]
    score = ["score", tmp_path / "in", "--model", bundle]

    rows = list(csv.DictReader(io.StringIO(mammoqc(*score, "--format", "csv").stdout)))
    assert [row["grade"] for row in rows] == [result.grade for result in results]
    assert [row["side_label"] for row in rows] == ["True", "True", "False"]
    assert float(rows[1]["pectoral_angle_deg"]) == results[1].measurements["pectoral_angle_deg"]
    assert "side_label" in mammoqc(*score).stdout.splitlines()[3]

    study = json.loads(mammoqc(*score, "--by", "study", "--format", "jsonl").stdout)
    assert study.items() > model.check_study(results).model_dump().items()
    assert study["advice"]["action"] in ("repeat", "incomplete")  # RCC is missing
    assert study["checks"]["distinct_views"]["met"] is False

    (tmp_path / "rules.toml").write_text('[grade]\ninadequate = ["distinct_views"]')
    table = mammoqc(*score, "--by", "study", "--rules", tmp_path / "rules.toml").stdout
    assert table.splitlines()[1].split()[1:] == ["inadequate", "3", "1.2.3"]
    assert "LMLO and RMLO are the same picture." in table
