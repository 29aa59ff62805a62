"""A run from the first day to the last, and its report of what it did and missed."""

import csv
import ssl
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc.progress import QUIET_SECONDS, say
from mammoqc.text import spreadsheet_text
from mammoqc_service.dicom.client import silence_logging
from mammoqc_service.pull import move_port
from mammoqc_service.pull.arrivals import Arrivals
from mammoqc_service.pull.destinations import Destination, Folder, Service
from mammoqc_service.pull.fetching import Counts, Fetcher
from mammoqc_service.pull.journal import digest, open_journal
from mammoqc_service.pull.pace import Hours, Pace, RetryPolicy
from mammoqc_service.pull.pacs import Pacs
from mammoqc_service.pull.studies import ListedStudy, StudyFinder
from mammoqc_service.runtime.network import tls_context
from mammoqc_service.settings import MB
from mammoqc_service.settings.delivery import Peer


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The command's options. With neither `out` nor `service`, studies are only counted."""

    pacs: Peer
    first: date
    last: date
    out: Path | None
    service: str | None
    token: str = field(repr=False)
    state: Path  # on the file system of `out`
    modalities: Sequence[str]  # empty for all
    title: str
    move_port: int | None
    move_host: str | None
    rate: float
    hours: Hours | None
    timeout: float
    outage_seconds: float
    min_free_mb: int
    tls_ca: Path | None
    tls_cert: Path | None
    tls_key: Path | None


class Backfill:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._counts = plan, Counts()
        self._seen: set[str] = set()
        self._gaps = 0
        self._missed: Path | None = None

    def run(self) -> None:
        """Return only if nothing was missed."""
        silence_logging()
        try:
            with ExitStack() as stack:
                self._run(stack)
        finally:
            if self._seen:
                say(self._summary())
        if self._gaps:
            listed = f", listed in {self._missed}" if self._missed else ""
            raise MammoqcError(
                f"incomplete: {self._gaps} missed{listed}. Run it again to try those once more."
            )
        if not self._seen:
            say("The PACS lists no such studies. If they are not marked MG, give --modality.")

    def _run(self, stack: ExitStack) -> None:
        plan, destination = self._plan, self._destination()
        if destination:
            state = plan.state
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
            journal = stack.enter_context(open_journal(state, destination.name))
        else:
            state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        arrivals = Arrivals(state / "arriving", plan.timeout)
        tls = self._client_tls(plan.tls_ca) if plan.tls_ca else None
        retries, move = RetryPolicy(plan.outage_seconds), bool(plan.move_port)
        pacs = Pacs(plan.pacs, plan.title, arrivals, retries, move=move, tls=tls)
        stack.callback(pacs.abort)
        pace, finder = Pace(plan.rate, plan.hours, pacs.release), StudyFinder(pacs, plan.modalities)
        address = pacs.local_address()

        fetcher = None
        if destination:
            if plan.move_port:
                port_tls = tls_context(plan.tls_cert, plan.tls_key, plan.tls_ca) if tls else None
                at = plan.move_host or address, plan.move_port
                stack.enter_context(move_port.listening(plan.title, *at, arrivals, port_tls))
            self._missed = state / "missed.csv"
            self._missed.unlink(missing_ok=True)
            source, min_free = plan.pacs.title, plan.min_free_mb * MB
            fetcher = Fetcher(
                *(pacs, arrivals, destination, journal, pace),
                *(plan.modalities, source, min_free, self._counts),
            )
        for day, study in self._studies(finder, pace):
            for cause in fetcher.fetch(study, finder.silent_cap) if fetcher else ():
                self._miss(day, cause, study.uid)
        pacs.release()

    def _studies(self, finder: StudyFinder, pace: Pace) -> Iterator[tuple[date, ListedStudy]]:
        first, last, spoke = self._plan.first, self._plan.last, time.monotonic()
        for day in (first + timedelta(n) for n in range((last - first).days + 1)):
            pace.wait()
            listing = finder.of_day(day)
            if listing.gap:
                self._miss(day, listing.gap)
            for study in listing.studies.values():
                name = digest(study.uid)  # one without a date can be listed on every day
                if name not in self._seen and study.may_be(first, last, self._plan.modalities):
                    self._seen.add(name)
                    yield day, study
                if time.monotonic() - spoke > QUIET_SECONDS:
                    say(f"At {day}. {self._summary()}")
                    spoke = time.monotonic()

    def _destination(self) -> Destination | None:
        plan = self._plan
        if plan.service:
            tls, retries = self._client_tls(None), RetryPolicy(plan.outage_seconds)
            return Service(plan.service, plan.token, tls, plan.timeout, retries)
        return Folder(plan.out) if plan.out else None

    def _client_tls(self, authorities: Path | None) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=authorities)
            if self._plan.tls_cert:
                context.load_cert_chain(self._plan.tls_cert, self._plan.tls_key, password="")
        except OSError as error:
            raise MammoqcError(
                f"cannot set up TLS: {error.strerror}. The --tls files must be PEM, "
                "and the key must match and have no password."
            ) from None
        return context

    def _miss(self, day: date, cause: str, study: str | None = None) -> None:
        """A UID can hold a patient's id, so it goes to the file alone."""
        self._gaps += 1
        say(f"Missed on {day}{'' if study is None else ', in a study'}: {cause}.")
        if self._missed:
            self._missed.touch(mode=0o600)
            with self._missed.open("a", newline="", encoding="utf-8") as file:
                heading = [] if file.tell() else [("date", "study_instance_uid", "cause")]
                csv.writer(file).writerows([*heading, (day, spreadsheet_text(study or ""), cause)])

    def _summary(self) -> str:
        plan, counts = self._plan, self._counts
        if not (plan.out or plan.service):
            return f"Studies: {len(self._seen)}."
        reasons = ", ".join(f"{n} {reason}" for reason, n in sorted(counts.left_out.items()))
        return (
            f"Studies: {len(self._seen)}. Images: {counts.new} "
            f"{'stored' if plan.out else 'queued for scoring'}, {counts.earlier} done before, "
            f"{counts.left_out.total()} left out{f' ({reasons})' if reasons else ''}."
        )
