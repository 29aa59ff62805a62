import re
import subprocess
import sys

from testkit.service import ROOT

RUN = """
import sys, pytest, mammoqc.checks.image
mammoqc.checks.image.__path__.append("checks")
sys.exit(pytest.main(["test_pectoral_slope.py"]))
"""


def test_the_worked_example_passes_its_test(tmp_path):
    page = (ROOT / "CONTRIBUTING.md").read_text()
    check, test = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/pectoral_slope.py").write_text(check)
    (tmp_path / "test_pectoral_slope.py").write_text(test)
    done = subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout
