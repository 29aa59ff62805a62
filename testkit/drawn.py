"""Drawn studies, with what makes real ones hard: alike views, long tails and the odd implant."""

from itertools import count

import numpy as np

from mammoqc_service.drift.tracker import ImageSignals

USUAL = np.array([40, 90, 160, 0, 4, 2, 1.2])
SPREAD = np.array([8, 20, 25, 0, 0.3, 0.25, 0.2])
DENSITY = np.array([0.5, 0.8, 0.8, 0, 0.7, 0.6, 0.3])  # how far each level follows it
CONTRAST = np.array([-1, 0, 1, 0, 1, 1, 1]) * SPREAD  # a change of one spread in each


class Clinic:
    def __init__(self, seed):
        self._rng, self._numbers = np.random.default_rng(seed), count(1)

    def studies(self, many, *, contrast=0, features=0, score=0, model="m", implants=0.03):
        rng = self._rng
        for _ in range(many):
            study, implant = f"1.2.{next(self._numbers)}", rng.random() < implants
            woman = DENSITY * rng.normal() + np.sqrt(1 - DENSITY**2) * rng.standard_t(6, 7)
            woman += implant * np.array([0, 3, 5, 0, 4, -2, 0])
            look, oddness = rng.standard_t(6, 12) + features + 4 * implant, rng.exponential(0.3)
            for _ in range(4):
                levels = USUAL + SPREAD * (woman + 0.4 * rng.normal(size=7)) + contrast * CONTRAST
                vectors = np.float32(levels), np.float32(look + 0.5 * rng.normal(size=12))
                raised = oddness + rng.exponential(0.13) + score + 4 * implant
                yield ImageSignals(next(self._numbers), study, model, float(raised), *vectors)
