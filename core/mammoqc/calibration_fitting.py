"""Fitting a calibration to unlabelled images, some of which are outliers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.calibration import Calibration, Device, Raws, Shift, shifted, to_scores
from mammoqc.fusion import Fusion
from mammoqc.scale import Scale

# A device with this many patients is trusted as much as the pool: for its level, and its spread.
PRIOR_PATIENTS = 6
PRIOR_PATIENTS_SPREAD = 30
MOST_SHIFT = 1.5  # in spreads; more than this is not a device's habit but its fault
MOST_GAIN = 1.5
SUSPECT_LEVEL = 2.5  # in spreads
SUSPECT_PATIENTS = 3  # fewer could simply be a woman with implants
REFERENCE_PATIENTS = 10  # the least that the other devices must have, to judge one by
BULK = 1.0  # a scale fitted up to this score ignores the top tenth of the values
OUTLYING_SCORE = 3.0  # one ordinary image in a thousand gets this far
MOST_SET_ASIDE = 0.1


@dataclass(frozen=True, slots=True)
class Sample:
    raws: Raws
    device: str | None
    patient: str


def fit_calibration(samples: Sequence[Sample], fusion: Fusion, flag_share: float) -> Calibration:
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        if sample.device:
            groups[sample.device].append(sample)
    suspect = {device: _suspect(device, samples, fusion.smooth) for device in groups}
    sound = [sample for sample in samples if not suspect.get(sample.device or "")]
    sound = sound if _patients(sound) >= REFERENCE_PATIENTS else list(samples)

    # Outliers would pull a small device's level up and so hide themselves: set them aside first.
    outliers = _outliers([shifted(sample.raws, None) for sample in sound], fusion.smooth)
    kept = [sample for i, sample in enumerate(sound) if i not in outliers]
    devices = {
        device: Device(
            images=len(group),
            patients=_patients(group),
            shifts={} if suspect[device] else _shifts(device, kept, fusion.smooth),
            suspect=suspect[device],
        )
        for device, group in sorted(groups.items())
    }

    levelled = [shifted(sample.raws, devices.get(sample.device or "")) for sample in sound]
    outliers = _outliers(levelled, fusion.smooth)
    ordinary = [raws for i, raws in enumerate(levelled) if i not in outliers]
    scales = {name: Scale.fit(values) for name, values in _columns(ordinary).items()}
    fused = np.array([fusion(to_scores(raws, scales)) for raws in ordinary])
    return Calibration(
        flag_share=flag_share,
        fusion=fusion,
        scales=scales,
        combined=Scale.fit(fused),
        devices=devices,
        images=len(samples),
        set_aside=len(samples) - len(ordinary),
    )


def _outliers(images: Sequence[Mapping[str, float]], names: Sequence[str]) -> set[int]:
    """Those that lie further out than the bulk of the values gives reason to expect."""
    columns = _columns(images)
    scales = {name: Scale.fit(columns[name], BULK) for name in names if name in columns}
    worst = np.array([max(to_scores(raws, scales).values(), default=0) for raws in images])
    expected = len(scales) * len(images) * 10**-OUTLYING_SCORE
    excess = min(np.sum(worst > OUTLYING_SCORE) - expected, MOST_SET_ASIDE * len(images))
    return set(np.argsort(-worst)[: max(round(excess), 0)].tolist())


def _suspect(device: str, samples: Sequence[Sample], names: Sequence[str]) -> list[str]:
    """The detectors by which a device's typical image would stand out on all the others."""
    own = [sample for sample in samples if sample.device == device]
    others = [sample for sample in samples if sample.device != device]
    if _patients(own) < SUSPECT_PATIENTS or _patients(others) < REFERENCE_PATIENTS:
        return []
    here, elsewhere = (_columns(sample.raws for sample in group) for group in (own, others))
    usual = {name: _level_and_spread(elsewhere[name]) for name in names if name in elsewhere}
    return [
        name
        for name, (level, spread) in usual.items()
        if name in here and np.median(here[name]) > level + SUSPECT_LEVEL * spread
    ]


def _shifts(device: str, samples: Sequence[Sample], names: Sequence[str]) -> dict[str, Shift]:
    own = [sample for sample in samples if sample.device == device]
    here, pool = (_columns(sample.raws for sample in group) for group in (own, samples))
    return {
        name: _shift(here[name], _patients(own), *_level_and_spread(pool[name]))
        for name in names
        if name in here
    }


def _shift(values: Floats, patients: int, level: float, spread: float) -> Shift:
    """Shrunk by the number of patients, since one woman's four views say little more than one."""
    own_level, own_spread = _level_and_spread(values)
    lead = np.clip(own_level - level, -MOST_SHIFT * spread, MOST_SHIFT * spread)
    lead *= patients / (patients + PRIOR_PATIENTS)
    gain = np.clip(spread / own_spread, 1 / MOST_GAIN, MOST_GAIN)
    gain **= patients / (patients + PRIOR_PATIENTS_SPREAD)
    return Shift(gain=gain, offset=level - gain * (level + lead))


def _level_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and what would be the standard deviation of a normal distribution."""
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
    return float(middle), float(max((high - low) / 2, 1e-9))


def _columns(images: Iterable[Raws]) -> dict[str, Floats]:
    columns = defaultdict(list)
    for raws in images:
        for name, raw in raws.items():
            if raw is not None:
                columns[name].append(raw)
    return {name: np.array(values) for name, values in columns.items()}


def _patients(samples: Sequence[Sample]) -> int:
    return len({sample.patient for sample in samples})
