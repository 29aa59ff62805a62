"""New scales and a new threshold for an existing model. This needs no torch."""

import shutil
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from mammoqc.bundle import MODEL_CARD, Bundle, refuse_to_overwrite, staging
from mammoqc.calibration_fitting import fit_calibration
from mammoqc.detectors import Panel
from mammoqc.model_card import model_card
from mammoqc.progress import say
from mammoqc.runtime import Runtime
from mammoqc.starter import starter_folder
from mammoqc_training import fingerprints
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.fingerprints import Fingerprints
from mammoqc_training.measuring import MOST_CALIBRATION_IMAGES, measure, report
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import at_most, distinct, require_enough


def recalibrate(
    archives: Sequence[Path],
    model: Path | None,
    out: Path,
    settings: TrainSettings,
    key: Path | None = None,
) -> Bundle:
    refuse_to_overwrite(out)
    old = Bundle.open(model or starter_folder())
    known = _known(old, key)
    chosen = "flag_share" in settings.model_fields_set
    flag_share = settings.flag_share if chosen else old.manifest.calibration.flag_share

    with staging(out) as folder, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        cache = Cache(Path(scratch))
        entries = distinct(read_archive(archives, cache, settings.patient_pattern).entries)
        entries = at_most(_unseen(entries, known) if known else entries, MOST_CALIBRATION_IMAGES)
        require_enough(entries, "calibrate on")
        panel = Panel(old.manifest.detectors, old.folder, Runtime())
        samples = measure(panel, ((cache.case(e), e.patient) for e in entries), len(entries))
        calibration = fit_calibration(samples, old.manifest.calibration.fusion, flag_share)
        report(calibration)

        record = {
            "from_model": old.manifest.id,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "images": len(entries),
            "patients": len({entry.patient for entry in entries}),
        }
        provenance = old.manifest.provenance | {"recalibrated": record}
        manifest = old.manifest.model_copy(
            update={"calibration": calibration, "provenance": provenance}
        )
        # Without the key the record would miss these patients, and vouch for a leaky evaluation.
        for name in old.manifest.files.keys() - {fingerprints.FILE}:
            shutil.copyfile(old.folder / name, folder / name)
        if known:
            known.write(entries, folder)
        (folder / MODEL_CARD).write_text(model_card(manifest), encoding="utf-8")
        Bundle.seal(folder, manifest)
    return Bundle.open(out)


def _known(bundle: Bundle, key: Path | None) -> Fingerprints | None:
    if fingerprints.FILE not in bundle.manifest.files:
        return None
    try:
        return fingerprints.read_fingerprints(bundle.folder, key)
    except fingerprints.Uncheckable as error:
        say(f"Warning: cannot leave out the model's training patients, as {error}.")
        return None


def _unseen(entries: list[Entry], known: Fingerprints) -> list[Entry]:
    """Images that a model learned from score low, and would set the threshold too low."""
    unseen = [entry for entry in entries if not known.trained_on(entry)]
    if len(unseen) < len(entries):
        say(f"Leaving out {len(entries) - len(unseen)} images of the model's training patients.")
    return unseen
