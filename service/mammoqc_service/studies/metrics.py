"""The metrics of studies and of their images' quality. None has a label that names a person."""

from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from mammoqc.advice.progress import StudyProgress
from mammoqc.result import Check, Result
from mammoqc_service.store import counters
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies import decisions, state
from mammoqc_service.studies.members import Member

Origin = tuple[str, str]  # the labels of a site and a device


def count_image(tally: Tally, origin: Origin, result: Result) -> None:
    """Of a live image's first score."""
    tally.add("grades", *origin, result.grade or "none")
    _count_checks(tally, origin, result.checks)
    if (pressure := result.measurements.get("pressure_kpa")) is not None:
        tally.observe("pressure_kpa", pressure, *origin)
    if result.acquisition and result.acquisition.dose_mgy is not None:
        tally.observe("dose_mgy", result.acquisition.dose_mgy, *origin)


def count_study(
    tx: Transaction,
    tally: Tally,
    members: Sequence[Member],
    progress: StudyProgress,
    max_devices: int,
    *,
    first: bool,
) -> None:
    """As a live study is completed. A later revision adds only its new repeats."""
    live = {member.id: member for member in members if not member.backfill}

    def origin(id: str | None) -> Origin:
        return counters.device_labels(tx, live[str(id)].site, live[str(id)].device, max_devices)

    repeats = {live[r.image].seq: r for r in progress.repeats if r.image and r.image in live}
    for seq in decisions.mark_counted(tx, repeats):
        tally.add("repeats", *origin(repeats[seq].image), repeats[seq].reason or "unstated")
    if first and (ids := [take.result.id for take in progress.takes if take.result.id in live]):
        labels = origin(ids[0])
        tally.add("advice", *labels, progress.advice.action)
        _count_checks(tally, labels, progress.checks)


def _count_checks(tally: Tally, origin: Origin, checks: Mapping[str, Check]) -> None:
    for name, check in checks.items():
        if check.met is not None:
            tally.add("checks", *origin, name, "met" if check.met else "unmet")


def collect(tx: Transaction) -> Iterator[Metric]:
    yield counters.family(tx, "studies", "Studies completed or revised", ["outcome", "kind"])
    still_open = state.count_open(tx)
    yield GaugeMetricFamily("mammoqc_open_studies", "Studies that are not complete", still_open)

    source = ["site", "device"]
    yield counters.family(tx, "grades", "Scored images by their grade", [*source, "grade"])
    text = "Checks of images and studies that could be told"
    yield counters.family(tx, "checks", text, [*source, "check", "result"])
    yield counters.family(tx, "repeats", "Images that were taken again", [*source, "reason"])
    text = "Studies by their advice when they were first completed"
    yield counters.family(tx, "advice", text, [*source, "action"])
    yield counters.histogram(tx, "pressure_kpa", "The pressure of compression", source)
    yield counters.histogram(tx, "dose_mgy", "The mean glandular dose of an exposure", source)
