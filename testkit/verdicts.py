"""Images with results of the test's choosing, written as a worker writes them."""

import uuid

import sqlalchemy as sa

from mammoqc.result import Hint, Result
from mammoqc_service.pipeline import recording
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.store import schema
from mammoqc_service.store.counters import Tally

PASSED = Result(status="scored", score=0.3, threshold=1.7, flagged=False, model="m")
FAILED = Result(status="failed", reason_code="truncated", reason="It is cut short.", model="m")
SKIPPED = Result(status="skipped", reason_code="other_modality", reason="It is a CT.", model="m")


def flagged(*categories):
    hints = [Hint(category=name, confidence=0.9, evidence="Seen.") for name in categories]
    return Result(status="scored", score=3, threshold=1.7, flagged=True, hints=hints, model="m")


_DECLARED = Hint(category="implant", confidence=0.9, evidence="Seen.", expected=True)
EXPECTED = flagged().model_copy(update={"hints": [_DECLARED]})


def arrive(tx, **facts):
    """A queued image's row. Gives its number."""
    id = facts.pop("id", uuid.uuid4().hex)
    row = {"id": id, "identity": id, "header_digest": "", "route": "rest", "sender": "token:test"}
    row |= {"received_at": tx.now, "revision": 0, "status": "queued", **facts}
    return tx.run(sa.insert(schema.images).returning(schema.images.c.seq), row).scalar_one()


def score(tx, seq, result):
    recording.record(tx, seq, ScoredImage(result), Tally(), 200)


def add(tx, result, **facts):
    score(tx, seq := arrive(tx, **facts), result)
    return seq
