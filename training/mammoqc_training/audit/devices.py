"""Devices whose images are unlike the rest of the archive."""

from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.levels import LEVELS
from mammoqc_training.audit.rows import LEVEL_COLUMNS

LEAST_IMAGES = 20
LEAST_PATIENTS = 5  # one woman's implants must not mark a device
FLAG_RATIO, LEAST_FLAG_SHARE = 3, 0.1
FAR = 3  # standard deviations of the other images
_SAMPLE = 20_000
_PATIENT = "coalesce(patient_key, path)"


@dataclass(frozen=True)
class Device:
    name: str | None
    images: int  # that were scored
    flagged: int
    compared: bool
    differences: list[str]


def compare_devices(db: duckdb.DuckDBPyConnection) -> list[Device]:
    """Every device, the unlike ones first, and then the largest."""
    levels = ", ".join(LEVEL_COLUMNS)
    groups = db.sql(
        f"""SELECT device, count(*), count(DISTINCT {_PATIENT}), count(*) FILTER (flagged),
            count(DISTINCT {_PATIENT}) FILTER (flagged), median(COLUMNS('^level_'))
        FROM scored WHERE status = 'scored' GROUP BY device ORDER BY 2 DESC, 1"""
    ).fetchall()
    sample = db.sql(
        f"""SELECT coalesce(device, '') AS device, {levels} FROM scored WHERE status = 'scored'
        ORDER BY hash(file_index), file_index LIMIT {_SAMPLE}"""
    ).fetchnumpy()
    owners, values = sample.pop("device"), np.stack(list(sample.values()), 1)
    total, all_flagged = sum(group[1] for group in groups), sum(group[3] for group in groups)

    devices = []
    for name, images, patients, flagged, flagged_patients, *medians in groups:
        differences = []
        enough = LEAST_IMAGES <= images <= total - LEAST_IMAGES and patients >= LEAST_PATIENTS
        if compared := bool(name) and enough:
            share, usual = flagged / images, (all_flagged - flagged) / (total - images)
            often = share >= max(FLAG_RATIO * usual, LEAST_FLAG_SHARE)
            if often and flagged_patients >= LEAST_PATIENTS:
                differences.append(f"{share:.0%} flagged, against {usual:.0%}")
            if images <= total / 2:  # the larger part of an archive sets what is usual
                differences += _far_levels(np.array(medians), values[owners != name])
        devices.append(Device(name, images, flagged, compared, differences))
    return sorted(devices, key=lambda device: not device.differences)


def _far_levels(medians: Floats, others: Floats) -> Iterator[str]:
    low, middle, high = np.quantile(others, [0.16, 0.5, 0.84], axis=0)
    spread = np.maximum((high - low) / 2, list(LEVELS.values()))
    for name, distance in zip(LEVELS, (medians - middle) / spread, strict=True):
        if abs(distance) >= FAR:
            yield f"{name} {abs(distance):.1f} SD {'higher' if distance > 0 else 'lower'}"
