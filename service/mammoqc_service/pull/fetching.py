"""Fetching a study. What counts is what arrived, and not what the PACS says that it sent."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Unjudged
from mammoqc.reading import read_header
from mammoqc_service.pull import contents
from mammoqc_service.pull.arrivals import Arrival, Arrivals
from mammoqc_service.pull.contents import Batch, Image
from mammoqc_service.pull.destinations import Destination, Refused
from mammoqc_service.pull.journal import Journal, digest
from mammoqc_service.pull.pace import Pace
from mammoqc_service.pull.pacs import SUCCESS, Pacs, can_ask_for, describe
from mammoqc_service.pull.studies import ListedStudy


@dataclass
class Counts:
    new: int = 0
    earlier: int = 0
    left_out: Counter[str] = field(default_factory=Counter)


@dataclass
class _Work:
    """On one study. Images are named by their digests."""

    study: ListedStudy
    name: str
    settled: set[str]  # kept or left out, in any run
    arrived: set[str] = field(default_factory=set)
    refused: dict[str, str] = field(default_factory=dict)
    status: int | None = SUCCESS  # of the last retrieval


@dataclass
class Fetcher:
    pacs: Pacs
    arrivals: Arrivals
    destination: Destination
    journal: Journal
    pace: Pace
    modalities: Sequence[str]
    source: str
    min_free_bytes: int
    counts: Counts

    def fetch(self, study: ListedStudy, cap: int | None) -> list[str]:
        """Returns a description of each part of the study that was missed."""
        if not can_ask_for(study.uid):
            return ["its Study Instance UID is empty or malformed, so it cannot be asked for"]
        name = digest(study.uid)
        known = self.journal.images(name)
        kept = {image for image in known if known[image]}
        lost = {image for image in kept if not self.destination.still_has(name, image)}
        self.counts.earlier += len(kept - lost)
        mark = digest(self.source, str(study.instances), *sorted(self.modalities))
        if study.instances and not lost and self.journal.is_finished(name, mark):
            return []

        self.journal.set_finished(name, "")
        self.pace.wait()
        work = _Work(study, name, known.keys() - lost)
        batches = contents.batches(self.pacs, study, self.modalities, cap)
        missed = [gap for batch in batches if (gap := self._batch(work, batch))]
        missed += [f"an image was fetched, but {cause}" for cause in work.refused.values()]
        if not missed:
            self.journal.set_finished(name, mark)
        return missed

    def _batch(self, work: _Work, batch: Batch) -> str | None:
        def missing() -> list[Image]:
            names = ((image, digest(batch.series, image.uid)) for image in batch.images)
            return [i for i, name in names if name not in work.settled and name not in work.arrived]

        for image in missing():
            if image.unwanted:
                self._settle(work, digest(batch.series, image.uid), image.unwanted)

        # One request for all, if all are needed or some are unknown. Then each missing image by
        # itself, since a PACS may stop at its first failure. All again if it cannot send singly.
        complete = batch.all_listed
        needs_all = not complete or len(missing()) == len(batch.images)
        if needs_all:
            complete |= self._retrieve(work, batch)
        for image in missing():
            self._retrieve(work, batch, image)
        if not complete or (missing() and not needs_all):
            complete |= self._retrieve(work, batch)

        if left := missing():
            return f"{len(left)} of a series' images did not arrive ({describe(work.status)})"
        if not complete:
            what = batch.level.lower()
            return f"the PACS neither lists nor sends all of a {what} ({describe(work.status)})"
        return None

    def _retrieve(self, work: _Work, batch: Batch, only: Image | None = None) -> bool:
        """Whether all arrived that the PACS says it has."""
        self.pace.wait()
        if shutil.disk_usage(self.arrivals.folder).free < self.min_free_bytes:
            raise MammoqcError(f"the disk of {self.arrivals.folder} has less than --min-free-mb.")
        listed = {image.uid for image in batch.images}
        classes = {i.sop_class for i in ([only] if only else batch.images) if i.sop_class}
        keys = {**batch.keys, "SOPInstanceUID": only.uid} if only else batch.keys
        names = set()
        with self.arrivals.expecting(
            lambda sent: sent.study == work.study.uid or sent.instance in listed
        ) as arrived:
            retrieval = self.pacs.retrieve("IMAGE" if only else batch.level, keys, classes)
            for arrival in arrived:
                sent = arrival.identity
                name = digest(
                    batch.series if sent.instance in listed else sent.series, sent.instance
                )
                names.add(name)
                self._take(work, name, arrival)
        self.pace.spend(max(len(arrived), 1))
        work.status = retrieval.status
        expected = max(retrieval.sent, batch.stated, 1)
        return retrieval.status == SUCCESS and not retrieval.unsent and len(names) >= expected

    def _take(self, work: _Work, name: str, arrival: Arrival) -> None:
        if name in work.settled or name in work.arrived:
            return
        work.arrived.add(name)
        read = read_header(arrival.path)
        if isinstance(read, Unjudged) and read.status == "skipped":
            self._settle(work, name, read.reason_code)
            return
        try:
            self.destination.put(work.name, name, arrival.path)
        except Refused as refusal:
            work.refused[name] = str(refusal)
        else:
            self._settle(work, name)

    def _settle(self, work: _Work, name: str, left_out: str | None = None) -> None:
        self.journal.add_image(work.name, name, kept=not left_out)
        work.settled.add(name)
        if left_out:
            self.counts.left_out[left_out] += 1
        else:
            self.counts.new += 1
