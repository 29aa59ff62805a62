"""Fits the packaged landmark network on CDD-CESM and CBIS-DDSM, and on nothing else.

    python -m mammoqc_training.landmarks SOURCE --out core/mammoqc/measurements/landmarks.onnx

SOURCE holds cdd-cesm/images and cbis-ddsm/images, as the files in `mark_files` name them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from mammoqc.arrays import Floats
from mammoqc.measurements.anatomy import find_anatomy
from mammoqc.measurements.geometry import MuscleLine
from mammoqc.progress import say
from mammoqc_export.network import export_network
from mammoqc_training.landmarks.examples import MARK_FILES, Example, read_examples, split
from mammoqc_training.landmarks.fitting import fit_network
from mammoqc_training.landmarks.network import LandmarkNetwork
from mammoqc_training.landmarks.targets import varied_target


def main(
    source: Path,
    out: Annotated[Path, typer.Option()],
    steps: int = 6500,
    marks: Annotated[Path, typer.Option(help="A folder of mark files.")] = MARK_FILES,
) -> None:
    training, held_out = split(list(read_examples(source, marks)))
    say(f"Fitting on {len(training)} images, with {len(held_out)} of other patients held out.")

    def report(network: LandmarkNetwork, step: int) -> None:
        say(f"Step {step}: {_errors(network, held_out)}")

    network = fit_network(training, steps, report)
    random = np.random.default_rng(0)
    sample = np.stack([varied_target(example, random).picture for example in training[:4]])
    export_network(network, sample, ["maps", "signs"], out)


def _errors(network: LandmarkNetwork, examples: Sequence[Example]) -> str:
    @torch.no_grad()
    def run(pictures: Floats) -> list[Floats]:
        device = next(network.parameters()).device
        return [out.cpu().numpy() for out in network(torch.from_numpy(pictures).to(device))]

    distances, angles = [], []
    for example in examples:
        found = find_anatomy(run, example.case.mammogram.pixels, example.case.breast)
        nipple, edge = (example.points.get(name, np.empty(0)) for name in ("nipple", "muscle_edge"))
        if found.nipple and len(nipple):
            distances.append(np.hypot(*(nipple[0] - found.nipple)))
        if example.oblique and found.muscle_edge is not None and len(edge):
            lines = [MuscleLine.along(points, 0) for points in (edge, found.muscle_edge)]
            angles.append(abs(lines[0].angle - lines[1].angle))
    if not (distances and angles):
        return "no landmark is found on the held-out images"
    return (
        f"{len(distances)} nipples are {np.mean(distances):.1f} working pixels off "
        f"(median {np.median(distances):.1f}), and {len(angles)} muscles {np.mean(angles):.1f}°"
    )


if __name__ == "__main__":
    typer.run(main)
