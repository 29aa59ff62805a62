import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from mammoqc.errors import MammoqcError
from mammoqc_cli.general_options import read_variables

ROOT = Path(__file__).parents[2]


def mammoqc(*arguments, **variables):
    command = [sys.executable, "-m", "mammoqc_cli", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert mammoqc("--version").stdout == f"mammoqc {project['version']}\n"


def test_a_variable_that_is_set_wins_over_the_file(tmp_path):
    (file := tmp_path / "env").write_text(f"MAMMOQC_MODEL={tmp_path}/from-file\n")
    command = "--env-file", file, "score", file
    assert "from-file" in mammoqc(*command).stderr
    assert "from-shell" in mammoqc(*command, MAMMOQC_MODEL=f"{tmp_path}/from-shell").stderr


def test_a_file_as_people_save_it(tmp_path):
    lines = ["# note", "", "export A=1", 'B={"ae:N": "Süd"}', "C='p#ss ${A}'", "D = x # note", "E="]
    (file := tmp_path / "env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    expected = {"A": "1", "B": '{"ae:N": "Süd"}', "C": "p#ss ${A}", "D": "x", "E": ""}
    assert read_variables(file) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\nB hunter2\n", "line 3: write it as NAME=VALUE"),
        (b"A=1\nhunter2\n", "line 2: write it as NAME=VALUE"),
        (b"A=1\nA=hunter2\n", "line 2: A is set twice"),
        ("A=1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_line_is_never_ignored_or_quoted(tmp_path, content, cause):
    (file := tmp_path / "env").write_bytes(content)
    with pytest.raises(MammoqcError, match=cause) as raised:
        read_variables(file)
    assert "hunter2" not in str(raised.value)
