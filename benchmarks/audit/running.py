"""Running the command as a user does."""

import os
import subprocess
import sys


def command(*arguments, model=None):
    chosen = ["--model", model] if model else []
    return [sys.executable, "-m", "mammoqc_cli", *map(str, (*arguments, *chosen))]


def run(*arguments, model=None):
    """The seconds that it took on the clock, and of CPU with its decoder processes."""
    before = os.times()
    subprocess.run(command(*arguments, model=model), stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])
