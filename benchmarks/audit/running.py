"""Running the command as a user does."""

import subprocess
import sys
import time


def command(*arguments, model=None):
    chosen = ["--model", model] if model else []
    return [sys.executable, "-m", "mammoqc_cli", *map(str, (*arguments, *chosen))]


def run(*arguments, model=None):
    """The seconds that it took."""
    started = time.monotonic()
    subprocess.run(command(*arguments, model=model), stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started
