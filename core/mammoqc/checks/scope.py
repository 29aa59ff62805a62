"""Which images a positioning check applies to."""

from mammoqc.checks.base import MeasuredImage


def any_view(image: MeasuredImage) -> bool:
    return True


def meant_to_show_nipple(image: MeasuredImage) -> bool:
    """A standard, lateral or implant-displaced view."""
    return image.view in (None, "CC", "MLO", "ML", "LM", "LMO") and not image.header.partial_view


def whole_breast(image: MeasuredImage) -> bool:
    return meant_to_show_nipple(image) and not image.header.implant_displaced


def standard_mlo(image: MeasuredImage) -> bool:
    return whole_breast(image) and image.view == "MLO"
