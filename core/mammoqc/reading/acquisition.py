"""The Acquisition of a DICOM data set, from wherever its class keeps each attribute."""

import contextlib
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from pydicom import Dataset, uid
from pydicom.valuerep import DT

from mammoqc.acquisition import Acquisition, ImageKind
from mammoqc.reading.attributes import holder, image_type, items, numbers, term, text, texts
from mammoqc.reading.triage import class_of, is_tomosynthesis


@dataclass(frozen=True)
class _Quantity:
    factors: dict[str, float]  # each attribute, best first, with the factor to our unit
    lowest: float  # devices write 0 for "not measured", so most ranges begin above it
    highest: float
    adds_up: bool = False  # over the projections of a sweep

    def stated_in(self, ds: Dataset) -> float | None:
        for keyword, factor in self.factors.items():
            match numbers(ds, keyword):
                case [value] if self.lowest <= value * factor <= self.highest:
                    return value * factor
        return None


_QUANTITIES = {
    "force_n": _Quantity({"CompressionForce": 1}, 0.1, 500),
    "thickness_mm": _Quantity({"BodyPartThickness": 1}, 1, 250),
    "pressure_kpa": _Quantity({"CompressionPressure": 1}, 0.01, 500),
    "contact_area_cm2": _Quantity({"CompressionContactArea": 0.01}, 1, 1000),  # from mm²
    "dose_mgy": _Quantity({"OrganDose": 100}, 0.001, 50, adds_up=True),  # from dGy
    "entrance_dose_mgy": _Quantity({"EntranceDoseInmGy": 1}, 0.001, 500, adds_up=True),
    "kvp": _Quantity({"KVP": 1}, 15, 150),
    "mas": _Quantity(
        {"ExposureInuAs": 0.001, "ExposureInmAs": 1, "Exposure": 1}, 0.5, 50_000, adds_up=True
    ),
    "exposure_ms": _Quantity(
        {"ExposureTimeInuS": 0.001, "ExposureTimeInms": 1, "ExposureTime": 1},
        1,
        60_000,
        adds_up=True,
    ),
    "angle_deg": _Quantity({"PositionerPrimaryAngle": 1}, -360, 360),
    "magnification": _Quantity({"EstimatedRadiographicMagnificationFactor": 1}, 1, 3),
}
_MOST_OPERATORS = 4
_FRAME_MACROS = (
    "XRayAcquisitionDoseSequence",
    "FrameAcquisitionSequence",
    "PositionerPositionSequence",
    "XRayGeometrySequence",
)
_PROJECTION_CLASSES = {
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
}


def acquisition_of(ds: Dataset, *, synthetic: bool) -> Acquisition | None:
    """None if the header says nothing of it."""
    sweeps = items(ds, "XRay3DAcquisitionSequence")
    places = [ds, *sweeps, holder(ds, "XRayFilterSequence")]
    kind, frames = _kind(ds, synthetic), items(ds, "PerFrameFunctionalGroupsSequence")
    # Only projections are exposures. Each slice of a volume repeats the values of its sweep.
    levels = _levels(ds, sweeps, frames if kind == "projections" else frames[:1])
    facts = {
        **{name: _value(quantity, levels) for name, quantity in _QUANTITIES.items()},
        "acquired_at": _acquired_at(ds, sweeps),
        "operator": _operator(ds),
        "anode": _first_text(places, "AnodeTargetMaterial"),
        "filter": _first_text(places, "FilterMaterial"),
        "paddle": _first_text(places, "PaddleDescription"),
    }
    if all(value is None for value in facts.values()):
        return None
    return Acquisition.model_validate({"kind": kind, **facts})


def _levels(ds: Dataset, sweeps: list[Dataset], frames: list[Dataset]) -> list[list[Dataset]]:
    """The whole object, and then its parts in each way that it can be divided."""
    projections = [p for sweep in sweeps for p in items(sweep, "PerProjectionAcquisitionSequence")]
    shared = items(ds, "SharedFunctionalGroupsSequence")[:1]
    return [[ds], sweeps, projections] + [
        [item for frame in frames for item in _macro(macro, frame, *shared)]
        for macro in _FRAME_MACROS
    ]


def _value(quantity: _Quantity, levels: list[list[Dataset]]) -> float | None:
    """The value of the whole object, or else that of its parts together."""
    for parts in filter(None, levels):
        values = [value for part in parts if (value := quantity.stated_in(part)) is not None]
        if len(values) == len(parts):  # the sum of only some parts would be wrong
            total = sum(values) if quantity.adds_up else fmean(values)
            return round(total, 4) if total <= quantity.highest else None
    return None


def _macro(keyword: str, *groups: Dataset) -> list[Dataset]:
    """A frame's item of a functional group; an empty one if the frame has none."""
    return [next((item for group in groups for item in items(group, keyword)), Dataset())]


def _first_text(places: list[Dataset], keyword: str) -> str | None:
    return next(filter(None, (text(place, keyword) for place in places)), None)


def _operator(ds: Dataset) -> str | None:
    """Each name with its parts in the stored order, or else each person's code."""
    places = [ds, *items(ds, "ContributingSourcesSequence")]
    names = [name for place in places for name in texts(place, "OperatorsName")]
    codes = [
        text(code, "CodeMeaning") or text(code, "CodeValue")
        for place in places
        for person in items(place, "OperatorIdentificationSequence")
        for code in items(person, "PersonIdentificationCodeSequence")[:1]
    ]
    for people in (names, codes):
        # A name can be written in up to three scripts, and the first that is given stands.
        scripts = ((" ".join(s.replace("^", " ").split()) for s in p.split("=")) for p in people)
        if found := dict.fromkeys(filter(None, (next(filter(None, s), "") for s in scripts))):
            return ", ".join(list(found)[:_MOST_OPERATORS])
    return None


def _acquired_at(ds: Dataset, sweeps: list[Dataset]) -> datetime | None:
    """Content and study times are not used: a copy or a reconstruction sets its own."""
    date, time = text(ds, "AcquisitionDate"), text(ds, "AcquisitionTime")
    stated = [
        text(ds, "AcquisitionDateTime"),
        date.replace(".", "") + time.replace(":", "") if date else "",  # as before DICOM 3.0
        *(text(sweep, "StartAcquisitionDateTime") for sweep in sweeps),
        *(text(s, "AcquisitionDateTime") for s in items(ds, "ContributingSourcesSequence")),
        text(holder(ds, "FrameContentSequence"), "FrameAcquisitionDateTime"),
    ]
    offset = text(ds, "TimezoneOffsetFromUTC")
    for value in stated:
        if len(value) >= len("YYYYMMDDHH") and value[:10].isdigit():
            with contextlib.suppress(ValueError):
                moment = DT(value if "+" in value or "-" in value else value + offset)
                return datetime.fromisoformat(moment.isoformat())
    return None


def _kind(ds: Dataset, synthetic: bool) -> ImageKind:
    sop_class = class_of(ds)
    if synthetic:
        return "synthetic"
    if sop_class in _PROJECTION_CLASSES or "TOMO_PROJ" in image_type(ds):
        return "projections"
    if is_tomosynthesis(ds):
        return "tomosynthesis"
    raw = term(ds, "PresentationIntentType").replace("_", " ") == "FOR PROCESSING"
    if raw or sop_class == uid.DigitalMammographyXRayImageStorageForProcessing:
        return "for_processing"
    return "2d"
