"""From a file to a Mammogram, or to the reason why it gets no score."""

from pathlib import Path

import cv2
import pydicom

from mammoqc.mammogram import WORKING_SIZE, Header, Mammogram, Pose, Unjudged


def open_dataset(path: Path) -> pydicom.Dataset | Unjudged:
    try:
        return pydicom.dcmread(path, stop_before_pixels=True)
    except Exception:
        return Unjudged("failed", "damaged_header", "The DICOM header is damaged.")


def read_header(path: Path) -> Header | Unjudged:
    ds = open_dataset(path)
    if isinstance(ds, Unjudged):
        return ds
    return Header(
        sop_instance_uid=ds.get("SOPInstanceUID"),
        series_instance_uid=ds.get("SeriesInstanceUID"),
        study_instance_uid=ds.get("StudyInstanceUID"),
        patient_id=ds.get("PatientID"),
        site=ds.get("InstitutionName"),
        device=ds.get("DeviceSerialNumber"),
        laterality=ds.get("ImageLaterality"),
        view=ds.get("ViewPosition"),
    )


def read(path: Path) -> Mammogram | Unjudged:
    header = read_header(path)
    if isinstance(header, Unjudged):
        return header
    try:
        ds = pydicom.dcmread(path)
        stored = ds.pixel_array
    except Exception:
        return Unjudged("failed", "damaged_pixels", "The pixel data is damaged.", header)
    scale = WORKING_SIZE / max(stored.shape)
    small = cv2.resize(stored, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    pixels = cv2.convertScaleAbs(small, alpha=255 / (2**ds.BitsStored - 1))
    if ds.PhotometricInterpretation == "MONOCHROME1":
        pixels = 255 - pixels
    half = pixels.shape[1] // 2
    pose = Pose(ds.Rows, ds.Columns, flipped_x=pixels[:, half:].mean() > pixels[:, :half].mean())
    return Mammogram(header, pose.apply(pixels), 0.42, pose)
