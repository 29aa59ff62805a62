"""Labelled archives of phantoms, and records of evaluations that never ran."""

import csv

import cv2
import numpy as np

from mammoqc.result import Result
from mammoqc_training.evaluation.records import Record, Run, Traits
from testkit.images import phantom, write


def write_labelled(
    folder,
    patients,
    look=lambda patient, pixels: pixels,
    header=lambda patient: {},
    views=("CC",) * 4,
):
    """Four images of each patient. One image of every third patient shows an implant.

    They are of one view, since a tiny model does score MLO higher, which is rightly reported.
    """
    rows = []
    for patient in patients:
        for i, view in enumerate(views):
            pixels = look(patient, phantom(10_000 + 4 * patient + i, view))
            outlier = patient % 3 == 0 and i == patient % 4
            if outlier:
                cv2.ellipse(pixels, (0, 340), (130, 110), 0, 0, 360, 250, cv2.FILLED)
            fields = {"PatientID": f"phantom-{patient}", "ViewPosition": view, **header(patient)}
            name = write(folder / f"{patient}-{i}.dcm", pixels, **fields).name
            verdict = ["outlier", "implant"] if outlier else ["inlier", ""]
            rows.append([name, *verdict, int(patient % 5 == 0)])
    labels = folder / "labels.csv"
    with labels.open("w", newline="") as file:
        csv.writer(file).writerows([["path", "label", "category", "cancer"], *rows])
    return labels


def harsh(pixels):
    """The look of a machine whose processing is far brighter."""
    return np.clip(pixels * 1.9, 0, 255).astype(np.uint8)


def record(number, score, label="inlier", patient=None, result=None, **fields):
    facts = {"score": score, "threshold": 1.7, "flagged": score >= 1.7, **(result or {})}
    defaults = {
        "path": f"{number}.dcm",
        "digest": str(number),
        "traits": Traits(brightness=number % 7, breast_cm2=100 + number % 90, burned_in_text=False),
        "result": Result(status="scored", **facts),
    }
    return Record(label=label, patient=patient or number + 1, **defaults | fields)


def run(**facts):
    defaults = {"created": "2025-01-01", "version": "0", "models": ["0123"]}
    return Run(**defaults | {"unlabelled_images": 0, "unmatched_lines": []} | facts)
