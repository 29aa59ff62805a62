"""Writing results. Each is appended as a revision, and none is changed."""

from dataclasses import asdict, dataclass, field
from typing import Any

import sqlalchemy as sa
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammoqc.result import Result
from mammoqc_service.drift import samples
from mammoqc_service.review import ledger
from mammoqc_service.store import counters, jobs, outbox, retention, studies
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.delivery_tables import details
from mammoqc_service.store.schema import categories, images, previews, results

_UNCOMPRESSED = {None, ImplicitVRLittleEndian, ExplicitVRLittleEndian}
_WITH_AUDIENCE = (
    sa.select(images, details.c.audience)
    .outerjoin(details)
    .where(images.c.seq == sa.bindparam("seq"))
)


@dataclass(frozen=True)
class Pictures:
    rows: int
    columns: int
    preview: bytes
    heat: bytes
    reconstruction: bytes | None = None


@dataclass(frozen=True)
class Verdict:
    """A result, and what is kept with it for the time when the image is gone."""

    result: Result
    features: bytes | None = None
    pictures: Pictures | None = None
    decoded_digest: str | None = None
    levels: bytes | None = None  # grey levels, for drift
    seconds: dict[str, float] = field(default_factory=dict)  # by stage


def finish(
    tx: Transaction, job: jobs.Job, verdict: Verdict, tally: Tally, max_devices: int
) -> bool:
    """False if the job is no longer this worker's, and then nothing is written."""
    if not jobs.close(tx, job):
        return False
    append(tx, job.image, verdict, tally, max_devices)
    samples.add(tx, job, verdict)
    waits = {"queue": job.claimed_at - job.queued_at, "total": tx.now - job.queued_at}
    for stage, wait in waits.items():
        tally.observe("stage_seconds", wait.total_seconds(), stage)
    for stage, seconds in verdict.seconds.items():
        tally.observe("stage_seconds", seconds, stage)
    return True


def append(tx: Transaction, seq: int, verdict: Verdict, tally: Tally, max_devices: int) -> None:
    this = images.c.seq == seq
    image, result = tx.run(_WITH_AUDIENCE, {"seq": seq}).one(), verdict.result
    if original := _original(tx, image, verdict):
        retention.give_up_files(tx, [seq])
        tx.run(sa.update(images).where(this).values(same_as=original, status=result.status))
        return

    _count(tx, image, result, tally, max_devices)
    ledger.enter(tx, image, result)
    revision = image.revision + 1
    _announce(tx, image, result, revision)
    key = {"image": seq, "revision": revision, "created_at": tx.now}
    body = result.model_dump_json(exclude_computed_fields=True)
    row = {**key, "status": result.status, "body": body, "features": verdict.features}
    tx.run(sa.insert(results), row)
    latest = result.model_dump(include={"status", "reason_code", "flagged", "score", "model"})
    latest |= {"revision": revision, "finished_at": tx.now}
    tx.run(sa.update(images).where(this), {**latest, "decoded_digest": verdict.decoded_digest})
    if image.revision:
        tx.run(sa.delete(categories).where(categories.c.image == seq))
    for category in {hint.category for hint in result.hints}:
        origin = {"site": image.site, "device": image.device}
        tx.run(sa.insert(categories), {"image": seq, "category": category, **origin})
    if verdict.pictures:
        if image.revision:
            tx.run(sa.delete(previews).where(previews.c.image == seq))
        tx.run(sa.insert(previews), {**key, **asdict(verdict.pictures)})


def _announce(tx: Transaction, image: sa.Row[Any], result: Result, revision: int) -> None:
    """A skipped object opens no study, so our own objects set off nothing when they come back."""
    if image.study_instance_uid and (result.status != "skipped" or image.revision):
        studies.reopen(tx, image.study_instance_uid, image.received_at)
    for name in (image.audience or {}).get("image", []):
        outbox.add(tx, name, "image", f"image:{image.seq}", image=image.seq, revision=revision)


def _original(tx: Transaction, image: sa.Row[Any], verdict: Verdict) -> int | None:
    """The image of which this is a copy in another transfer syntax, if there is one."""
    if image.revision or None in (verdict.decoded_digest, image.sop_instance_uid):
        return None
    # Within these, other bytes are other pixels, even if too few to show at the working size.
    alike = _UNCOMPRESSED if image.transfer_syntax in _UNCOMPRESSED else {image.transfer_syntax}
    twins = sa.select(images.c.seq, images.c.transfer_syntax).where(
        images.c.sop_instance_uid == image.sop_instance_uid,
        images.c.study_instance_uid.is_not_distinct_from(image.study_instance_uid),
        images.c.decoded_digest == verdict.decoded_digest,
    )
    return next((t.seq for t in tx.run(twins).all() if t.transfer_syntax not in alike), None)


def _count(
    tx: Transaction, image: sa.Row[Any], result: Result, tally: Tally, max_devices: int
) -> None:
    """An image counts once in each status that it reaches, however often it is rescored."""
    if image.revision:
        tally.add("rescored", result.status)
        if tx.run(
            sa.select(results.c.image).filter_by(image=image.seq, status=result.status)
        ).all():
            return
    origin = counters.device_labels(tx, image.site, image.device, max_devices)
    view = counters.view_label(image.view)
    tally.add("images", *origin, view, result.status, result.outcome)
    if result.score is None:
        tally.add("unjudged", *origin, result.status, result.reason_code or "unknown")
    else:
        tally.observe("score", result.score, *origin)
    if result.flagged:
        tally.add("flags", *origin, view, result.hints[0].category if result.hints else "other")
