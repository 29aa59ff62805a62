"""Running `mammoqc pull`, and studies for it to find."""

import csv
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from unittest.mock import patch

import pydicom
from pydicom.uid import generate_uid

from mammoqc.files import find_files
from mammoqc_cli import main
from testkit.senders import image

TITLE = "MAMMOQC_PULL"
PATIENT = {"PatientName": "Privé^Renée", "PatientID": "HUSH-77"}
# Later options win, so a test can give others.
USUAL = ("--from", "2024-01-01", "--to", "2024-01-03", "--rate", 0, "--min-free-mb", 1)


@dataclass
class Run:
    code: int
    said: str


def arguments(address, *options):
    return ["pull", address, *map(str, (*USUAL, *options))]


def pull(address, *options):
    """The command, in this process. Whatever it says is checked for patient data."""
    output = StringIO()
    with (
        patch.object(sys, "argv", ["mammoqc", *arguments(address, *options)]),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            main.run()
        except SystemExit as end:
            code = end.code
    run = (
        Run(1, output.getvalue() + code) if isinstance(code, str) else Run(code, output.getvalue())
    )
    assert not any(secret in run.said for secret in ("Priv", "HUSH", "1.2.826")), run.said
    return run


def study(count=2, *, one_series=False, **attributes):
    shared = {"SpecificCharacterSet": "ISO_IR 192", "StudyInstanceUID": generate_uid(), **PATIENT}
    shared["StudyDate"] = "20240102"
    if one_series:
        shared["SeriesInstanceUID"] = generate_uid()
    return [image(seed, **shared | attributes) for seed in range(count)]


def uids(images):
    return sorted(ds.SOPInstanceUID for ds in images)


def archived(folder):
    """What training would read."""
    return [pydicom.dcmread(path) for path in find_files([folder])]


def missed(folder):
    with (folder / ".mammoqc-pull" / "missed.csv").open() as file:
        return [(row["date"], row["study_instance_uid"]) for row in csv.DictReader(file)]
