"""The figures of positioning that `mammoqc evaluate --marks` does not give.

python -m benchmarks.positioning repeatability ARCHIVE FIRST.csv SECOND.csv
python -m benchmarks.positioning rates ARCHIVE
python -m benchmarks.positioning changes ARCHIVE
python -m benchmarks.positioning cost ARCHIVE
"""

import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import typer

import mammoqc
from mammoqc.checks.quality import image_quality
from mammoqc.checks.rules import read_rules
from mammoqc.files import find_files
from mammoqc.imaging.digest import pixel_digest
from mammoqc.imaging.preprocessing import bounds_or_all, prepare
from mammoqc.inference.runtime import Runtime
from mammoqc.mammogram import Mammogram
from mammoqc.measurements.landmark_network import GRAPH
from mammoqc.measurements.positioning import measure_positioning
from mammoqc.reading import read
from mammoqc_training.evaluation.marks_report import headers_of, pair_of
from mammoqc_training.landmarks.agreement import agreement
from mammoqc_training.landmarks.marked_results import marked_result
from mammoqc_training.landmarks.marks import match_marks
from testkit.images import write

app = typer.Typer()


@app.command()
def repeatability(archive: Path, first: Path, second: Path):
    """Two independent sets of marks, compared as a model and marks would be."""
    rules, pairs = read_rules(), []
    one, other = (match_marks(file, headers_of([archive])) for file in (first, second))
    for path in sorted(one.keys() & other.keys()):
        case = prepare(read(path))
        again = marked_result(case, other[path], other[path].view, rules)
        pairs.append(pair_of(case, one[path], again, rules))
    print(json.dumps(agreement(pairs, rules), indent=1))


@app.command()
def rates(archive: Path, results: Path | None = None):
    """How often each check is unmet and each grade is given, with the starter model."""
    model, counts, studies = mammoqc.load(), defaultdict(Counter), defaultdict(list)
    for _, result in model.score_all(archive):
        studies[result.study_instance_uid].append(result)
        counts["grade"][result.grade] += 1
        for name, check in result.checks.items():
            counts[f"{name} on {result.view}"][check.met] += 1
    for study in map(model.check_study, studies.values()):
        counts["grade of a study"][study.grade] += 1
        for name, check in study.checks.items():
            counts[name][check.met] += 1
    for name, count in sorted(counts.items()):
        shares = ", ".join(f"{key} {n} ({n / count.total():.1%})" for key, n in count.items())
        print(f"{name:30} {shares}")
    if results:
        lines = (result.model_dump_json() for study in studies.values() for result in study)
        results.write_text("\n".join(lines))


@app.command()
def changes(archive: Path, each: int = 200, copies: int = 60):
    """SIMULATED faults and copies of real images. Each goes through the reader as a file."""
    model, images = mammoqc.load(), _sample(archive, 5000)
    oblique, from_above = ([i for i in images if i.header.view == v] for v in ("MLO", "CC"))
    with tempfile.TemporaryDirectory() as folder:
        dicom, png = Path(folder, "image.dcm"), Path(folder, "image.png")

        flagged = 0
        for image in oblique[:each]:
            left, _, depth, _ = bounds_or_all(prepare(image).breast)
            lost = left + round(0.45 * depth)
            result = model.score(write(dicom, np.pad(image.pixels[:, lost:], ((0, 0), (0, lost)))))
            flagged += any(hint.category == "improper_placement" for hint in result.hints)
        print(f"MLO without its back 45%: {flagged} of {len(oblique[:each])} flagged for placement")

        network = Runtime(threads=1).load(GRAPH)
        for views, wrong in ((from_above, "MLO"), (oblique[:each], "CC")):
            caught = 0
            for image in views:
                case = prepare(read(write(dicom, image.pixels, ViewPosition=wrong)))
                quality = image_quality(case, measure_positioning(network, case), model.rules)
                caught += quality.checks["view_label"].met is False
            print(f"Wrongly labelled {wrong}: {caught} of {len(views)} caught")

        moved = defaultdict(list)
        for image in oblique[: copies // 2] + from_above[: copies // 2]:
            original = _points(network, png, image.pixels, np.eye(2, 3))
            for name, (matrix, size) in _copies(*image.pixels.shape).items():
                copy = cv2.warpAffine(image.pixels, matrix, size, flags=cv2.INTER_CUBIC)
                for landmark, mm in _moves(original, _points(network, png, copy, matrix)).items():
                    moved[name, landmark].append(mm * image.spacing_mm)
        for (name, landmark), mm in sorted(moved.items()):
            close = sum(np.array(mm) <= 1.5)
            print(f"{name:14} {landmark:18} {np.mean(mm):.2f} mm, {close} of {len(mm)} within 1.5")


@app.command()
def cost(archive: Path, images: int = 100):
    """The time of one core for positioning, beside that of the whole assessment."""
    model, network = mammoqc.load(threads=1), Runtime(threads=1).load(GRAPH)
    own, whole = [], []
    for case in map(prepare, _sample(archive, images)):
        started = time.process_time()
        image_quality(case, measure_positioning(network, case), model.rules)
        pixel_digest(case)
        own.append(time.process_time() - started)
        model.assess_cases([case])
        whole.append(time.process_time() - started - own[-1])
    print(f"Positioning {1e3 * np.median(own):.1f} ms of {1e3 * np.median(whole):.1f} ms")


def _sample(archive, count):
    paths = sorted(find_files([archive]))
    images = map(read, random.Random(0).sample(paths, min(count, len(paths))))
    return [image for image in images if isinstance(image, Mammogram) and image.pixels.any()]


def _copies(rows, columns):
    tilted = cv2.getRotationMatrix2D((0, rows / 2), 3, 1) + np.array([[0, 0, 20], [0, 0, 30]])
    return {
        "mirrored": (np.array([[-1.0, 0, columns - 1], [0, 1, 0]]), (columns, rows)),
        "turned 90°": (np.array([[0.0, -1, rows - 1], [1, 0, 0]]), (rows, columns)),
        "turned 180°": (np.array([[-1.0, 0, columns - 1], [0, -1, rows - 1]]), (columns, rows)),
        "enlarged 3x": (np.array([[3.0, 0, 1], [0, 3, 1]]), (3 * columns, 3 * rows)),
        "tilted 3°": (tilted, (columns + 40, rows + 60)),
    }


def _points(network, file, pixels, matrix):
    """The landmarks of a copy, brought back to the original's pixels."""
    cv2.imwrite(str(file), pixels)
    found = measure_positioning(network, prepare(read(file)))
    back = cv2.invertAffineTransform(matrix)
    landmarks = found.landmarks.model_dump(exclude_none=True)
    if found.view != "MLO":
        landmarks.pop("pectoral_line", None)
    return {name: np.array(p) @ back[:, :2].T + back[:, 2] for name, p in landmarks.items()}


def _moves(original, copy):
    """A point's distance from its original, and that of a line's ends from the original line."""
    moves = {}
    for name in original.keys() & copy.keys():
        if name == "pectoral_line":
            dx, dy = original[name][1] - original[name][0]
            across = np.array([dy, -dx]) / np.hypot(dx, dy)
            moves[name] = np.abs((copy[name] - original[name][0]) @ across).mean()
        else:
            moves[name] = np.hypot(*(copy[name] - original[name]))
    return moves


if __name__ == "__main__":
    app()
