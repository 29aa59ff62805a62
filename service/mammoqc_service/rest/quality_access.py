"""What the quality routes share: who may see whose figures, and the filters."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from mammoqc_service.quality import counting, people
from mammoqc_service.quality.periods import EARLIEST, LATEST
from mammoqc_service.quality.selection import Day, Name, Selection
from mammoqc_service.rest.common import Components, Service, allowed, deny
from mammoqc_service.store.audit import Actor

Since = Annotated[Day, Query(description="The first day of acquisition")]
Until = Annotated[Day, Query(description="The last day")]
OperatorName = Annotated[Name | None, Query(description="Any spelling. Needs `people`.")]
People = Annotated[Actor, allowed("people")]
Lead = Annotated[Actor, allowed("lead")]


@dataclass(frozen=True)
class Viewer:
    service: Components
    actor: Actor
    operator: str | None  # whose sign-in this is, if it has the scope `own`

    def may(self, scope: str) -> bool:
        return scope in self.actor.scopes

    def limit(self, selection: Selection, *, by_person: bool = False) -> Selection:
        """The selection, or her own part of it if that is all that the caller may see."""
        if self.may("people") or (self.may("read") and not (by_person or selection.operator)):
            return selection
        if self.operator is None and self.may("own"):
            raise HTTPException(403, "The lead has not yet linked this sign-in to a radiographer.")
        with self.service.database.read() as tx:
            asked_for = selection.operator and people.names(tx)[selection.operator]
        if self.operator is None or asked_for not in (None, self.operator):
            raise deny(self.service, self.actor, "people")
        return replace(selection, operator=self.operator)

    def sees_names(self, selection: Selection) -> bool:
        return self.may("people") or selection.operator is not None


def _viewer(service: Service, actor: Annotated[Actor, allowed("read", "own")]) -> Viewer:
    with service.database.read() as tx:
        operator = people.linked_to(tx, actor.name) if "own" in actor.scopes else None
    return Viewer(service, actor, operator)


def _recorder(service: Service, actor: People) -> Actor:
    if "review" not in actor.scopes:
        raise deny(service, actor, "review")
    return actor


async def _days(since: Since = EARLIEST, until: Until = LATEST) -> Selection:
    if until < since:
        raise HTTPException(422, "until: It lies before since")
    return Selection(since, until)


async def _studies(
    days: Annotated[Selection, Depends(_days)],
    operator: OperatorName = None,
    site: Name | None = None,
    device: Name | None = None,
) -> Selection:
    return replace(days, operator=operator, site=site, device=device)


async def _images(
    studies: Annotated[Selection, Depends(_studies)], view: Name | None = None
) -> Selection:
    return replace(studies, view=view)


async def _period(since: Since, until: Until, site: Name | None = None) -> Selection:
    return replace(await _days(since, until), site=site)


def catch_up(service: Components) -> int:
    return counting.catch_up(service.database, service.storage.settings.site_rules)


Recorder = Annotated[Actor, Depends(_recorder)]
Viewing = Annotated[Viewer, Depends(_viewer)]
OfStudies = Annotated[Selection, Depends(_studies)]
OfImages = Annotated[Selection, Depends(_images)]
OfPeriod = Annotated[Selection, Depends(_period)]
