"""Giving each file of a shard a result, and leaving alone those that have one."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from threading import Semaphore

import cv2

from mammoqc.cpus import usable_cpus
from mammoqc.errors import MammoqcError
from mammoqc.inference.batching import map_ahead
from mammoqc.mammogram import Header, Unjudged
from mammoqc.model import Model
from mammoqc.progress import say, tracked
from mammoqc.reading.refusal import Refusal
from mammoqc_training.audit import rows
from mammoqc_training.audit.folder import open_journal
from mammoqc_training.audit.journal import FORMAT_VERSION, File, Journal
from mammoqc_training.audit.listing import Lister
from mammoqc_training.audit.lists import Naming, absolute, is_list, is_table
from mammoqc_training.audit.loading import Load, loaders
from mammoqc_training.audit.s3 import S3
from mammoqc_training.audit.shard import Shard

DOWNLOADS = 8  # further threads, which wait for S3
# What one odd image can cause. A lost GPU or a lack of memory raises others, and ends the run.
_IMAGE_ERRORS = (ArithmeticError, LookupError, ValueError, cv2.error)


def score_shard(
    sources: Sequence[str],
    folder: Path,
    model: Model,
    shard: Shard,
    naming: Naming,
    *,
    prune: bool = False,
) -> None:
    if naming.names_a_column and not any(is_table(source, naming) for source in sources):
        raise MammoqcError("a column is named, but no SOURCE is a CSV file")
    s3 = S3()
    with open_journal(folder, shard) as journal:
        _require_same_scorer(journal, model, folder)
        say("Listing the files.")
        count, readable = journal.replace_list(Lister(journal, naming, s3).files(sources))
        if not count and shard.count == 1:
            raise MammoqcError("found no files to audit")
        # Lists can have other names on each machine, but a path decides its file's shard.
        places = sorted(absolute(source) for source in sources if not is_list(source))
        options = [getattr(option, "pattern", option) for option in astuple(naming)]
        journal.note(finished=False, files=count, sources=[places, options])
        journal.commit()

        waiting, files = journal.waiting()
        done, refused = readable - waiting, count - readable
        say(f"{count:,} files: {done:,} done before, {refused:,} unreadable, {waiting:,} to do.")
        try:
            for file, scored in tracked(_score(files, model, s3), "Scoring", waiting):
                journal.add(file, scored)
            journal.note(finished=True)
        finally:
            journal.commit()
        if prune:
            journal.prune()


def _require_same_scorer(journal: Journal, model: Model, folder: Path) -> None:
    """One table must not mix two kinds of result, and days of work must not be dropped unasked."""
    rules = hashlib.sha256(model.rules.model_dump_json().encode()).hexdigest()[:8]
    scorer = {"model": model.id, "rules": rules, "mammoqc": version("mammoqc")}
    for name, before in (journal.fact("scorer") or scorer).items():
        if before != scorer[name]:
            raise MammoqcError(
                f"{folder} was made with {name} {before}, and this run has {scorer[name]}. "
                "Use the same again, or another folder."
            )
    journal.note(format_version=FORMAT_VERSION, scorer=scorer)


def _score(files: Iterable[File], model: Model, s3: S3) -> Iterator[tuple[File, rows.Scored]]:
    assess = model.batcher(model.assess)
    threads = usable_cpus() + assess.capacity + DOWNLOADS
    undecoded = Semaphore(usable_cpus() + DOWNLOADS)  # bounds the files that are in memory

    def admitted() -> Iterator[tuple[File, Load]]:
        for job in loaders(files, s3):
            undecoded.acquire()
            yield job

    def score(job: tuple[File, Load]) -> tuple[File, rows.Scored]:
        file, load = job
        try:
            image = model.read(load())
        except Refusal as refusal:  # of the transfer or the packing, which may work next time
            return file, rows.of_unjudged(refusal.unjudged(Header()))._replace(try_again=True)
        finally:
            undecoded.release()
        if isinstance(image, Unjudged):
            return file, rows.of_unjudged(image)
        try:
            return file, rows.of_scored(image, assess(image))
        except _IMAGE_ERRORS as error:  # or every later run would stop at this file too
            reason = f"Scoring this image raised {type(error).__name__}."
            return file, rows.of_unjudged(Unjudged("failed", "model_error", reason, image.header))

    return map_ahead(score, admitted(), threads)
