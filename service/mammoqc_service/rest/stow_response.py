"""The Store Instances Response Module (PS3.18 annex I), in DICOM's JSON and XML."""

import json
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from pydicom import DataElement, Dataset, config
from python_multipart.multipart import parse_options_header

from mammoqc_service.rest.stow import Part

JSON, XML = "application/dicom+json", "application/dicom+xml"
_ASKED_AS = {  # most specific first
    JSON: (JSON, "application/json", "application/*", "*/*"),
    XML: (XML, "application/xml", "text/xml", "application/*", "*/*"),
}
_NATIVE_MODEL = "http://dicom.nema.org/PS3.19/models/NativeDICOM"


def negotiate(accept: str) -> str | None:
    """The media type that an Accept header prefers, JSON on a tie, or None if it has neither."""
    weights = {}
    for entry in (accept.strip() or "*/*").split(","):
        kind, options = parse_options_header(entry.strip())
        weight = options.get(b"q", b"")
        weights[kind.decode("latin-1").strip()] = (
            float(weight) if re.fullmatch(rb"\d*\.?\d+", weight) else 1
        )
    liked = {
        ours: next((weights[name] for name in names if name in weights), 0)
        for ours, names in _ASKED_AS.items()
    }
    best = max(liked, key=liked.__getitem__)
    return best if liked[best] else None


def render(parts: Sequence[Part], media_type: str) -> bytes:
    module = _module(parts)
    if media_type == JSON:
        return json.dumps(module.to_json_dict(), sort_keys=True).encode()
    root = Element("NativeDicomModel", {"xmlns": _NATIVE_MODEL, "xml:space": "preserve"})
    _fill(root, module)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _module(parts: Sequence[Part]) -> Dataset:
    module = Dataset()
    module.RetrieveURL = None  # required, and empty: nothing can be retrieved from us
    for part in parts:
        item, names = Dataset(), part.identity
        if names.instance:
            item.add(_uid("ReferencedSOPClassUID", names.sop_class))
            item.add(_uid("ReferencedSOPInstanceUID", names.instance))
        if part.failure:
            item.FailureReason = int(part.failure)
            sequence = "FailedSOPSequence" if names.instance else "OtherFailuresSequence"
        else:
            item.RetrieveURL = None
            sequence = "ReferencedSOPSequence"
        module.setdefault(sequence, []).value.append(item)
    return module


def _uid(keyword: str, value: str) -> DataElement:
    return DataElement(keyword, "UI", value, validation_mode=config.IGNORE)


def _fill(parent: Element, ds: Dataset) -> None:
    for element in ds:
        names = {"tag": f"{element.tag:08X}", "vr": element.VR, "keyword": element.keyword}
        attribute = SubElement(parent, "DicomAttribute", names)
        if element.VR == "SQ":
            for number, item in enumerate(element.value, 1):
                _fill(SubElement(attribute, "Item", number=str(number)), item)
        elif not element.is_empty:
            SubElement(attribute, "Value", number="1").text = str(element.value)
