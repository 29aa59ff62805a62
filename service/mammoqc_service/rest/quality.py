"""The quality figures, and the images and studies behind them."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, Field

from mammoqc.advice.base import Action
from mammoqc_service.quality import counting, figures, listing, people, simulated, totals
from mammoqc_service.quality.figures import Quality
from mammoqc_service.quality.intervals import FEWEST_SHOWN
from mammoqc_service.quality.kinds import GROUPINGS, Grouping, Subject
from mammoqc_service.quality.listing import Counted, CountedImage, CountedStudy, Position
from mammoqc_service.quality.measures import MEASURES, Measure
from mammoqc_service.quality.selection import Selection
from mammoqc_service.rest.common import Limit, problems
from mammoqc_service.rest.quality_access import OfImages, OfStudies, Viewer, Viewing, catch_up
from mammoqc_service.store import audit

router = APIRouter(prefix="/v1", tags=["quality"], responses=problems(401, 403, 422, 503))
DayCursor = Annotated[
    str | None, Query(pattern=r"^[1-9][0-9]{5}-[0-9]{1,18}$", description="A `next_cursor`")
]
NextCursor = Annotated[
    str | None, Field(description="Null on the last page. Others can be short too.")
]


def _counting(subject: Subject) -> AfterValidator:
    def known(key: str | None) -> str | None:
        if key is not None and (key not in MEASURES or MEASURES[key].subject != subject):
            raise ValueError(f"no measure with the subject '{subject}' has this key")
        return key

    return AfterValidator(known)


_MEASURE = Query(description="Only those that it counts, such as `unmet:dose` or `incomplete`")


class Answer(Quality):
    uncounted: int = Field(
        description=f"Changed images that the figures lack so far, up to {counting.MOST_UNCOUNTED}"
    )


class Choices(BaseModel):
    values: dict[str, list[str]] = Field(description="Of each dimension that the caller may use")
    measures: list[Measure]
    operator: str | None = Field(description="Set if the caller sees her own figures alone")
    signed_in_as: str | None = Field(description="The operator whom this sign-in is linked to")
    today: date
    fewest_shown: int = Field(description="Of a smaller denominator, show no percentage")
    simulated: bool = Field(description="This database holds the demonstration's clinic")


class Images(BaseModel):
    items: list[CountedImage]
    next_cursor: NextCursor


class Studies(BaseModel):
    items: list[CountedStudy]
    next_cursor: NextCursor


@router.get("/quality")
def get_quality(viewer: Viewing, selection: OfImages, by: Grouping = "site") -> Answer:
    """Grades, checks, pressure, dose, repeats and incomplete studies, by day of acquisition."""
    selection = viewer.limit(selection, by_person=by == "operator")
    uncounted = catch_up(viewer.service)
    with viewer.service.database.snapshot() as tx:
        return Answer(**dict(figures.quality(tx, selection, by)), uncounted=uncounted)


@router.get("/quality/choices")
def get_choices(viewer: Viewing) -> Choices:
    """What the figures can be filtered by, and every measure."""
    visible = viewer.limit(Selection())
    catch_up(viewer.service)
    with viewer.service.database.read() as tx:
        values = totals.values(tx, visible)
        names = people.names(tx)
        values["operator"] = {names[spelling] for spelling in values["operator"]}
        usable = GROUPINGS if viewer.may("people") else GROUPINGS[1:]
        return Choices(
            values={name: sorted(values[name], key=str.casefold) for name in usable},
            measures=list(MEASURES.values()),
            operator=visible.operator,
            signed_in_as=viewer.operator,
            today=tx.now.date(),
            fewest_shown=FEWEST_SHOWN,
            simulated=simulated.is_marked(tx),
        )


@router.get("/quality/images")
def list_counted_images(
    viewer: Viewing,
    selection: OfImages,
    measure: Annotated[str | None, _MEASURE, _counting("image")] = None,
    cursor: DayCursor = None,
    limit: Limit = 100,
) -> Images:
    """The images behind a figure, the latest day first."""
    selection, keys = viewer.limit(selection), [measure or "images"]
    catch_up(viewer.service)
    with viewer.service.database.read() as tx:
        seqs, last = listing.page(tx, "image", selection, keys, _position(cursor), limit)
        items = listing.counted_images(tx, seqs, named=viewer.sees_names(selection))
    _note_listed(viewer, items)
    return Images(items=items, next_cursor=_cursor(last))


@router.get("/studies", tags=["results"])
def list_studies(
    viewer: Viewing,
    selection: OfStudies,
    advice: Action | None = None,
    measure: Annotated[str | None, _MEASURE, _counting("study")] = None,
    cursor: DayCursor = None,
    limit: Limit = 100,
) -> Studies:
    """The studies whose quiet time has passed, the latest day of acquisition first."""
    selection = viewer.limit(selection)
    keys = [key for key in (advice and f"advice:{advice}", measure) if key]
    catch_up(viewer.service)
    with viewer.service.database.read() as tx:
        seqs, last = listing.page(tx, "study", selection, keys, _position(cursor), limit)
        items = listing.counted_studies(tx, seqs, named=viewer.sees_names(selection))
    _note_listed(viewer, items)
    return Studies(items=items, next_cursor=_cursor(last))


def _note_listed(viewer: Viewer, items: Sequence[Counted]) -> None:
    if items:
        with viewer.service.database.write_concurrently() as tx:
            audit.record(tx, viewer.actor, "list", [item.id for item in items])


def _position(cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    day, image = map(int, cursor.split("-"))
    return Position(date.fromordinal(day), image)


def _cursor(position: Position | None) -> str | None:
    return position and f"{position.day.toordinal()}-{position.image}"
