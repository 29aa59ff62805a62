"""The images and studies behind a figure, the latest day first."""

import json
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc_service.quality import people
from mammoqc_service.quality.kinds import Subject
from mammoqc_service.quality.measures import MEASURES
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import entries
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.filters import unindexed
from mammoqc_service.store.schema import images, previews

STRIDES = (400, 1600, 4000)  # how many entries each step of a request looks through
_ORDER = entries.c.day.desc(), entries.c.image.desc()
_INDEXED = ("operator", "device", "site")  # the narrowest first


class Position(NamedTuple):
    day: date
    image: int


class Counted(BaseModel):
    id: str = Field(description="The image's, or that of the study's first image")
    study_instance_uid: str
    day: date = Field(description="Of acquisition")
    operator: str | None = Field(description="Null without the scope `people` or `own`")
    site: str
    device: str
    measures: list[str] = Field(description="The keys of the rates and means that count it")
    has_preview: bool


class CountedImage(Counted):
    laterality: str | None
    view: str
    grade: str | None = Field(description="After corrections")


class CountedStudy(Counted):
    action: str = Field(description="Of its advice")


def page(
    tx: Transaction,
    subject: Subject,
    selection: Selection,
    keys: Sequence[str],
    before: Position | None,
    limit: int,
) -> tuple[list[int], Position | None]:
    """The images' numbers, and where to go on. The work is bounded, so a page can be short."""
    values = selection.values(tx)
    tests = [unindexed(entries.c[name], "").in_(some) for name, some in values.items()]
    matches = sa.and_(sa.true(), *tests, *map(counts, keys)).label("matches")
    query = sa.select(entries.c.day, entries.c.image, matches).order_by(*_ORDER)
    query = query.where(entries.c.subject == subject, entries.c.day >= selection.since)
    # One walk along an index for each spelling, as no index has several spellings in order.
    name = next((name for name in _INDEXED if name in values), None)
    walks = [query.where(entries.c[name] == value) for value in values[name]] if name else [query]

    end = Position(selection.until, 2**62)
    end, found = min(before or end, end), list[Position]()
    for stride in STRIDES:
        earlier = sa.tuple_(entries.c.day, entries.c.image) < tuple(end)
        rows = [row for walk in walks for row in tx.run(walk.where(earlier).limit(stride))]
        rows = sorted(rows, key=lambda row: row[:2], reverse=True)[:stride]
        found += [Position(row.day, row.image) for row in rows if row.matches]
        if len(found) > limit:
            return [position.image for position in found[:limit]], found[limit - 1]
        if len(rows) < stride:
            return [position.image for position in found], None
        end = Position(rows[-1].day, rows[-1].image)
    return [position.image for position in found], end


def counts(key: str) -> sa.ColumnElement[bool]:
    """Whether an entry has this key."""
    return entries.c.counts.contains(f'"{key}":', autoescape=True)


def counted_images(tx: Transaction, seqs: Sequence[int], *, named: bool) -> list[CountedImage]:
    rows = _rows(tx, "image", seqs, named=named)
    return [CountedImage(**row, grade=_suffix(keys, "grade:")) for row, keys in rows]


def counted_studies(tx: Transaction, seqs: Sequence[int], *, named: bool) -> list[CountedStudy]:
    rows = _rows(tx, "study", seqs, named=named)
    return [CountedStudy(**row, action=_suffix(keys, "advice:")) for row, keys in rows]


def _rows(
    tx: Transaction, subject: Subject, seqs: Sequence[int], *, named: bool
) -> list[tuple[dict[str, object], list[str]]]:
    has_preview = sa.exists().where(previews.c.image == images.c.seq).label("has_preview")
    facts = images.c["id", "study_instance_uid", "laterality"]
    query = sa.select(entries, *facts, has_preview).join_from(entries, images)
    query = query.where(entries.c.image.in_(seqs), unindexed(entries.c.subject, "") == subject)
    names, found = people.names(tx), []
    for row in tx.run(query.order_by(*_ORDER)).mappings():
        keys = list(json.loads(row["counts"]))
        shown = {
            "operator": names[row["operator"]] if named else None,
            "measures": [key for key in keys if key in MEASURES],
        }
        found.append(({**row, **shown}, keys))
    return found


def _suffix(keys: Sequence[str], prefix: str) -> str | None:
    found = next(key for key in (*keys, f"{prefix}none") if key.startswith(prefix))
    return None if found == f"{prefix}none" else found.removeprefix(prefix)
