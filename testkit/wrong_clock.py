"""A wrong clock inside the service's own processes. The machine's clock is never set.

As a module for `Role`, it runs `mammoqc` with the offset in the file CLOCK_OFFSET_FILE.
"""

import os
from datetime import timedelta
from pathlib import Path

from mammoqc_service.store import database

WRONG_CLOCK = "testkit.wrong_clock"
_READ_CLOCK = database.read_clock


def set_offset(file, seconds):
    (new := Path(f"{file}.new")).write_text(str(seconds))
    new.replace(file)


def shifted(offset):
    """Takes the place of `database.read_clock`. `offset` returns a timedelta."""

    def read_clock(connection):
        clock, stored = _READ_CLOCK(connection)
        return clock + offset(), stored

    return read_clock


def stop_clock(monkeypatch, moment):
    """As if the service had run until then, so that the time is trusted."""
    monkeypatch.setattr(database, "read_clock", lambda _: (moment, None))


def install():
    database.read_clock = shifted(_offset_in_file)


def _offset_in_file():
    file = Path(os.environ["CLOCK_OFFSET_FILE"])
    return timedelta(seconds=float(file.read_text()) if file.exists() else 0)


if __name__ in ("__main__", "__mp_main__"):  # the second in a worker of `serve`
    install()

if __name__ == "__main__":
    from mammoqc_cli.main import run

    run()
