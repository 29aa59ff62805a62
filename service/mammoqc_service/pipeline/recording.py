"""Recording a result: one transaction stores it and tells every feature."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mammoqc.result import Result
from mammoqc_service.delivery import planning
from mammoqc_service.drift import samples
from mammoqc_service.equipment import recurring, usual
from mammoqc_service.pipeline import merging
from mammoqc_service.review import ledger
from mammoqc_service.store import counters, images, jobs, results
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.results import Pictures
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies import metrics, state


@dataclass(frozen=True)
class ScoredImage:
    """A worker's output: the result, and what is kept with it after the file is deleted."""

    result: Result
    features: bytes | None = None
    pictures: Pictures | None = None
    decoded_digest: str | None = None
    levels: bytes | None = None  # grey levels, for drift
    seconds: dict[str, float] = field(default_factory=dict)  # by stage


def finish(
    tx: Transaction, job: jobs.Job, scored: ScoredImage, tally: Tally, max_devices: int
) -> bool:
    """False if the job is no longer this worker's, and then nothing is written."""
    if not jobs.close(tx, job):
        return False
    record(tx, job.image, scored, tally, max_devices)
    samples.add(tx, job, scored.levels, scored.features)
    _note_equipment(tx, job, scored.result, max_devices)
    waits = {"queue": job.claimed_at - job.queued_at, "total": tx.now - job.queued_at}
    for stage, wait in waits.items():
        tally.observe("stage_seconds", wait.total_seconds(), stage)
    for stage, seconds in scored.seconds.items():
        tally.observe("stage_seconds", seconds, stage)
    return True


def record(tx: Transaction, seq: int, scored: ScoredImage, tally: Tally, max_devices: int) -> None:
    image, result = images.row(tx, seq), scored.result
    if result.status == "failed" and image.status == "scored":
        _keep_result(tx, image, result, tally)
        return
    others = images.namesakes(tx, image)
    if result.status == "failed":
        judged = (other for other in others if other.status in ("scored", "skipped"))
        if sound := next((o for o in judged if merging.is_damaged_copy(tx, image, o)), None):
            merging.drop_damaged(tx, image, sound)
            return
        for other in (other for other in others if other.status == "failed"):
            if merging.has_moved(tx, image, other):
                merging.drop_damaged(tx, image, other)
                return
            if merging.has_moved(tx, other, image):
                merging.drop_damaged(tx, other, image)
    elif original := _original(tx, image, others, scored):
        if merging.join(tx, image, original, flagged=result.flagged):
            record(tx, original.seq, scored, tally, max_devices)
        return
    else:
        sound = image.model_copy(update={"status": result.status})
        for other in others:
            if other.status == "failed" and merging.is_damaged_copy(tx, other, sound):
                merging.drop_damaged(tx, other, image)
    _append(tx, image, scored, tally, max_devices)


def _original(
    tx: Transaction, image: ImageRow, others: Sequence[ImageRow], scored: ScoredImage
) -> ImageRow | None:
    """An image that has been scored before stays one of its own, as it may have verdicts."""
    if not others or results.has_had_status(tx, image.seq, "scored"):
        return None
    digest, pictures = scored.decoded_digest, scored.pictures
    return next((o for o in others if merging.is_original(tx, o, image, digest, pictures)), None)


def _keep_result(tx: Transaction, image: ImageRow, failure: Result, tally: Tally) -> None:
    """A failed rescoring takes nothing away. It is tried again on a retry, or with a new copy."""
    tally.add("rescored", "failed")
    images.update(tx, image.seq, reason_code=failure.reason_code)


def _append(
    tx: Transaction, image: ImageRow, scored: ScoredImage, tally: Tally, max_devices: int
) -> None:
    result = scored.result
    if image.view is None and result.view:
        image = results.fill_in_view(tx, image, result.view)
    _count(tx, image, result, tally, max_devices)
    ledger.enter(tx, image, result)
    revision = results.append(
        tx,
        image,
        result,
        features=scored.features,
        pictures=scored.pictures,
        decoded_digest=scored.decoded_digest,
    )
    # A skipped object opens no study, so our own objects start nothing when a PACS forwards them.
    if image.study_instance_uid and (result.status != "skipped" or image.revision):
        state.reopen(tx, image.study_instance_uid, image.received_at)
    planning.plan_image_event(tx, image.seq, revision)


def _note_equipment(tx: Transaction, job: jobs.Job, result: Result, max_devices: int) -> None:
    """A backfill, a rescoring or a second copy says nothing of how the device is today."""
    measured = result.defects or result.measurements.get("grid_lines_ratio") is not None
    if measured and job.priority < jobs.Priority.BULK:
        image = images.row(tx, job.image)
        if image.revision == 1 and not image.backfill:  # a copy has none
            usual.add(tx, image.seq, result)
            recurring.add(tx, image, result, max_devices)


def _count(
    tx: Transaction, image: ImageRow, result: Result, tally: Tally, max_devices: int
) -> None:
    """An image counts once in each status that it reaches, however often it is rescored."""
    if image.revision:
        tally.add("rescored", result.status)
        if results.has_had_status(tx, image.seq, result.status):
            return
    if image.backfill:  # which says nothing of how its device is today
        tally.add("backfilled", result.status, result.outcome)
        return
    origin = counters.device_labels(tx, image.site, image.device, max_devices)
    view = counters.view_label(image.view)
    tally.add("images", *origin, view, result.status, result.outcome)
    if result.score is None:
        tally.add("unjudged", *origin, result.status, result.reason_code or "unknown")
    else:
        tally.observe("score", result.score, *origin)
        metrics.count_image(tally, origin, result)
    if result.flagged:
        tally.add("flags", *origin, view, result.hints[0].category if result.hints else "other")
