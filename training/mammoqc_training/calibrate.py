"""New scales and a new threshold for an existing model. This needs no torch."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from mammoqc.bundle import MODEL_CARD, Bundle, refuse_to_overwrite, staging
from mammoqc.calibration.fitting import Sample, fit_calibration
from mammoqc.calibration.scoring import UNNAMED
from mammoqc.model_card import model_card
from mammoqc.progress import say
from mammoqc.starter import NOTICE, starter_folder
from mammoqc.text import printable
from mammoqc_training import fingerprints
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache, Entry
from mammoqc_training.fingerprints import Fingerprints
from mammoqc_training.labels import read_labels
from mammoqc_training.measuring import (
    MOST_CALIBRATION_IMAGES,
    calibration_panel,
    measure_entries,
    report,
)
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import at_most, distinct, require_enough
from mammoqc_training.stored_scores import StoredScore, choose_scores, same_detectors
from mammoqc_training.verdicts import NO_VERDICTS, Verdicts


def recalibrate(
    archives: Sequence[Path],
    model: Path | None,
    out: Path,
    settings: TrainSettings,
    key: Path | None = None,
    label_file: Path | None = None,
) -> Bundle:
    old, known = _open(model, out, key)
    labels = read_labels(label_file) if label_file else None
    with staging(out) as folder, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        cache = Cache(Path(scratch))
        archive = read_archive(archives, cache, settings.patient_pattern)
        verdicts = Verdicts.find(archive, labels) if labels else NO_VERDICTS
        entries = distinct(verdicts.ordinary(archive.entries))
        entries = at_most(_unseen(entries, known) if known else entries, MOST_CALIBRATION_IMAGES)
        require_enough(entries, "calibrate on")
        panel = calibration_panel(old.manifest.detectors, old.folder)
        samples = measure_entries(panel, entries, cache, verdicts)
        _seal(old, samples, "images", known and known.with_images(entries), settings, folder)
    return Bundle.open(out)


def recalibrate_on_scores(
    newest_first: Iterable[StoredScore],
    model: Path | None,
    out: Path,
    settings: TrainSettings,
    key: Path | None = None,
) -> Bundle:
    old, known = _open(model, out, key)
    with staging(out) as folder:
        scores = choose_scores(newest_first, old.manifest, known)
        samples = [score.sample() for score in scores]
        require_enough(samples, "calibrate on")
        known = known and known.with_scores(uid for score in scores for uid in score.uids)
        _seal(old, samples, "stored scores", known, settings, folder)
    return Bundle.open(out)


def _open(model: Path | None, out: Path, key: Path | None) -> tuple[Bundle, Fingerprints | None]:
    refuse_to_overwrite(out)
    bundle = Bundle.open(model or starter_folder())
    if fingerprints.FILE not in bundle.manifest.files:
        return bundle, None
    try:
        return bundle, fingerprints.read_fingerprints(bundle.folder, key)
    except fingerprints.Uncheckable as error:
        say(f"Warning: cannot leave out the model's training patients, as {error}.")
        return bundle, None


def _unseen(entries: list[Entry], known: Fingerprints) -> list[Entry]:
    """Images that a model learned from score low, and would set the threshold too low."""
    unseen = [entry for entry in entries if not known.trained_on(entry)]
    if len(unseen) < len(entries):
        say(f"Leaving out {len(entries) - len(unseen)} images of the model's training patients.")
    return unseen


def _seal(
    old: Bundle,
    samples: Sequence[Sample],
    source: str,
    known: Fingerprints | None,
    settings: TrainSettings,
    folder: Path,
) -> None:
    before = old.manifest.calibration
    chosen = "flag_share" in settings.model_fields_set
    flag_share = settings.flag_share if chosen else before.flag_share
    is_starter = "cascade" in old.manifest.detectors and before.general is None
    general = before.as_general() if is_starter else before.general
    calibration = fit_calibration(samples, before.fusion, flag_share, general=general)
    for name in calibration.devices.keys() & before.devices.keys():
        if not (device := calibration.devices[name]).profile:  # stored scores give none
            kept = {"profile": before.devices[name].profile}
            calibration.devices[name] = device.model_copy(update=kept)
    report(calibration)
    if lost := sorted(before.devices.keys() - calibration.devices.keys() - {UNNAMED}):
        say(f"No image came from {printable(', '.join(lost))}, so they now count as unseen.")

    parent, *earlier = same_detectors(old.manifest)
    record = {
        "from_model": parent,
        "before": earlier,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": source,
        "images": len(samples),
        "patients": len({sample.patient for sample in samples}),
    }
    provenance = old.manifest.provenance | {"recalibrated": record}
    notices = [notice for notice in old.manifest.notices if notice != NOTICE]
    manifest = old.manifest.model_copy(
        update={"calibration": calibration, "notices": notices, "provenance": provenance}
    )
    # Without the key the record would miss these patients, and vouch for a leaky evaluation.
    for name in old.manifest.files.keys() - {fingerprints.FILE}:
        shutil.copyfile(old.folder / name, folder / name)
    if known:
        known.write(folder)
    (folder / MODEL_CARD).write_text(model_card(manifest), encoding="utf-8")
    Bundle.seal(folder, manifest)
