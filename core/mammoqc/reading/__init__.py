"""From a file to a Mammogram, or to why it gets no score. See docs/reference/images.md."""

import io
import logging
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from mammoqc.mammogram import USUAL_DETECTOR_MM, WORKING_SIZE, Header, Mammogram, Unjudged
from mammoqc.measurements.detail import measure_detail
from mammoqc.reading.dicom import DicomFile
from mammoqc.reading.exports import ExportFile
from mammoqc.reading.formats import DICOM, identify
from mammoqc.reading.frame import Frame
from mammoqc.reading.orientation import find_pose
from mammoqc.reading.pixel_data import TRANSFER_SYNTAXES
from mammoqc.reading.refusal import REASON_CODES, Refusal, refusing

__all__ = ["REASON_CODES", "TRANSFER_SYNTAXES", "FileBytes", "read", "read_header"]

# These libraries quote the values that they object to, and those may name a patient. Silenced for
# the whole process, because a data set converts its values whenever, and in whichever thread, used.
warnings.filterwarnings("ignore", module=r"(pydicom|PIL)(\.|$)")
warnings.filterwarnings("ignore", module=r"mammoqc\.reading\.")
for _library in ("pydicom", "PIL"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


@dataclass(frozen=True, repr=False)
class FileBytes:
    """A file that is in memory."""

    content: bytes
    suffix: str = ""  # of its name, if it has one


def read(path: Path | FileBytes) -> Mammogram | Unjudged:
    """Decode a file. This never raises, but a codec can crash: see `mammoqc.decoders`."""
    header = Header()
    try:
        with _opened(path) as (file, kind):
            source = DicomFile(file) if kind == DICOM else ExportFile(file, kind)
            header = source.header
            with refusing("damaged_pixels", "The image data is damaged and cannot be decoded."):
                frame = source.frame()
        with refusing("damaged_pixels", "The image was decoded, but cannot be measured."):
            return _mammogram(frame, header)
    except Refusal as refusal:
        return refusal.unjudged(header)


def _mammogram(frame: Frame, header: Header) -> Mammogram:
    pose, conflicts = find_pose(frame)
    pose = replace(pose, content=frame.content)
    return Mammogram(
        header,
        pose.apply(frame.pixels),
        (frame.longer_side_mm or USUAL_DETECTOR_MM) / WORKING_SIZE,
        pose,
        frame.warnings + conflicts,
        spacing_stated=frame.longer_side_mm is not None,
        detail=measure_detail(frame, header),
    )


def read_header(path: Path) -> Header | Unjudged:
    """What the header alone says and decides. No pixel is decoded, so any process may call it."""
    header = Header()
    try:
        with _opened(path) as (file, kind):
            source = DicomFile(file) if kind == DICOM else ExportFile(file, kind)
            header = source.header
            source.check()
    except Refusal as refusal:
        return refusal.unjudged(header)
    return header


@contextmanager
def _opened(path: Path | FileBytes) -> Iterator[tuple[BinaryIO, str]]:
    path = path if isinstance(path, FileBytes) else Path(path)
    with refusing("damaged_header", "The file's header is damaged."), _open(path) as file:
        yield file, identify(file, path.suffix)


def _open(path: Path | FileBytes) -> BinaryIO:
    if isinstance(path, FileBytes):
        return io.BytesIO(path.content)
    if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
        raise Refusal("unreadable_file", "The path is not a regular file.")
    return path.open("rb")
