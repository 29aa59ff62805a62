"""The view of a mammogram, from whichever attribute the vendor put it in."""

import re
from dataclasses import dataclass
from typing import Literal

from pydicom import Dataset

from mammoqc.reading.attributes import items, number, term

# Context groups 4014 and 4015: the SNOMED CT code, then those of the SRT and SNM3 schemes.
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCC": ("399265009", "R-102CF"),
    "XCCL": ("399192008", "R-1024A", "Y-X1770"),
    "XCCM": ("399101009", "R-1024B", "Y-X1771"),
    "SPECIMEN": ("127457009", "G-8310"),
}
IMPLANT_DISPLACED = frozenset({"399209000", "R-102D5"})
MAGNIFICATION = frozenset({"399163009", "R-102D6"})
# Cleavage and axillary-tail views are coded as a CC or MLO with one of these modifiers.
REGIONAL = frozenset({"399161006", "R-102D2", "399011000", "R-102D1"})
SPOT = frozenset({"399055006", "R-102D7"})

_CONTACT_MAGNIFICATION = 1.3  # contact views state up to 1.1, magnification stands 1.5 or more
_LABEL = re.compile(rf"\b([LR])??\s?({'|'.join(VIEW_CODES)}|AT|CV)\s?(ID)?\b")
_LABEL_SOURCES = (
    "ViewPosition",
    "AcquisitionDeviceProcessingDescription",  # Fuji
    "SeriesDescription",
    "PatientOrientation",  # CBIS-DDSM
)


@dataclass(frozen=True)
class View:
    name: str | None
    laterality: Literal["L", "R"] | None
    implant_displaced: bool
    partial: bool
    special: Literal["spot compression", "magnification", "specimen"] | None


def view_of(ds: Dataset) -> View:
    coded = items(ds, "ViewCodeSequence")[:1]
    codes = {
        term(code, "CodeValue")
        for code in coded
        + [m for owner in (*coded, ds) for m in items(owner, "ViewModifierCodeSequence")]
    }
    side, labelled, displaced = _label(ds)
    name = next((name for name, known in VIEW_CODES.items() if codes & set(known)), labelled)
    paddle = term(ds, "PaddleDescription").replace("_", " ")
    factor = number(ds, "EstimatedRadiographicMagnificationFactor", 1)
    on_a_stand = _CONTACT_MAGNIFICATION < factor < 3

    special: Literal["spot compression", "magnification", "specimen"] | None = None
    if name == "SPECIMEN":
        special = "specimen"
    elif codes & SPOT or "SPOT" in paddle:
        special = "spot compression"
    elif codes & MAGNIFICATION or re.search(r"(?<![A-Z])MAG", paddle) or on_a_stand:
        special = "magnification"
    return View(
        name=name,
        laterality="L" if side == "L" else "R" if side == "R" else None,
        implant_displaced=bool(displaced or codes & IMPLANT_DISPLACED),
        partial=term(ds, "PartialView") == "YES"
        or bool(items(ds, "PartialViewCodeSequence") or codes & REGIONAL),
        special=special,
    )


def _label(ds: Dataset) -> tuple[str | None, str | None, str | None]:
    """The side, view and implant-displaced mark of a label such as "R MLOID"."""
    for keyword in _LABEL_SOURCES:
        found = _LABEL.findall(term(ds, keyword).replace("_", " "))
        if keyword != "ViewPosition":  # in free text these are more often other words
            found = [label for label in found if label[1] not in ("AT", "CV", "ISO")]
        if len(found) == 1:  # "CC and MLO" describes the series, not the image
            side, view, displaced = found[0]
            return side, view, displaced
    return None, None, None
