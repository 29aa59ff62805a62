"""The test patients of CBIS-DDSM and CDD-CESM, and what their marks say that a hint should name."""

from mammoqc.artefacts import ARTEFACTS
from mammoqc_training.starter.open_images import list_files


def score_test_patients(model, source):
    """Each file that the model scores, with its result."""
    files = {file.path: file for file in list_files(source) if file.part == "test"}
    return [(files[path], result) for path, result in model.score_all(*files) if result.detectors]


def true_categories(marks):
    """A slight fault deserves no flag, so a hint at it counts as wrong."""
    return {
        "incorrect_exposure" if mark.kind == "exposure" else ARTEFACTS[mark.artefact].category
        for mark in marks
        if mark.severity != "slight"
    }
