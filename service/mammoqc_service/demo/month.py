"""Who takes which image, when, and how well. It is all invented."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta

from mammoqc.acquisition import Acquisition
from mammoqc.advice.base import NoRepeatReason
from mammoqc.checks.studies import STANDARD_VIEWS
from mammoqc_service.demo.pictures import Kind

DAYS = 30
COACHED_DAYS_AGO = 15
NORTH, SOUTH = "Simulated North", "Simulated South"
_STUDY_TIME = timedelta(minutes=25)


@dataclass(frozen=True)
class Radiographer:
    spellings: tuple[str, ...]
    site: str
    device: str
    studies_a_day: float
    shallow: float  # the share of her images in which too little of the breast is pulled in
    kpa: float


COACHED = Radiographer(("Radiographer B",), NORTH, "Simulated room 2", 5, 0.55, 10.5)
LIGHT = Radiographer(("Radiographer C", "RADIOGRAPHER C."), SOUTH, "Simulated van", 4, 0.2, 7.6)
STAFF = (
    Radiographer(("Radiographer A",), NORTH, "Simulated room 1", 5, 0.12, 11),
    COACHED,
    LIGHT,
    Radiographer(("Radiographer D",), NORTH, "Simulated room 1", 3, 0.18, 11.5),
    Radiographer(("Radiographer E",), SOUTH, "Simulated van", 0.25, 0.25, 10),
)


@dataclass(frozen=True)
class Exposure:
    view: str
    kind: Kind
    at: datetime
    acquisition: Acquisition
    no_repeat_reason: NoRepeatReason | None = None


def visits(now: datetime, chance: random.Random) -> Iterator[tuple[Radiographer, list[Exposure]]]:
    """In the order of time. The last is in the room now, and needs a repeat."""
    for days_ago in range(DAYS, 0, -1):
        opening = datetime.combine(now - timedelta(days_ago), time(8), now.tzinfo)
        working = [one for one in STAFF for _ in range(int(one.studies_a_day + chance.random()))]
        chance.shuffle(working)
        for slot, one in enumerate(working if opening.weekday() < 5 else []):
            shallow = (
                one.shallow / 4 if one is COACHED and days_ago < COACHED_DAYS_AGO else one.shallow
            )
            yield one, list(_exposures(one, opening + slot * _STUDY_TIME, shallow, chance))
    *earlier, last = _exposures(STAFF[0], now - timedelta(minutes=5), 0.3, chance)
    yield STAFF[0], [*earlier, replace(last, kind="cut_off", no_repeat_reason=None)]


def _exposures(
    one: Radiographer, at: datetime, shallow: float, chance: random.Random
) -> Iterator[Exposure]:
    thickness, operator = min(max(chance.gauss(55, 13), 22), 95), chance.choice(one.spellings)

    def expose(view: str, kind: Kind, reason: NoRepeatReason | None = None) -> Exposure:
        nonlocal at
        at += timedelta(seconds=35)
        mm, kpa = round(chance.gauss(thickness, 3)), round(max(chance.gauss(one.kpa, 2), 3), 1)
        stated = Acquisition(
            acquired_at=at,
            operator=operator,
            thickness_mm=mm,
            pressure_kpa=kpa,
            force_n=round(kpa * (40 + mm) / 10),
            dose_mgy=round(0.55 * 1.02**mm * chance.lognormvariate(0, 0.2), 2),
        )
        return Exposure(view, kind, at, stated, reason)

    for view in STANDARD_VIEWS[: 3 if chance.random() < 0.02 else 4]:
        draw = chance.random()
        if draw < 0.004:
            yield expose(view, "cut_off", "not_tolerated")
        elif draw < 0.02 and view == "LMLO":
            yield expose(view, "pacemaker")
        else:
            if draw < 0.015 + shallow / 30:
                yield expose(view, "arm" if view == "RMLO" else "cut_off")
            yield expose(view, "shallow" if chance.random() < shallow else "plain")
