"""Evaluations that train their own models: cross-validation by patient, and shift between sites."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc.model import Model
from mammoqc.progress import say
from mammoqc.result import Result
from mammoqc.text import printable
from mammoqc_training.cache import Entry
from mammoqc_training.evaluation.records import Record
from mammoqc_training.evaluation.scoring import Scorer
from mammoqc_training.fingerprints import read_fingerprints
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import TooFewImages, split_by_patient
from mammoqc_training.train import fit


def cross_validate(
    scorer: Scorer, settings: TrainSettings, folds: int
) -> tuple[list[str], list[Record]]:
    """Each fold's model id, and each labelled image's record from the model that left it out."""
    parts = {fold: scorer.cohort.divide(fold, folds) for fold in range(1, folds + 1)}
    for fold, (pool, _) in parts.items():  # before hours are spent on the folds ahead of it
        if fault := _too_few(pool, settings):
            raise MammoqcError(f"without fold {fold} of {folds} there are {fault}")

    ids, records = [], list[Record]()
    for fold, (pool, tested) in parts.items():
        say(f"Fold {fold} of {folds}: {len(pool)} images to fit on, {len(tested)} left out.")
        model = _fitted(scorer, pool, settings, f"fold-{fold}")
        records += scorer.records(model, tested, read_fingerprints(model.bundle.folder), fold)
        ids.append(model.id)
    return ids, records


def leave_sites_out(
    scorer: Scorer, settings: TrainSettings, records: Sequence[Record]
) -> dict[str, str]:
    """Give each record the result of a model that never saw its site. Return the sites skipped."""
    cohort = scorer.cohort
    results: dict[str, Result] = {}
    skipped = {}
    for number, site in enumerate(
        sorted({e.header.site or "" for e in cohort.labelled()} - {""}), 1
    ):
        tested = [entry for entry in cohort.archive.entries if entry.header.site == site]
        visitors = {cohort.person(entry) for entry in tested}
        pool = [
            entry
            for entry in cohort.archive.entries
            if entry.header.site and cohort.person(entry) not in visitors
        ]
        if _too_few(pool, settings):
            skipped[site] = f"the other sites have too few images to train on ({len(pool)})"
            continue
        say(f"Without {printable(site)}: {len(pool)} images to fit on.")
        model = _fitted(scorer, pool, settings, f"without-site-{number}")
        results |= {
            printable(str(e.path)): result for e, _, result in scorer.results(model, tested)
        }
    for record in records:
        record.unseen_site_result = results.get(record.path)
    return skipped or ({} if results else {"unknown": "no image names its site"})


def recipe(entries: Sequence[Entry], settings: TrainSettings) -> str:
    """A digest of all that a model is made from."""
    images = sorted((entry.digest, entry.patient, repr(entry.header)) for entry in entries)
    made_from = (version("mammoqc"), settings.model_dump_json(), images)
    return hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]


def _fitted(scorer: Scorer, entries: Sequence[Entry], settings: TrainSettings, name: str) -> Model:
    """Fit a model and keep it, or take the one that an earlier run made of the same."""
    folder, wanted = scorer.folder, recipe(entries, settings)
    out, note = folder.path / "models" / name, f"models/{name}.recipe"
    if not out.exists():
        folder.write(note, wanted)
        fit(entries, scorer.cache, settings, out)
    elif (folder.path / note).is_file() and (folder.path / note).read_text() == wanted:
        say(f"Reusing {out}.")
    else:
        raise MammoqcError(f"{out} was fitted on other images or settings. Choose another --out.")
    return mammoqc.load(out)


def _too_few(entries: Sequence[Entry], settings: TrainSettings) -> str | None:
    try:
        split_by_patient(entries, settings)
    except TooFewImages as error:
        return str(error)
    return None
