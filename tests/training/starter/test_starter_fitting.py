"""The parts of fitting the starter model that need neither its images nor a GPU."""

import csv

import numpy as np
import pytest
import torch

from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.calibration.fitting import Sample
from mammoqc.imaging.scene import Scene
from mammoqc.inference import backbone
from mammoqc.inference.runtime import Runtime
from mammoqc_export.backbone import export_backbone
from mammoqc_training.settings import TrainSettings
from mammoqc_training.starter.backbone import Backbone
from mammoqc_training.starter.confidence import SURPRISE, Outcome, fit_confidence
from mammoqc_training.starter.levelling import excess_levels
from mammoqc_training.starter.open_images import INDEXES, list_files
from mammoqc_training.starter.real_faults import FaultMark, label_image, read_fault_marks
from mammoqc_training.starter.threshold import cautious_calibration
from testkit.cases import case_of
from testkit.images import phantom


def test_the_backbone_that_teaches_is_the_one_that_scores(tmp_path):
    export_backbone(tmp_path)
    scenes = [Scene.of(case_of(phantom(1)))]
    scoring = backbone.describe(Runtime().load(tmp_path / backbone.GRAPH_FILE), scenes)
    teaching = Backbone(torch.device("cpu"))(torch.from_numpy(backbone.pictures(scenes)))
    assert np.abs(teaching.numpy() - scoring).max() < 0.01


def test_each_patient_is_in_one_part_and_half_of_the_faulty_ones_are_for_tests(tmp_path):
    for collection, index in INDEXES.items():
        names = [file.split("/")[-1][:-4] for file in read_fault_marks() if collection in file]
        (tmp_path / collection).mkdir()
        with (tmp_path / collection / index).open("w", newline="") as file:
            rows = [(name, f"{collection}-{i // 2}", "CC") for i, name in enumerate(names)]
            csv.writer(file).writerows(
                [("image", "patient", "view"), *rows, ("nameless", "", "CC")]
            )
    files = list_files(tmp_path)
    parts = {(file.patient, file.part) for file in files}
    assert len(parts) == len(dict(parts))
    assert dict(parts)[None] == "training"
    faulty = list({file.patient: file.part for file in files if not file.ordinary}.values())
    assert faulty.count("test") == pytest.approx(faulty.count("training"), abs=1)
    assert set(faulty) == {"test", "training"}


@pytest.mark.parametrize(
    ("kind", "severity", "label"),
    [
        ("fold", "gross", 1 + list(ARTEFACTS).index("fold")),
        ("fold", "slight", ORDINARY),
        ("calcification", "unsure", UNSURE),
    ],
)
def test_a_real_fault_teaches_by_its_severity(kind, severity, label):
    mark = FaultMark(file="", kind=kind, severity=severity, x1=40, y1=200, x2=90, y2=300)
    labels = label_image([mark], case_of(phantom(1)).mammogram)
    assert (labels[250, 65], labels[400, 65]) == (label, ORDINARY)


def test_confidence_is_the_share_of_hints_that_are_right():
    random = np.random.default_rng(0)
    evidence = random.uniform(-3, 3, 4000)
    right = random.random(len(evidence)) < 1 / (1 + np.exp(-evidence))
    outcomes = [Outcome("implant", [e], r, 1) for e, r in zip(evidence, right, strict=True)]
    confidence = fit_confidence(outcomes, ["implant"])
    stated = [confidence("implant", [value]) for value in (-2, 0, 2)]
    assert stated == pytest.approx(np.array([0.12, 0.5, 0.88]) * (1 - SURPRISE), abs=0.04)


def test_only_classes_that_ordinary_images_resemble_are_lowered():
    odds = np.random.default_rng(0).normal([-9, -6, -6, -6, -4], 1, (4000, 5))
    assert excess_levels(odds) == pytest.approx([0, 0, 0, 0, 2], abs=0.15)


def test_the_threshold_flags_half_as_many_images_of_a_known_source_as_it_states():
    values = np.random.default_rng(0).gumbel(-8, 1, (10_000, 3))
    raws = [dict(zip(("artefacts", "novelty", "exposure"), row, strict=True)) for row in values]
    samples = [Sample(one, None, str(i)) for i, one in enumerate(raws)]
    fitted = cautious_calibration(samples, TrainSettings())
    flagged = [fitted.combine(fitted.scores(one, None)) >= fitted.threshold for one in raws]
    assert fitted.flag_share == 0.02
    assert np.mean(flagged) == pytest.approx(0.01, abs=0.003)
