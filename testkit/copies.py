"""Copies of an 8-bit picture, made in the ways that archives get them."""

import cv2
import numpy as np


def _resized(pixels, factor):
    way = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=way)


def _square(pixels):
    return cv2.resize(pixels, (512, 512))


def _brightened(pixels):
    return (255 * (pixels / 255) ** 0.7).round().astype(np.uint8)


# Each change, and the JPEG quality that it is saved with. None is a PNG.
KINDS = {
    "exported": (np.copy, None),
    "mirrored": (np.fliplr, None),
    "jpeg_90": (np.copy, 90),
    "jpeg_50": (np.copy, 50),
    "half_size": (lambda pixels: _resized(pixels, 0.5), None),
    "enlarged": (lambda pixels: _resized(pixels, 1.5), 90),
    "made_square": (_square, 90),
    "turned": (np.rot90, 90),
    "inverted": (np.invert, 90),
    "brightened": (_brightened, 90),
    "mirrored_small_jpeg_75": (lambda pixels: _resized(np.fliplr(pixels), 0.6), 75),
}


def write_copy(folder, name, pixels, kind):
    change, quality = KINDS[kind]
    path = folder / kind / f"{name}.{'jpg' if quality else 'png'}"
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, change(pixels), [cv2.IMWRITE_JPEG_QUALITY, quality] if quality else [])
    return path
