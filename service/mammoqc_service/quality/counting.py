"""Keeping the entries and their sums in step with the images, a whole study at a time.

It is done apart from scoring, so it delays no result.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date

import sqlalchemy as sa

from mammoqc.checks.rules import Rules
from mammoqc_service.quality import totals
from mammoqc_service.quality.entries import Entry, entries_of
from mammoqc_service.quality.tables import entries
from mammoqc_service.quality.totals import Cell, Counts
from mammoqc_service.runtime import logs
from mammoqc_service.store import locks, uncounted
from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.schema import images

MOST_UNCOUNTED = 10_000
_STEP = 24  # images whose studies are counted in one transaction
_STEPS_BEFORE_READING = 10
_REST_SECONDS = 10  # so that a study is not counted again for each of its images


def keep_counting(database: Database, rules: Rules, stop: threading.Event) -> None:
    """After an upgrade there can be millions. The pauses leave the database to new images."""
    while count_some(database, rules) and not stop.wait(0.05):
        pass
    stop.wait(_REST_SECONDS)


def catch_up(database: Database, rules: Rules) -> int:
    """Count the latest changes, for a reader. Returns how many images are still to be counted."""
    if not all(count_some(database, rules) for _ in range(_STEPS_BEFORE_READING)):
        return 0
    with database.read() as tx:
        return uncounted.count(tx, MOST_UNCOUNTED)


def count_some(database: Database, rules: Rules) -> bool:
    """False if nothing is left."""
    with database.read() as tx:
        due = uncounted.newest(tx, _STEP)
    if due:
        uids = set(due.values())
        with database.write_concurrently(locks.QUALITY, *map(locks.study, uids)) as tx:
            recount(tx, uids, rules)
    return len(due) == _STEP


def recount(tx: Transaction, uids: Collection[str], rules: Rules) -> None:
    """The transaction must be alone, or hold the locks of these studies and `locks.QUALITY`."""
    own = sa.select(images.c.seq).where(images.c.study_instance_uid.in_(uids))
    seqs = tx.run(own).scalars().all()
    old, new = _take_out(tx, seqs), [entry for uid in uids for entry in _entries(tx, uid, rules)]
    if new:
        tx.run(sa.insert(entries), [_row(entry) for entry in new])
    _change_totals(tx, old, new)
    uncounted.clear(tx, seqs)


def forget(tx: Transaction, seqs: Sequence[int]) -> None:
    """Before images are deleted. What is left of their studies must be counted again."""
    copies = tx.run(sa.select(images.c.seq).where(images.c.same_as.in_(seqs))).scalars()
    _change_totals(tx, _take_out(tx, [*seqs, *copies]), [])


def _entries(tx: Transaction, uid: str, rules: Rules) -> list[Entry]:
    """A study with a stored value that cannot be counted must not hold up the others."""
    try:
        return entries_of(tx, uid, rules)
    except (ValueError, ArithmeticError) as error:
        logs.failure("study_not_counted", error)
        return []


def _take_out(tx: Transaction, seqs: Sequence[int]) -> list[Entry]:
    columns = entries.c["image", "subject", "day", *Cell._fields, "counts"]
    rows = tx.run(sa.delete(entries).where(entries.c.image.in_(seqs)).returning(*columns))
    return [
        Entry(row.image, row.subject, row.day, Cell._make(row[3:-1]), json.loads(row.counts))
        for row in rows
    ]


def _row(entry: Entry) -> dict[str, object]:
    key = {"image": entry.image, "subject": entry.subject, "day": entry.day}
    counts = {"counts": totals.to_text(entry.counts), "sampled": "sampled" in entry.counts or None}
    return key | entry.cell._asdict() | counts


def _change_totals(tx: Transaction, old: Iterable[Entry], new: Iterable[Entry]) -> None:
    differences: defaultdict[tuple[date, Cell], Counts] = defaultdict(dict)
    for some, sign in ((old, -1), (new, 1)):
        for entry in some:
            totals.add(differences[entry.day, entry.cell], entry.counts, sign)
    totals.change(tx, differences)
