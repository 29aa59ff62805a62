"""The pressure on the breast is neither too low nor too high."""

from mammoqc.acquisition import Acquisition
from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage

_MORE = "Compress more firmly, if the woman can bear it."
_LESS = "Less force would hurt less, and give as good an image."


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    header, pressure = image.header, image.values.get("pressure_kpa")
    stated = header.acquisition or Acquisition()
    if (image.implant or header.implant_declared) and not header.implant_displaced:
        return Answer(None, "A view with an implant is compressed lightly on purpose.")
    return _by_force(stated, limits) if pressure is None else _by_pressure(pressure, stated, limits)


def _by_pressure(pressure: float, stated: Acquisition, limits: Limits) -> Answer:
    measured = stated.pressure_kpa or stated.contact_area_cm2
    allowance = 1 if measured else limits["allowance_if_estimated"]
    least, most = limits["least_kpa"], limits["most_kpa"]
    force = f" at {stated.force_n:.0f} N" if stated.force_n else ""
    about = "" if measured else "about "
    found = f"The pressure is {about}{pressure:.1f} kPa{force}; the aim is {least:g} to {most:g}."
    if pressure * allowance < least:
        return Answer(False, f"{found} {_MORE}")
    if pressure > most * allowance:
        return Answer(False, f"{found} {_LESS}")
    return Answer(True, found)


def _by_force(stated: Acquisition, limits: Limits) -> Answer:
    """Without an area, only a force that suits no breast can be judged."""
    force = stated.force_n
    if force is None:
        return Answer(None, "The header gives no compression force.")
    if force < limits["least_force_n"]:
        return Answer(False, f"The force is only {force:.0f} N. {_MORE}")
    if force > limits["most_force_n"]:
        return Answer(False, f"The force is {force:.0f} N. {_LESS}")
    lacking = "contact area" if stated.thickness_mm else "thickness"
    return Answer(None, f"The force is {force:.0f} N, but the {lacking} is not known.")


CHECK = ImageCheck(
    "compression",
    lambda _: True,
    _answer,
    {
        "least_kpa": 7,
        "most_kpa": 15,
        "allowance_if_estimated": 1.25,
        "least_force_n": 30,
        "most_force_n": 200,
    },
)
