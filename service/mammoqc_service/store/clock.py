"""Two times that a wrong clock cannot turn into lost data or a stalled queue.

The trusted time is stored, and upkeep moves it on. It follows the machine's clock while the two
agree, and the measured running time while they do not. Deleting by age goes by the trusted time.

`Transaction.now`, for everything else, is the clock's time, but never before the trusted time.
"""

import time
from collections import deque
from datetime import datetime, timedelta

import sqlalchemy as sa

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime import logs
from mammoqc_service.store import properties
from mammoqc_service.store.database import TRUSTED_TIME, Database, Transaction
from mammoqc_service.store.schema import audit

TOLERANCE = timedelta(minutes=1)
# A clock that is ahead looks the same as a service that was stopped for that long.
LONGEST_GAP = timedelta(days=31)  # a longer one needs `mammoqc trust-clock`
_PROBATION_SECONDS = 3600  # of running time, before a shorter one is accepted
_AHEAD_FOR = "clock_ahead_for_seconds"


def initialise(tx: Transaction) -> None:
    """A database from before the trusted time was stored goes on from its last audit entry."""
    if properties.get(tx, TRUSTED_TIME) is None:
        last = tx.scalar(sa.select(audit.c.at).order_by(audit.c.seq.desc()).limit(1))
        _store(tx, last or tx.clock)


def trusted(tx: Transaction) -> datetime:
    return tx.now if _agrees(tx) else tx.trusted_time


def offset(tx: Transaction) -> timedelta:
    """How far the machine's clock is ahead of the trusted time."""
    return timedelta() if _agrees(tx) else tx.clock - tx.trusted_time


def trust(tx: Transaction) -> None:
    _store(tx, tx.clock)


def check(database: Database) -> None:
    with database.read() as tx:
        ahead = offset(tx)
    if _is_wrong(ahead):
        raise MammoqcError(
            f"the clock is {abs(ahead) // timedelta(minutes=1)} minutes "
            f"{'ahead of' if ahead > LONGEST_GAP else 'behind'} the last trusted time. "
            "Set it, or run `mammoqc trust-clock` if it is right."
        )


class Ticker:
    """Moves the trusted time on. Of several processes, one does so and the others watch."""

    def __init__(self) -> None:
        self._seen: datetime | None = None
        self._seen_at = time.monotonic()
        self._agreed = True

    def tick(self, tx: Transaction) -> None:
        since, self._seen_at = self._seen_at, time.monotonic()
        elapsed = timedelta(seconds=self._seen_at - since if tx.trusted_time == self._seen else 0)
        ahead = tx.clock - tx.trusted_time - elapsed
        if tx.clock < tx.trusted_time:  # go on at half speed, so that the clock catches up
            _store(tx, tx.trusted_time + elapsed / 2)
        elif ahead <= TOLERANCE:
            _store(tx, tx.clock)
        else:
            waited = float(properties.get(tx, _AHEAD_FOR) or 0) + elapsed.total_seconds()
            if waited >= _PROBATION_SECONDS and ahead <= LONGEST_GAP:
                _store(tx, tx.clock)
            else:
                _store(tx, tx.trusted_time + elapsed, waited)
        self._seen = tx.trusted_time
        self._log_change(offset(tx))

    def _log_change(self, ahead: timedelta) -> None:
        if self._agreed and ahead:
            log = logs.warning if _is_wrong(ahead) else logs.info
            log("clock_differs", seconds_ahead=round(ahead.total_seconds()))
        elif not (self._agreed or ahead):
            logs.info("clock_agrees")
        self._agreed = not ahead


class Watch:
    """Measures a wait by the running time, so that a clock which jumps ahead cannot end it.

    The time for which the service was stopped does not count either.
    """

    def __init__(self) -> None:
        self._readings: deque[tuple[float, datetime]] = deque()  # the running time, and the clock's

    def ago(self, tx: Transaction, seconds: float) -> datetime:
        """What was dated at or before this moment is at least `seconds` old."""
        now, running, readings = tx.now, time.monotonic(), self._readings
        if not readings:
            readings.append((running, tx.trusted_time))
        readings.append((running, now))
        while len(readings) > 1 and readings[1][0] <= running - seconds:
            readings.popleft()
        return min(moment + timedelta(seconds=running - at - seconds) for at, moment in readings)


def pull_back(
    tx: Transaction,
    column: sa.Column[datetime],
    seconds: float = 0,
    where: sa.ColumnElement[bool] | None = None,
) -> int:
    """Mend the times that lie more than `seconds` ahead, which only a wrong clock can write."""
    latest = tx.now + timedelta(seconds=seconds)
    wrong = sa.update(column.table).where(column > latest + TOLERANCE)
    return tx.run(
        (wrong if where is None else wrong.where(where)).values({column: latest})
    ).rowcount


def _is_wrong(ahead: timedelta) -> bool:
    return not timedelta() <= ahead <= LONGEST_GAP


def _agrees(tx: Transaction) -> bool:
    return abs(tx.clock - tx.trusted_time) <= TOLERANCE


def _store(tx: Transaction, moment: datetime, ahead_for: float = 0) -> None:
    properties.put(tx, TRUSTED_TIME, moment.isoformat())
    properties.put(tx, _AHEAD_FOR, str(ahead_for))
    tx.forget_time()
