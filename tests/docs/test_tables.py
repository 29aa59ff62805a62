import subprocess
import sys

from testkit.service import ROOT


def test_the_tables_of_settings_and_routes_are_those_of_the_code():
    command = [sys.executable, ROOT / "scripts/docs/tables.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
