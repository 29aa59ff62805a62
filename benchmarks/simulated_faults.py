"""Flags and hints on simulated faults, from the folder of `mammoqc evaluate --folds`.

    python -m benchmarks.simulated_faults REPORT

Each fold's model gets faults laid on inliers of patients that it never saw, with sizes and
strengths from the ends of their ranges, which training does not draw from.
"""

import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from pydicom import dcmread

import mammoqc
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.mammogram import Mammogram
from mammoqc.model import Model
from mammoqc.reading import read
from mammoqc.result import Result
from mammoqc.simulation import FAULTS, ordinary, simulate
from mammoqc.simulation.canvas import Canvas
from mammoqc_training.evaluation.folder import Folder

HARMLESS = {
    "nothing": lambda canvas: None,
    **{
        thing.__name__: thing
        for thing in (
            ordinary.skin_markers,
            ordinary.scar_marker,
            ordinary.clips,
            ordinary.lettering,
            ordinary.dense_tissue,
            ordinary.mass,
        )
    },
}


def main(report: Path, each: int = 10, seed: int = 1) -> None:
    """`each` is the number of images for each fault and fold. Harmless things get twice as many."""
    run, records = Folder(report).load()
    random = np.random.default_rng(seed)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for fold in range(1, (run.folds or 0) + 1):
        model = mammoqc.load(report / "models" / f"fold-{fold}")
        inliers = [Path(r.path) for r in records if r.fold == fold and r.label == "inlier"]
        for name, fault in FAULTS.items():
            for i in random.choice(len(inliers), each, replace=False):
                made = simulate(
                    _case(inliers[i]), [name], random, restyle=False, settings="held_out"
                )
                result = _score_as_file(model, inliers[i], made.mammogram)
                named = bool(result.hints) and result.hints[0].category == fault.category
                counts[fault.category].update(images=1, flagged=bool(result.flagged), named=named)
        for i in random.choice(len(inliers), 2 * each, replace=False):
            case = _case(inliers[i])
            for name, add in HARMLESS.items():
                add(canvas := Canvas(case, random, "held_out"))
                image = replace(case.mammogram, pixels=canvas.pixels())
                counts[name].update(images=1, flagged=bool(model.assess([image])[0].result.flagged))

    print("| Simulated | Images | Flagged | First hint right |\n|---|---|---|---|")
    for name, count in sorted(counts.items(), key=lambda item: item[0] in HARMLESS):
        print(f"| {name} | {count['images']} | {count['flagged']} | {count.get('named', '')} |")


def _score_as_file(model: Model, source: Path, image: Mammogram) -> Result:
    """Through the reader, which may turn a faulty image the wrong way."""
    ds = dcmread(source)
    ds.set_pixel_data(image.pose.undo(image.pixels), "MONOCHROME2", 8)
    ds.WindowCenter, ds.WindowWidth, ds.PresentationLUTShape = 128, 256, "IDENTITY"
    with tempfile.NamedTemporaryFile() as file:
        ds.save_as(file.name)
        return model.score(file.name)


def _case(path: Path) -> Case:
    image = read(path)
    assert isinstance(image, Mammogram)
    return prepare(image)


if __name__ == "__main__":
    typer.run(main)
