"""The openly licensed images that lend their tissue to the examples."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mammoqc.imaging.preprocessing import bounds, resize
from mammoqc.imaging.segmentation import find_objects
from mammoqc.reading.frame import working_shape
from mammoqc_training.motion.examples import Example, expose

# Their full-size films are test images.
_TEST_PATIENTS = {"P_00173", "P_00820"}
_LARGE = 1000  # rows; an image of this size holds real detail in every ring, and is used more


def examples(data: Path, *, held_out: bool) -> Iterator[Example]:
    """Of the fifth of the patients that is held out, or of the others. Half are without motion."""
    paths = sorted([*data.glob("cdd-cesm/images/*.jpg"), *data.glob("cbis-ddsm/images/*.jpg")])
    for seed, path in enumerate(paths):
        patient = path.stem[:7] if path.stem.startswith("P_") else path.stem.split("_")[0]
        if patient in _TEST_PATIENTS or (zlib.crc32(patient.encode()) % 5 == 0) != held_out:
            continue
        image = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        objects = find_objects(resize(image, working_shape(*image.shape)))
        breast = resize(objects[0].astype(np.uint8), image.shape) > 0 if objects else image < 0
        if box := bounds(breast):
            crop = np.s_[box[1] : box[1] + box[3], box[0] : box[0] + box[2]]
            random = np.random.default_rng(seed)
            for i in range(8 if len(image) >= _LARGE else 2):
                yield expose(image[crop], breast[crop], random, moving=bool(i % 2))
