"""Studies."""

from fastapi import APIRouter, HTTPException

from mammoqc_service.rest.common import Reader, Service, StudyUid, problems
from mammoqc_service.store import audit, operators
from mammoqc_service.studies.summary import Study, summarise

router = APIRouter(prefix="/v1", tags=["results"], responses=problems(401, 403, 422, 503))


@router.get("/studies/{study_instance_uid}", responses=problems(404))
def get_study(service: Service, actor: Reader, study_instance_uid: StudyUid) -> Study:
    """A study's images, summed up."""
    with service.database.write_concurrently() as tx:
        if (study := summarise(tx, study_instance_uid, service.storage.settings)) is None:
            raise HTTPException(404, "There is no such study.")
        audit.record(tx, actor, "read", [image.id for image in study.images])
        return study.model_copy(update={"images": operators.shown_to(tx, actor, study.images)})
