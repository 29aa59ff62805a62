"""The report of a period: one page that prints and needs no other file, and its tables as CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from mammoqc.text import spreadsheet_text
from mammoqc_service.quality import actions, figures, intervals, people, records, simulated, totals
from mammoqc_service.quality.figures import Figures
from mammoqc_service.quality.intervals import Rate
from mammoqc_service.quality.kinds import GROUPINGS
from mammoqc_service.quality.measures import MEASURES
from mammoqc_service.quality.records import Records
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.totals import Counts
from mammoqc_service.store.database import Transaction

Row = Sequence[object]


@dataclass(frozen=True)
class Report:
    selection: Selection
    made_at: datetime
    simulated: bool
    uncounted: int
    programme: Figures
    total: Figures
    groups: dict[str, list[Figures]]  # by dimension
    records: Records


def gather(tx: Transaction, selection: Selection, uncounted: int) -> Report:
    cells = totals.by_cell(tx, Selection(selection.since, selection.until))
    programme, names = totals.total_of(cells.values()), people.names(tx)
    chosen = {cell: counts for cell, counts in cells.items() if selection.site in (None, cell.site)}
    groups: dict[str, list[Figures]] = {}
    for by in GROUPINGS:
        parts = defaultdict[str, Counts](dict)
        for cell, counts in chosen.items():
            if name := names[cell.operator] if by == "operator" else getattr(cell, by):
                totals.add(parts[name], counts)
        groups[by] = [
            figures.figures(name, parts[name], None if by == "view" else programme)
            for name in sorted(parts, key=str.casefold)
        ]
    return Report(
        selection=selection,
        made_at=tx.now,
        simulated=simulated.is_marked(tx),
        uncounted=uncounted,
        programme=figures.figures(None, programme),
        total=figures.figures(None, totals.total_of(chosen.values()), programme),
        groups=groups,
        records=records.of(tx, selection),
    )


def files(report: Report) -> dict[str, bytes]:
    """By name. The tables begin with a byte-order mark, without which Excel garbles names."""
    tables = {
        "counts": _counts(report),
        "rates": _rates(report),
        "means": _means(report),
        "sample": _sample(report.records),
        "sampled_studies": _sampled_studies(report.records),
        "actions": _actions(report.records),
        "sign_offs": _sign_offs(report.records),
    }
    return {"report.html": html(report).encode()} | {
        f"{name}.csv": to_csv(rows).encode("utf-8-sig") for name, rows in tables.items()
    }


def html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("mammoqc_service.quality"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "percent": lambda share: f"{100 * share:.1f}",
        "moment": "{:%Y-%m-%d %H:%M} UTC".format,
        "person": lambda actor: actor.partition(":")[2],
    }
    return environment.get_template("report.html").render(
        vars(report),
        measures=MEASURES,
        version=version("mammoqc"),
        fewest_shown=intervals.FEWEST_SHOWN,
        fewest_compared=intervals.FEWEST_COMPARED,
        window_days=actions.WINDOW_DAYS,
    )


def to_csv(rows: Iterable[Row]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat(timespec="seconds")
        if isinstance(value, float):
            return round(value, 6)
        return spreadsheet_text(value) if isinstance(value, str) else value

    file = io.StringIO()
    csv.writer(file).writerows(map(cell, row) for row in rows)
    return file.getvalue()


def _every_group(report: Report) -> Iterator[tuple[str, Figures]]:
    yield from (("programme", report.programme), ("total", report.total))
    yield from ((by, group) for by, groups in report.groups.items() for group in groups)


def _counts(report: Report) -> Iterator[Row]:
    yield "by", "name", "images", "studies"
    for by, group in _every_group(report):
        yield by, group.name, group.images, group.studies


def _rates(report: Report) -> Iterator[Row]:
    yield "by", "name", "measure", "title", *Rate.model_fields
    for by, group in _every_group(report):
        for key, rate in group.rates.items():
            yield by, group.name, key, MEASURES[key].title, *dict(rate).values()


def _means(report: Report) -> Iterator[Row]:
    yield "by", "name", "measure", "title", "unit", *intervals.Mean.model_fields
    for by, group in _every_group(report):
        for key, mean in group.means.items():
            yield by, group.name, key, MEASURES[key].title, MEASURES[key].unit, *dict(mean).values()


def _sample(found: Records) -> Iterator[Row]:
    yield "operator", "studies", "drawn", "reviewed"
    yield from ((one.operator, one.studies, one.drawn, one.reviewed) for one in found.sample)


def _sampled_studies(found: Records) -> Iterator[Row]:
    """By the service's id alone, so that the report holds nothing of a patient's."""
    yield "operator", "day", "site", "first_image_id", "reviewed"
    for study in (study for one in found.sample for study in one.items):
        yield study.operator, study.day, study.site, study.id, "reviewed" in study.measures


def _actions(found: Records) -> Iterator[Row]:
    plain = [name for name in actions.Action.model_fields if name not in ("before", "after")]
    yield *plain, "before_count", "before_of", "after_count", "after_of"
    for action in found.actions:
        rates = (
            (rate.count, rate.of) if rate else (0, 0) for rate in (action.before, action.after)
        )
        yield *(getattr(action, name) for name in plain), *(n for pair in rates for n in pair)


def _sign_offs(found: Records) -> Iterator[Row]:
    yield list(records.SignOff.model_fields)
    yield from (list(dict(signed).values()) for signed in found.sign_offs)
