"""Fitting a calibration to unlabelled images, some of which are outliers."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.calibration.fusion import Fusion
from mammoqc.calibration.profile import Signals, profile
from mammoqc.calibration.scale import LAST_KNOT, Scale
from mammoqc.calibration.scoring import (
    UNNAMED,
    Calibration,
    Device,
    GeneralScales,
    Raws,
    shifted,
    to_scores,
)

PRIOR_PATIENTS = 6  # a device with this many is trusted as much as the pool
# Bounds on a shift, in spreads. More than the first is not a device's habit but its fault. The
# second is small because a device whose usual images are very clean has no more faults for that.
MOST_LOWERED, MOST_RAISED = 1.5, 0.3
SUSPECT_LEVEL = 2.5  # in spreads
SUSPECT_PATIENTS = 5  # with fewer, two women with implants would make a device look faulty
REFERENCE_PATIENTS = 10  # the least that the other devices must have, to judge one by
BULK = 1.0  # a scale fitted up to this score ignores the top tenth of the values
OUTLYING_SCORE = 2.3  # one ordinary image in 200 gets this far
# Outliers too faint to be set aside still crowd the top twentieth, so a smooth tail is
# extrapolated from below that.
TRUSTED = 1.3
MOST_SET_ASIDE = 0.1  # by any one detector
COVERED_SHARE = 0.95  # of the images, whose looks the calibration is taken to cover


@dataclass(frozen=True, slots=True)
class Sample:
    raws: Raws
    device: str | None
    patient: str
    signals: Signals = field(default_factory=dict)
    inlier: bool = False  # a reviewer says so, and it is never set aside as an outlier


def fit_calibration(
    samples: Sequence[Sample],
    fusion: Fusion,
    flag_share: float,
    faulty: Container[str] = (),
    general: GeneralScales | None = None,
) -> Calibration:
    """`faulty` names devices that are known to show artefacts as a rule."""
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.device or UNNAMED].append(sample)
    suspect = {
        device: _suspect(device, samples, fusion) or ["artefacts"] * (device in faulty)
        for device in groups
    }
    sound = [sample for sample in samples if not suspect[sample.device or UNNAMED]]
    sound = sound if _patients(sound) >= REFERENCE_PATIENTS else list(samples)

    # Outliers would pull a small device's level up and so hide themselves: set them aside first.
    vouched = {i for i, sample in enumerate(sound) if sample.inlier}
    outliers = _outliers([shifted(sample.raws, None) for sample in sound], fusion.smooth) - vouched
    kept = [sample for i, sample in enumerate(sound) if i not in outliers]
    devices = {
        device: Device(
            images=len(group),
            patients=_patients(group),
            shifts={} if suspect[device] else _shifts(device, kept, fusion.smooth),
            suspect=suspect[device],
            profile=profile((sample.patient, sample.signals) for sample in group),
        )
        for device, group in sorted(groups.items())
        if device != UNNAMED or suspect[device]
    }

    levelled = [shifted(sample.raws, devices.get(sample.device or UNNAMED)) for sample in sound]
    outliers = _outliers(levelled, fusion.smooth) - vouched
    ordinary = [raws for i, raws in enumerate(levelled) if i not in outliers]
    starters = general.scales if general else {}
    scales = {
        name: _fit_scale(values, starters.get(name), smooth=name in fusion.smooth)
        for name, values in _columns(ordinary).items()
    }
    fused = np.array([fusion(to_scores(raws, scales)) for raws in ordinary])
    unfamiliarity = [raws.get("unfamiliarity", 0) for raws in ordinary]
    return Calibration(
        flag_share=flag_share,
        fusion=fusion,
        scales=scales,
        combined=Scale.fit(fused, TRUSTED if fusion.smooth else LAST_KNOT),
        devices=devices,
        images=len(samples),
        set_aside=len(samples) - len(ordinary),
        general=general,
        most_unfamiliarity=max(1, float(np.quantile(unfamiliarity, COVERED_SHARE))),
    )


def _fit_scale(values: Floats, general: Scale | None, *, smooth: bool) -> Scale:
    """Too few images can show a short tail by chance, so theirs is at least the starter's."""
    scale = Scale.fit(values, TRUSTED if smooth else LAST_KNOT)
    if general is None or scale.scores[-1] >= TRUSTED:
        return scale
    longer = max(scale.raw_per_decade, general.raw_per_decade)
    return scale.model_copy(update={"raw_per_decade": longer})


def _outliers(images: Sequence[Mapping[str, float]], names: Sequence[str]) -> set[int]:
    """Of those far out by any detector, as many as the bulk of its values cannot account for."""
    found: set[int] = set()
    for name, values in _columns(images).items():
        if name in names:
            scale = Scale.fit(values, BULK)
            scores = np.array([scale(raws.get(name, -np.inf)) for raws in images])
            levels = OUTLYING_SCORE + np.arange(0, 3, 0.5)
            excess = max(np.sum(scores > level) - len(values) * 10**-level for level in levels)
            count = round(np.clip(excess, 0, MOST_SET_ASIDE * len(values)))
            found.update(np.argsort(-scores)[:count].tolist())
    return found


def _suspect(device: str, samples: Sequence[Sample], fusion: Fusion) -> list[str]:
    """The detectors by which a device's typical image is faulty, or stands out on the others."""
    own = [sample for sample in samples if (sample.device or UNNAMED) == device]
    others = [sample for sample in samples if (sample.device or UNNAMED) != device]
    if _patients(own) < SUSPECT_PATIENTS:
        return []
    here, elsewhere = (_columns(sample.raws for sample in group) for group in (own, others))
    limits = {}
    if _patients(others) >= max(
        REFERENCE_PATIENTS, _patients(own)
    ):  # the few do not judge the many
        for name in elsewhere.keys() & fusion.smooth:
            level, spread = _level_and_spread(elsewhere[name])
            limits[name] = level + SUSPECT_LEVEL * spread
    limits |= fusion.alarms
    return sorted(name for name in limits if name in here and np.median(here[name]) > limits[name])


def _shifts(device: str, samples: Sequence[Sample], names: Sequence[str]) -> dict[str, float]:
    """Shrunk by the number of patients, since one woman's four views say little more than one."""
    own = [sample for sample in samples if sample.device == device]
    trust = _patients(own) / (_patients(own) + PRIOR_PATIENTS)
    here, pool = (_columns(sample.raws for sample in group) for group in (own, samples))
    shifts = {}
    for name in (name for name in names if name in here):
        level, spread = _level_and_spread(pool[name])
        gap = np.clip(level - np.median(here[name]), -MOST_LOWERED * spread, MOST_RAISED * spread)
        shifts[name] = float(trust * gap)
    return shifts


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
