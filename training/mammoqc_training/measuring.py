"""The raw values that a calibration is fitted to, taken from the exported graphs."""

from collections.abc import Iterable

from mammoqc.calibration import Calibration
from mammoqc.calibration_fitting import Sample
from mammoqc.detectors import Panel
from mammoqc.preprocessing import Case
from mammoqc.progress import say, tracked

MOST_CALIBRATION_IMAGES = 20_000


def measure(panel: Panel, cases: Iterable[tuple[Case, str]], total: int) -> list[Sample]:
    """`cases` pairs each image with its patient."""
    samples = []
    for case, patient in tracked(cases, "Calibrating", total):
        raws = {name: found.raw for name, found in panel.measure([case])[0].items()}
        samples.append(Sample(raws, case.mammogram.header.device, patient))
    return samples


def report(calibration: Calibration) -> None:
    say(
        f"Calibrated on {calibration.images} images, less {calibration.set_aside} that look like "
        f"outliers, to flag {calibration.flag_share:.1%} of ordinary ones."
    )
    for name, device in calibration.devices.items():
        if device.suspect:
            source, detectors = name or "an unnamed device", ", ".join(device.suspect)
            say(f"Warning: images from {source} are unusual as a rule ({detectors}). Check it.")
