"""Studies and delivery in this process, one step at a time, with the test as the worker."""

import threading
from contextlib import closing
from functools import cache

import cv2
import pytest
import sqlalchemy as sa
from pydicom import uid

from mammoqc.reading import read_header
from mammoqc.result import Hint, Result
from mammoqc_service.delivery import destinations
from mammoqc_service.delivery.sender import Sender
from mammoqc_service.delivery.tables import outbox
from mammoqc_service.pipeline import closing as study_closing
from mammoqc_service.pipeline import recording, retention
from mammoqc_service.pipeline.intake import Incoming, Origin
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.store import jobs
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.results import Pictures
from mammoqc_service.studies.summary import summarise
from testkit.images import phantom
from testkit.senders import image, to_bytes

BOX = (20, 60, 100, 120)


@cache
def _pictures():
    preview = cv2.imencode(".jpg", phantom(0))[1].tobytes()
    heat = cv2.imencode(".png", phantom(0, shape=(80, 64)) // 4)[1].tobytes()
    return Pictures(320, 256, preview, heat)


def scored(*categories, confidence=0.9, model="model-1", box=BOX):
    """Flagged if it has categories."""
    evidence = "A region of 4 cm² looks odd."
    hints = [
        Hint(category=c, confidence=confidence, evidence=evidence, box=box) for c in categories
    ]
    scores = {"score": 3.25 if hints else 0.5, "threshold": 1.7, "flagged": bool(hints)}
    result = Result(status="scored", hints=hints, model=model, **scores)
    return ScoredImage(result, pictures=_pictures())


PASSED, FAULTY = scored(), scored("improper_placement")
FAILED = ScoredImage(Result(status="failed", reason_code="truncated", reason="It is cut."))
SKIPPED = None  # for an image that its header rules out


class Bench:
    """All images are of one study, unless they say otherwise."""

    def __init__(self, intake, study=None):
        self.intake, self.storage, self.database = intake, intake.storage, intake.storage.database
        self.study, self.stop = study or uid.generate_uid(), threading.Event()
        names = self.storage.settings.destinations
        self.senders = [Sender(name, self.storage, self.stop) for name in names]

    def image(self, view="LMLO", **attributes):
        labels = {"ImageLaterality": view[0], "ViewPosition": view[1:]}
        return image(**{"StudyInstanceUID": self.study, **labels, **attributes})

    def submit(self, ds, priority=Priority.LIVE, route="dicom"):
        with closing(Incoming(self.storage)) as incoming:
            incoming.write(ds if isinstance(ds, bytes) else to_bytes(ds))
            return self.intake.accept(incoming, Origin(route, Actor("ae:PACS"), priority))

    def score(self, outcome):
        """Give this result to every image that waits."""
        with self.database.write() as tx:
            tally = Tally()
            for job in jobs.claim(tx, 100, 600, idle=True):
                with self.storage.spool.fetch(job.spool_key) as path:
                    given = outcome or ScoredImage(Result.unjudged(read_header(path), None))
                recording.finish(tx, job, given, tally, 10)
            tally.save(tx)

    def add(self, outcome=FAULTY, view="LMLO", priority=Priority.LIVE, **attributes):
        self.submit(ds := self.image(view, **attributes), priority)
        self.score(outcome)
        return ds

    def close(self, watch=None):
        study_closing.close_quiet(self.storage, self.stop, watch)

    def deliver(self):
        """Complete what is quiet, and send what is due."""
        self.close()
        for sender in self.senders:
            sender.deliver_due()

    def end_backoff(self):
        with self.database.write() as tx:
            tx.run(sa.update(outbox).where(outbox.c.due_at.is_not(None)).values(due_at=tx.now))
            destinations.end_backoff(tx, None)

    def expire(self, **settings):
        with self.database.write() as tx:
            retention.expire(tx, self.storage.settings.model_copy(update=settings))
        self.storage.delete_garbage()

    def spooled(self):
        return list(self.storage.spool.listing(self.storage.key_prefix))

    def summary(self):
        with self.database.read() as tx:
            return summarise(tx, self.study, self.storage.settings)

    def rows(self, table=outbox, **equal):
        with self.database.read() as tx:
            return tx.run(sa.select(table).filter_by(**equal).order_by(*table.primary_key)).all()


on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
