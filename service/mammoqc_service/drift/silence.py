"""Whether a device has sent nothing for longer than usual. Days are ordinals, in UTC."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

REMEMBERED_DAYS = 182
LEAST_DAYS = 3  # with fewer days there is no pattern: it may be another hospital's device


def remember(days: Sequence[int], day: int) -> list[int]:
    return sorted(known for known in {*days, day} if known > day - REMEMBERED_DAYS)


def silent_from(days: Sequence[int], least: int) -> int | None:
    """The day by whose start it has missed `least` of its working days, or more if it pauses."""
    if len(days) < LEAST_DAYS:
        return None
    weekdays = Counter(day % 7 for day in days)
    working = {weekday for weekday, n in weekdays.items() if 2 * n >= max(weekdays.values())}
    pauses = [sum(day % 7 in working for day in range(a + 1, b)) for a, b in pairwise(days)]
    habit = sorted(pauses)[-2]  # the longest may have been a breakdown
    day, allowed = days[-1] + 1, max(least, math.floor(1.5 * habit) + 1)
    while allowed:
        allowed -= day % 7 in working
        day += 1
    return day
