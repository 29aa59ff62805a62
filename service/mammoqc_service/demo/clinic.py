"""Writing the month's results and records, through the code that writes real ones."""

import random
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa
from pydicom.uid import generate_uid

from mammoqc.checks.base import MeasuredImage
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.checks.rules import Rules
from mammoqc.mammogram import Header, Mammogram
from mammoqc.model import Model
from mammoqc_service.demo import month, pictures
from mammoqc_service.demo.month import Exposure, Radiographer
from mammoqc_service.pipeline import recording
from mammoqc_service.pipeline.closing import close_quiet
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.quality import (
    actions,
    assessments,
    counting,
    examining,
    people,
    records,
    sample,
    simulated,
)
from mammoqc_service.quality.actions import NewAction
from mammoqc_service.quality.assessments import Correction
from mammoqc_service.quality.selection import Selection
from mammoqc_service.review import ledger, verdicts
from mammoqc_service.review.verdicts import Opinion
from mammoqc_service.room import arrivals
from mammoqc_service.settings import Settings
from mammoqc_service.store import images, schema
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.storage import Storage
from mammoqc_service.studies import decisions, details

_LEAD, _REVIEWER = "token:simulated.lead", "token:simulated.reviewer"
_SAMPLE_SIZE = 3


def fill(data_dir: Path, model: Model, women: Sequence[Mapping[str, Mammogram]]) -> None:
    """`women` are the films, by view. The folder must be new."""
    scored, chance = pictures.score(model, women), random.Random(0)
    settings = Settings.model_construct(data_dir=data_dir, study_quiet_seconds=0)  # no variables
    storage, rules, stop = Storage(settings), settings.site_rules, threading.Event()
    with closing(storage.database) as database:
        with database.write() as tx:
            simulated.mark(tx)
            ledger.set_sample_share(tx, settings.review_sample_share)
            for one, exposures in month.visits(tx.now, chance):
                woman, uid = chance.choice(scored), generate_uid()
                for exposure in exposures:
                    picture = _taken(woman[exposure.view, exposure.kind], exposure, rules)
                    _record(tx, one, uid, exposure, picture, settings)
        close_quiet(storage, stop)
        while counting.count_some(database, rules):
            pass
        with database.write() as tx:
            _keep_records(tx, rules, chance)


def _taken(scored: ScoredImage, exposure: Exposure, rules: Rules) -> ScoredImage:
    """The picture's result, with the checks that read this exposure's header."""
    result, stated = scored.result, exposure.acquisition
    values = result.measurements | {"pressure_kpa": stated.pressure_kpa}
    image, checks = MeasuredImage(Header(acquisition=stated), None, values), dict(result.checks)
    for name in ("compression", "dose"):
        answer = IMAGE_CHECKS[name].answer(image, rules.limits_of(name))
        checks[name] = checks[name].model_copy(update=answer._asdict())
    changes = {
        "acquisition": stated,
        "measurements": values,
        "checks": checks,
        "laterality": exposure.view[0],
        "view": exposure.view[1:],
        "pixel_digest": None,
        "warnings": ["SIMULATED: a public film, changed, with an invented header."],
    }
    return replace(scored, result=result.model_copy(update=changes), decoded_digest=None)


def _record(
    tx: Transaction,
    one: Radiographer,
    uid: str,
    exposure: Exposure,
    scored: ScoredImage,
    settings: Settings,
) -> None:
    id = uuid.uuid4().hex
    facts = {"site": one.site, "device": one.device}
    facts |= {"sop_instance_uid": generate_uid(), "study_instance_uid": uid}
    scored = replace(scored, result=scored.result.model_copy(update=facts))
    row = {"id": id, "identity": id, "header_digest": "", "route": "dicom", "sender": "ae:DEMO"}
    queued = sa.insert(schema.images).values(
        **row,
        **facts,
        **scored.result.model_dump(include={"laterality", "view"}),
        received_at=exposure.at,
        revision=0,
        status="queued",
    )
    seq = tx.scalar(queued.returning(schema.images.c.seq))
    details.add(tx, seq, {"variant": "standard", "accession_number": f"SIM{uid[-6:]}"})
    arrivals.add(tx, seq, dict(facts), exposure.at, settings.room_clear_seconds)
    recording.record(tx, seq, scored, Tally(), settings.max_devices)
    if exposure.no_repeat_reason:
        decisions.set_no_repeat_reason(tx, images.row(tx, seq), exposure.no_repeat_reason)
    if scored.result.flagged and exposure.at < tx.now - timedelta(days=7):
        label = "inlier" if exposure.kind in ("plain", "shallow") else "outlier"
        verdicts.give(tx, seq, _REVIEWER, Opinion(label=label))


def _keep_records(tx: Transaction, rules: Rules, chance: random.Random) -> None:
    today = tx.now.date()
    coached = today - timedelta(month.COACHED_DAYS_AGO)
    earlier = Selection(today - timedelta(month.DAYS), coached)
    people.merge(tx, *reversed(month.LIGHT.spellings))
    for one in month.STAFF:
        for days, size in ((earlier, _SAMPLE_SIZE), (Selection(coached + timedelta(1)), 1)):
            uids = sample.draw(tx, replace(days, operator=one.spellings[0]), size, _LEAD)
            for uid in uids if days is earlier else ():
                _review(tx, uid, rules, chance)
            counting.recount(tx, uids, rules)
    coaching = NewAction(
        kind="corrective_action",
        day=coached,
        operator=month.COACHED.spellings[0],
        measure="grade:inadequate",
        text="Simulated: half a day of practice in placing the whole breast on the detector.",
    )
    actions.close(tx, actions.add(tx, coaching, _LEAD), "Simulated: no more is needed.", _LEAD)
    feedback = NewAction(
        kind="feedback",
        day=today - timedelta(6),
        operator=month.LIGHT.spellings[0],
        measure="unmet:compression",
        text="Simulated: the pressure is often under 7 kPa. We looked at five images together.",
    )
    actions.add(tx, feedback, _LEAD)
    statement = "Simulated: I have reviewed the sample and the actions."
    records.sign(tx, earlier, _LEAD, statement, records.of(tx, earlier).digest)


def _review(tx: Transaction, uid: str, rules: Rules, chance: random.Random) -> None:
    study = examining.examine(tx, uid, rules)
    for image in study.images:
        unmet = [name for name, check in image.checks.items() if check.met is False]
        correction = Correction(checks={name: True for name in unmet if chance.random() < 0.2})
        seq, _ = images.named(tx, image.id).popitem()
        assessments.give(tx, seq, "image", image, _REVIEWER, correction, rules)
