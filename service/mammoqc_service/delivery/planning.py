"""What goes into the outbox when an image has a result, and when a study is completed."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from mammoqc.advice.progress import StudyProgress
from mammoqc.result import Outcome
from mammoqc_service.delivery import outbox, withdrawal
from mammoqc_service.delivery.patients import keep_for_dismissal
from mammoqc_service.delivery.payloads import Examination, Picture, StudyEvent, Subject
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import DicomKind
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images, previews
from mammoqc_service.studies import decisions, summary, views
from mammoqc_service.studies.details import stored_audience
from mammoqc_service.studies.members import Member
from mammoqc_service.studies.progress import progress_among
from mammoqc_service.studies.tables import patients, studies

_UID = re.compile(r"(?=.{1,64}$)[0-9]+(\.[0-9]+)*")


@dataclass(frozen=True)
class Revision:
    study: int
    study_instance_uid: str
    number: int


def plan_image_event(tx: Transaction, seq: int, revision: int) -> None:
    for name in stored_audience(tx, seq).get("image", []):
        outbox.add(tx, name, "image", f"image:{seq}", image=seq, revision=revision)


def plan(
    tx: Transaction, revision: Revision, members: Sequence[Member], settings: Settings
) -> None:
    webhooks = _audience(members, "study")
    patient_keys = dict.fromkeys(member.patient_key for member in members if member.patient)
    if not (webhooks or patient_keys):
        return
    study = summary.summarise(tx, revision.study_instance_uid, settings)
    assert study is not None
    for name in webhooks:
        event = StudyEvent(timestamp=tx.now, data=study).model_dump_json()
        columns = {"study": revision.study, "revision": revision.number, "payload": event}
        outbox.add(tx, name, "study", f"study:{revision.study}", None, **columns)
    decided = decisions.of_study(tx, revision.study_instance_uid)
    for key in patient_keys:
        if own := [m for m in members if m.patient_key == key and _can_be_named(m)]:
            progress = progress_among(own, study.images, decided, settings.site_rules)
            _PatientPlan(tx, revision, own, members, progress, study).queue(settings)


def may_need_preview(image: sa.Column[int]) -> sa.Exists:
    """The image is flagged, and its study has yet to be completed for an archive."""
    return sa.exists().where(
        patients.c.image == image,
        images.c.seq == patients.c.image,
        images.c.flagged,
        studies.c.study_instance_uid == images.c.study_instance_uid,
        studies.c.quiet_since.is_not(None),
    )


class _PatientPlan:
    """The objects for one patient's images, since two patients can share a study UID.

    The study's other `members` may be hers too, so the outcome is a pass only if all pass.
    """

    def __init__(
        self,
        tx: Transaction,
        revision: Revision,
        own: Sequence[Member],
        members: Sequence[Member],
        progress: StudyProgress,
        study: summary.Study,
    ) -> None:
        self._tx, self._revision, self._own, self._members = tx, revision, own, members
        self._progress, self._outcome = progress, progress.outcome
        self._takes = {take.result.id: take for take in progress.takes}
        if self._outcome == "pass" and study.outcome != "pass":
            self._outcome = "unjudged"
        self._uncovered = sum(member.status != "skipped" for member in members) - len(own)
        self._advice = None if self._uncovered else study.advice
        self._series: dict[tuple[str, DicomKind], str] = {}

    def queue(self, settings: Settings) -> None:
        send = settings.pacs_send
        if not any(member.patient for member in self._own):
            return
        flagged = [member for member in self._own if self._takes[member.id].flag_stands]
        at_issue = [m for m in flagged if send != "faults" or self._takes[m.id].faults]
        wanted = send == "all" or bool(at_issue)
        if resolved := [member for member in self._own if self._takes[member.id].resolution]:
            topics = [self._topic("capture", member) for member in resolved]
            topics.append(self._topic("key_object", resolved[0]))
            withdrawal.after_resolution(self._tx, self._revision.study, topics)
        findings_digest = self._findings_digest(self._own, self._outcome)
        for name in _audience(self._own, "report"):  # also to take back an earlier one
            self._add(name, "report", self._own, findings_digest, only_as_successor=not wanted)
            if wanted and settings.keep_scored_days and settings.keep_reported_days:
                keep_for_dismissal(self._tx, [member.seq for member in flagged])
        for name in _audience(self._own, "key_object") if at_issue else []:
            self._add(name, "key_object", at_issue, findings_digest)
        for name in _audience(self._own, "capture") if wanted else []:
            for member in flagged:
                self._add(name, "capture", [member], self._findings_digest([member], "flag"))

    def _topic(self, kind: DicomKind, member: Member) -> str:
        about = member.seq if kind == "capture" else member.patient_key
        return f"{kind}:{self._revision.study}:{about}"

    def _add(
        self,
        destination: str,
        kind: DicomKind,
        about: Sequence[Member],
        findings_digest: str,
        *,
        only_as_successor: bool = False,
    ) -> None:
        image = about[0].seq if kind == "capture" else None
        topic = self._topic(kind, about[0])
        last = outbox.latest(self._tx, destination, topic, "waiting", "delivered")
        if _same_findings(last.findings_digest, findings_digest) if last else only_as_successor:
            return
        examination = self._examination(about)
        if image:
            examination.instance_number = self._own.index(about[0]) + 1
            examination.picture = self._picture(image)
            if examination.picture is None:
                return
        outbox.add(
            self._tx,
            destination,
            kind,
            topic,
            study=self._revision.study,
            image=image,
            revision=self._revision.number,
            findings_digest=findings_digest,
            series_instance_uid=self._series.setdefault((destination, kind), outbox.new_uid()),
            payload=examination.model_dump_json(exclude={"patient"}, exclude_computed_fields=True),
            patient=examination.patient,
        )

    def _examination(self, about: Sequence[Member]) -> Examination:
        return Examination(
            study_instance_uid=self._revision.study_instance_uid,
            patient=next(member.patient for member in (*about, *self._own) if member.patient),
            written_at=self._tx.now.astimezone(),
            outcome=self._outcome,
            missing_views=views.missing(self._members),
            repeated_views=views.repeated(self._own),
            uncovered=self._uncovered,
            advice=self._advice,
            grade=self._progress.grade,
            checks=self._progress.checks,
            subjects=[
                Subject(
                    sop_class_uid=member.sop_class_uid,
                    series_instance_uid=member.series_instance_uid,
                    result=self._takes[member.id].result,
                    resolution=self._takes[member.id].resolution,
                )
                for member in about
            ],
        )

    def _picture(self, image: int) -> Picture | None:
        query = sa.select(*(previews.c[name] for name in Picture.model_fields))
        return self._tx.row(Picture, query.where(previews.c.image == image))

    def _findings_digest(self, members: Sequence[Member], outcome: Outcome) -> str:
        """Scores are left out, so that a new model that finds the same sends nothing."""
        takes = [self._takes[member.id] for member in members]
        results = [take.result for take in takes]
        found: list[object] = [
            (r.id, r.outcome, sorted(hint.category for hint in r.hints)) for r in results
        ]
        found += [(take.result.id, take.resolution) for take in takes if take.resolution]
        ids = {result.id for result in results}
        found += [(n.image, n.reason) for n in self._progress.not_repeated if n.image in ids]
        labels = [(r.laterality, r.view) for r in results]
        grades = [(r.grade, [n for n, c in r.checks.items() if c.met is False]) for r in results]
        return ":".join(map(_digest, [(outcome, found), labels, grades]))


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _same_findings(sent: str | None, now: str) -> bool:
    return bool(sent and now.startswith(sent))  # earlier releases stored only the first parts


def _audience(members: Sequence[Member], kind: str) -> list[str]:
    return sorted({name for m in members for name in (m.audience or {}).get(kind, [])})


def _can_be_named(member: Member) -> bool:
    uids = ("study_instance_uid", "series_instance_uid", "sop_instance_uid", "sop_class_uid")
    if bad := [name for name in uids if not _UID.fullmatch(getattr(member, name) or "")]:
        logs.warning("left_out_of_report", id=member.id, missing_or_malformed=bad)
    return not bad and member.status != "skipped"
