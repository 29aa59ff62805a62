"""The images of each view in the order of taking, and which were repeated or mended."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from mammoqc.advice import flags
from mammoqc.advice.base import UNKNOWN_VIEW, Resolution
from mammoqc.checks.pairs import is_mislabelled, view_name
from mammoqc.mammogram import Variant
from mammoqc.result import Hint, Result

# A 2D image and a sweep that are this close were taken under one compression.
_ONE_COMPRESSION = timedelta(seconds=30)


@dataclass(eq=False)
class Take:
    """One image of a view."""

    result: Result
    dismissed: bool  # a reviewer has found nothing wrong with it
    mended: bool = False  # it has a fault, and a good image has taken its place
    repeated: bool = False

    @cached_property
    def faults(self) -> list[Hint]:
        return [] if self.dismissed else flags.faults(self.result)

    @property
    def good(self) -> bool:
        return self.result.status == "scored" and not self.faults

    @property
    def resolution(self) -> Resolution | None:
        if self.dismissed and self.result.flagged:
            return "dismissed"
        return "mended" if self.mended else None

    @property
    def flag_stands(self) -> bool:
        return bool(self.result.flagged) and not self.resolution

    @property
    def synthetic(self) -> bool:
        kind = self.result.acquisition and self.result.acquisition.kind
        return "synthetic" in (self.result.variant, kind)

    @property
    def taken_at(self) -> datetime | None:
        """By the device's clock, since only some objects of a study may state an offset."""
        moment = self.result.acquisition and self.result.acquisition.acquired_at
        return moment.replace(tzinfo=UTC) if moment else None


@dataclass(frozen=True)
class ViewTakes:
    name: str
    variant: Variant | None  # never synthetic: such an image is one of its view's takes
    takes: list[Take]  # the earliest first


def label(result: Result) -> str:
    """Such as LMLO, or LMLOID with the implant displaced."""
    if (name := view_name(result)) is None:
        return UNKNOWN_VIEW
    return f"{name}ID" if result.variant == "implant_displaced" else name


def takes_by_view(
    results: Sequence[Result], dismissed: Set[str | None], *, in_order: bool
) -> list[ViewTakes]:
    """Of the mammograms among the results. Each image without a side or view stands alone.

    Where the headers' times do not tell which image is later, the order of `results` does if they
    are `in_order`. Otherwise a good image is taken for the repeat of a faulty one.
    """
    groups: dict[tuple[str, Variant | None, int], list[Take]] = defaultdict(list)
    for index, result in enumerate(results):
        if result.status != "skipped" or result.reason_code == "tomosynthesis":
            name = label(result)
            variant: Variant | None = None if result.variant == "synthetic" else result.variant
            take = Take(result, result.id in dismissed)
            groups[name, variant, index if name == UNKNOWN_VIEW else 0].append(take)
    views = []
    for (name, variant, _), takes in groups.items():
        if not in_order:
            takes.sort(key=lambda take: (take.good, take.result.pixel_digest or ""))
        dated = [take for take in takes if take.result.status == "scored"]
        if all(take.taken_at for take in dated):
            takes.sort(key=lambda take: take.taken_at or datetime.max.replace(tzinfo=UTC))
        _mark_mended(takes)
        _mark_repeated(takes, whole=variant in (None, "implant_displaced"))
        views.append(ViewTakes(name, variant, takes))
    return views


def _mark_mended(takes: list[Take]) -> None:
    """A synthetic image counts only where its view has no good conventional one."""
    conventional = any(take.good and not take.synthetic for take in takes)
    for index, take in enumerate(takes):
        if take.faults:
            later = any(_mends(other, take) for other in takes[index + 1 :])
            take.mended = later or (take.synthetic and conventional)


def _mends(later: Take, faulty: Take) -> bool:
    if not later.good or (is_mislabelled(later.result) and not is_mislabelled(faulty.result)):
        return False
    if later.synthetic and not faulty.synthetic:
        start, end = faulty.taken_at, later.taken_at
        return bool(start and end and end - start > _ONE_COMPRESSION)
    return True


def _mark_repeated(takes: list[Take], *, whole: bool) -> None:
    """A copy of a picture is no repeat. Nor is a further tile of a large breast, or the synthetic
    image beside a conventional one.
    """
    scored = [take for take in takes if take.result.status == "scored"]
    counted = [take for take in scored if not take.synthetic] or scored
    distinct = {t.result.pixel_digest or t.result.sop_instance_uid or t: t for t in counted}
    for take in distinct.values():
        followed = take is not counted[-1] and (whole or bool(take.faults))
        take.repeated = followed or take.mended
