"""Tolerant access to attributes: one that is missing, empty or malformed is unknown."""

import math
from collections.abc import MutableSequence
from functools import cache

from pydicom import Dataset, Sequence
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag, Tag

from mammoqc.reading import limits

_LONGEST_BYTES = 2048


def texts(ds: Dataset, keyword: str) -> list[str]:
    """Each value, printable and of bounded length."""
    return [_printable(value)[: limits.TEXT_LENGTH].rstrip() for value in _values(ds, keyword)]


def text(ds: Dataset, keyword: str) -> str:
    return " ".join(texts(ds, keyword))[: limits.TEXT_LENGTH].strip()


def term(ds: Dataset, keyword: str) -> str:
    """A coded string, in the upper case that the standard asks for."""
    return text(ds, keyword).upper()


def image_type(ds: Dataset) -> set[str]:
    return {value.upper() for value in texts(ds, "ImageType")}


def identifier(ds: Dataset, keyword: str) -> str:
    """A UID. One that is too long is unknown, since cutting it could make two images one."""
    value = "".join(_printable(value) for value in _values(ds, keyword))
    return value if len(value) <= limits.TEXT_LENGTH else ""


def numbers(ds: Dataset, keyword: str) -> list[float]:
    try:
        # Some writers follow their locale's decimal comma.
        found = [float(_printable(value).replace(",", ".")) for value in _values(ds, keyword)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(ds: Dataset, keyword: str, default: float) -> float:
    return next(iter(numbers(ds, keyword)), default)


def items(ds: Dataset, keyword: str) -> list[Dataset]:
    element = ds.get_item(_tag(keyword))
    return list(element.value) if element and isinstance(element.value, Sequence) else []


def holder(ds: Dataset, macro: str) -> Dataset:
    """Where an enhanced object keeps a functional group's attributes; for others, `ds` itself."""
    groups = items(ds, "PerFrameFunctionalGroupsSequence")[:1]
    groups += items(ds, "SharedFunctionalGroupsSequence")
    return next((item for group in groups for item in items(group, macro)), ds)


def _values(ds: Dataset, keyword: str) -> list[object]:
    try:
        if (element := ds.get_item(tag := _tag(keyword))) is None:
            return []
        if isinstance(element, RawDataElement) and len(element.value or b"") > _LONGEST_BYTES:
            return []
        value = ds[tag].value
    except Exception:  # pydicom raises many kinds on a malformed value
        return []
    if value is None or isinstance(value, Sequence):
        return []
    return list(value) if isinstance(value, MutableSequence) else [value]


@cache
def _tag(keyword: str) -> BaseTag:
    """pydicom raises and catches an exception each time that it is given a keyword."""
    return Tag(keyword)


def _printable(value: object) -> str:
    raw = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    if not raw.isprintable():
        raw = "".join(c if c.isprintable() else " " for c in raw)
    return " ".join(raw.split())
