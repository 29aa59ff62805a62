"""Fits the packaged estimator of motion, and prints its figures on the held-out patients.

    python -m mammoqc_training.motion DATA

DATA holds cdd-cesm/images/*.jpg and cbis-ddsm/images/*.jpg.
"""

from pathlib import Path

import numpy as np
import typer

from mammoqc.measurements.motion import LEAST_TILES, POSSIBLE, SURE, WEIGHTS, find_motion
from mammoqc_training.motion.examples import UNSEEN_MM
from mammoqc_training.motion.fitting import fit
from mammoqc_training.motion.sources import examples


def main(data: Path, out: Path = WEIGHTS) -> None:
    weights = fit(examples(data, held_out=False))
    np.savez(out, allow_pickle=False, **weights)

    held_out = [e for e in examples(data, held_out=True) if len(e.moved) >= LEAST_TILES]
    log_odds = np.array([find_motion(e.spectra, (0, 0, 1, 1), weights).log_odds for e in held_out])
    lengths = np.array([e.length_mm if e.moved.min() == 1 else np.nan for e in held_out])
    still = log_odds[lengths <= UNSEEN_MM]
    for least in (POSSIBLE, SURE):
        print(f"Without motion: {np.sum(still >= least)} of {len(still)} reach {least}.")
    for low, high in ((0.45, 0.6), (0.6, 0.8), (0.8, 1.2), (1.2, 4)):
        moved = log_odds[(low <= lengths) & (lengths < high)]
        print(f"{low} to {high} mm: {np.mean(moved >= SURE):.0%} of {len(moved)} reach {SURE}.")


if __name__ == "__main__":
    typer.run(main)
