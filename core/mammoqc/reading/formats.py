"""What kind of file this is, from its first bytes."""

import re
from typing import BinaryIO

from mammoqc.reading.refusal import Refusal

DICOM = "DICOM"
_SIGNATURES = {  # the others under Pillow's names
    # Without a preamble: the prefix, the file meta group, or an early element of group 0008.
    DICOM: rb"DICM|\x02\x00[\x00-\x10]\x00|\x08\x00[\x00-\x80]\x00|\x00\x08\x00[\x00-\x80]",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "PPM": rb"P[2356]\s+[#\d]",
}
_PACKED = {
    "a zip archive": rb"PK\x03\x04",
    "a tar archive": rb"(?s).{257}ustar",
    "compressed with gzip": rb"\x1f\x8b\x08",
}
_IMAGE_SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pgm"}
_OFFICE_SUFFIXES = {".xlsx", ".docx", ".pptx", ".ods", ".odt"}  # these are zip archives too


def identify(file: BinaryIO, suffix: str) -> str:
    """The format. The name only tells a damaged image from a file that never was one."""
    start = file.read(262)
    file.seek(0)
    if not start:
        raise Refusal("empty_file", "The file is empty.")
    if start[128:132] == b"DICM":  # first, because the preamble may be a TIFF header
        return DICOM
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return name
    for packing, signature in _PACKED.items():
        if re.match(signature, start) and suffix.lower() not in _OFFICE_SUFFIXES:
            advice = "Unpack it, or use `mammoqc audit`, which reads .zip, .tar and .gz files."
            raise Refusal("not_an_image", f"The file is {packing}. {advice}")
    if suffix.lower() in _IMAGE_SUFFIXES or not any(start[:128]):
        raise Refusal("damaged_header", "The file does not begin as DICOM or an image does.")
    raise Refusal("not_an_image", "The file is not DICOM, PNG, JPEG, TIFF or PGM.")
