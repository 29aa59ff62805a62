"""Synthetic mammograms, as arrays and as DICOM."""

from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

VIEW_CODES = {"CC": ("399162004", "cranio-caudal"), "MLO": ("399368009", "medio-lateral oblique")}


def phantom(seed, view="MLO", shape=(640, 512)):
    """A breast in 8 bits, with the chest wall on the left and, on MLO, the muscle at the top."""
    rng = np.random.default_rng(seed)
    rows, columns = shape
    y, x = np.meshgrid(
        np.linspace(0, 1, rows, dtype=np.float32),
        np.linspace(0, 1, columns, dtype=np.float32),
        indexing="ij",
    )

    def texture(cells):
        coarse = rng.standard_normal((cells, cells), dtype=np.float32)
        return cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)

    reach, half_height = rng.uniform(0.45, 0.8), rng.uniform(0.27, 0.36)
    middle = rng.uniform(0.55, 0.61) if view == "MLO" else rng.uniform(0.46, 0.54)
    depth = 1 - (x / reach) ** 2 - ((y - middle) / half_height) ** 2  # 0 at the skin
    muscle = 0
    if view == "MLO":
        width, length = reach * rng.uniform(0.33, 0.45), rng.uniform(0.45, 0.6)
        axilla = 1 - (x / (width * 1.25 + 0.55 * reach * y)) ** 2
        depth = np.maximum(depth, np.where(y < middle, axilla, -1))
        muscle = np.clip((1 - x / width - y / length) * 25, 0, 1)

    gland = np.exp(-(((x / reach - 0.5) / 0.3) ** 2) - ((y - middle) / half_height / 0.55) ** 2)
    fibres = 0.5 * texture(12) + 0.4 * texture(36) + 0.3 * texture(100)
    tissue = rng.uniform(70, 95) + 7 * fibres + rng.uniform(20, 70) * gland * (1 + 0.4 * fibres)
    tissue = tissue * (1 - muscle) + muscle * (rng.uniform(140, 170) + 3 * fibres)
    tissue += 2 * texture(300)
    return np.clip(tissue * np.clip(depth * 4, 0, 1) ** 0.4, 0, 255).round().astype(np.uint8)


def with_nipple(pixels):
    """A phantom with a nipple in profile, at the deepest point of its skin line."""
    depths = (pixels > 0).sum(1)
    row = round(np.flatnonzero(depths == depths.max()).mean())
    return cv2.circle(pixels.copy(), (int(depths[row]) + 2, row), len(pixels) // 64, 90, cv2.FILLED)


def item(**attributes):
    """An item of a sequence."""
    ds = Dataset()
    for keyword, value in attributes.items():
        setattr(ds, keyword, value)
    return ds


def code(value, meaning="", scheme="SCT", **attributes):
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **attributes)


def dataset(pixels, **attributes):
    """A For Presentation mammogram with fresh UIDs: a left MLO unless `attributes` say otherwise.

    An attribute given as None is left out. 16-bit pixels count as 12 bits unless BitsStored is
    given. ViewCodeSequence and PatientOrientation follow ViewPosition.
    """
    bits = attributes.pop("BitsStored", 8 if pixels.itemsize == 1 else 12)
    photometric = attributes.pop(
        "PhotometricInterpretation", "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    )
    view = attributes.get("ViewPosition", "MLO")
    spacing = round(270 / max(pixels.shape), 4)
    defaults = {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "StudyDate": "20240102",
        "PatientID": "phantom",
        "PatientName": "Test^Phantom",
        "Modality": "MG",
        "PresentationIntentType": "FOR PRESENTATION",
        "ImageType": ["DERIVED", "PRIMARY", ""],
        "InstitutionName": "Test site",
        "Manufacturer": "Test",
        "ManufacturerModelName": "Phantom",
        "DeviceSerialNumber": "1",
        "ImageLaterality": "L",
        "ViewPosition": view,
        "ViewCodeSequence": [code(*VIEW_CODES[view])] if view in VIEW_CODES else None,
        "PatientOrientation": ["A", "R" if view == "CC" else "FR"],
        "ImagerPixelSpacing": [spacing, spacing],
        "PresentationLUTShape": "INVERSE" if photometric == "MONOCHROME1" else "IDENTITY",
        "WindowCenter": 2 ** (bits - 1),
        "WindowWidth": 2**bits,
    }
    ds = item(**{key: value for key, value in (defaults | attributes).items() if value is not None})
    ds.file_meta = FileMetaDataset()
    ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    ds.file_meta.MediaStorageSOPClassUID = ds.get("SOPClassUID", uid.SecondaryCaptureImageStorage)
    ds.file_meta.MediaStorageSOPInstanceUID = ds.get("SOPInstanceUID", uid.generate_uid())
    ds.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits, generate_instance_uid=False)
    return ds


def save(path, ds):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    ds.save_as(path, enforce_file_format=True)
    return path


def write(path, pixels, **attributes):
    """Save `dataset(pixels, **attributes)`."""
    return save(path, dataset(pixels, **attributes))
