"""The raw values that a calibration is fitted to, taken from the exported graphs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mammoqc.calibration.fitting import Sample
from mammoqc.calibration.profile import signals
from mammoqc.calibration.scoring import Calibration
from mammoqc.cpus import usable_cpus
from mammoqc.detectors import Panel
from mammoqc.imaging.levels import grey_levels
from mammoqc.imaging.preprocessing import Case
from mammoqc.inference.batching import map_ahead
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import say, tracked
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.verdicts import Verdicts

MOST_CALIBRATION_IMAGES = 20_000
_ENOUGH_FOR_A_THRESHOLD = 200  # images; at 2%, only four of them lie above it


def calibration_panel(detectors: dict[str, dict[str, Any]], folder: Path) -> Panel:
    """The detectors as a worker runs them by default, whatever this process's settings are."""
    return Panel(detectors, folder, Runtime(threads=1, backbone="when_in_doubt"))


def measure(panel: Panel, cases: Iterable[tuple[Case, str]], total: int) -> list[Sample]:
    """`cases` pairs each image with its patient."""

    def sample(pair: tuple[Case, str]) -> Sample:
        case, patient = pair
        (measured,) = panel.measure([case])
        raws = {name: found.raw for name, found in measured.items()}
        features = np.concatenate([m.features for m in measured.values() if m.features is not None])
        looks = signals(grey_levels(case), features)
        return Sample(raws, case.mammogram.header.device, patient, looks)

    return list(tracked(map_ahead(sample, cases, usable_cpus()), "Calibrating", total))


def measure_entries(
    panel: Panel, entries: Sequence[Entry], cache: Cache, verdicts: Verdicts
) -> list[Sample]:
    samples = measure(panel, ((cache.case(e), e.patient) for e in entries), len(entries))
    return [
        replace(sample, inlier=entry.digest in verdicts.inliers)
        for sample, entry in zip(samples, entries, strict=True)
    ]


def report(calibration: Calibration) -> None:
    say(
        f"Calibrated on {calibration.images} images, less {calibration.set_aside} that look like "
        f"outliers, to flag {calibration.flag_share:.1%} of ordinary ones."
    )
    if calibration.images < _ENOUGH_FOR_A_THRESHOLD:
        say(
            "Warning: with so few, the real share can be several times larger or smaller. "
            "Use an archive of a thousand images or more if you can."
        )
    for name, device in calibration.devices.items():
        if device.suspect:
            source, detectors = name or "an unnamed device", ", ".join(device.suspect)
            say(f"Warning: images from {source} are unusual as a rule ({detectors}). Check it.")
