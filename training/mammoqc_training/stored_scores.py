"""Choosing which of the service's stored scores a model can be calibrated on."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel

from mammoqc.bundle import Manifest
from mammoqc.calibration.fitting import Sample
from mammoqc.errors import MammoqcError
from mammoqc.model import ILLEGIBLE_SCORE
from mammoqc.progress import say
from mammoqc.text import printable
from mammoqc_training.fingerprints import Fingerprints
from mammoqc_training.measuring import MOST_CALIBRATION_IMAGES

MOST_READ = 5 * MOST_CALIBRATION_IMAGES


class StoredScore(BaseModel):
    """An item of the service's `GET /v1/scores`."""

    id: str
    sop_instance_uid: str | None
    study_instance_uid: str | None
    device: str | None
    model: str
    raws: dict[str, float | None]
    score: float
    label: str | None

    @property
    def uids(self) -> list[str]:
        return [uid for uid in (self.sop_instance_uid, self.study_instance_uid) if uid]

    def sample(self) -> Sample:
        """The service keeps no patient id, so a study stands for a patient."""
        patient = self.study_instance_uid or self.id
        return Sample(self.raws, self.device, patient, inlier=self.label == "inlier")


def same_detectors(manifest: Manifest) -> list[str]:
    """The ids of this model and of those that it was recalibrated from, newest first."""
    record = manifest.provenance.get("recalibrated")
    return [manifest.id, *([record["from_model"], *record.get("before", [])] if record else [])]


def choose_scores(
    newest_first: Iterable[StoredScore], manifest: Manifest, known: Fingerprints | None
) -> list[StoredScore]:
    ours = same_detectors(manifest)
    chosen: dict[str, StoredScore] = {}
    foreign, left_out = Counter[str](), Counter[str]()
    for score in islice(newest_first, MOST_READ):
        values = repr(score.raws)  # the same for the same pixels
        if score.model not in ours:
            foreign[score.model] += 1
        elif score.label == "outlier":
            left_out["confirmed outliers"] += 1
        elif score.score == ILLEGIBLE_SCORE or values in chosen:
            left_out["blank images and copies"] += 1
        elif known and known.made_from(score.uids):
            left_out["images of studies that the model was made from"] += 1
        else:
            chosen[values] = score
            if len(chosen) == MOST_CALIBRATION_IMAGES:
                break

    others = printable(", ".join(f"{count} by {id}" for id, count in foreign.most_common(5)))
    if foreign and not chosen and not left_out:
        raise MammoqcError(
            f"the stored scores were made by other models ({others}), whose raw values mean "
            f"nothing to {manifest.id}. Pass the model that the service runs as --model."
        )
    if foreign:
        left_out[f"scores of other models ({others})"] = foreign.total()
    for what, count in left_out.items():
        say(f"Leaving out {count} {what}.")
    return list(chosen.values())
