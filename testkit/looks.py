"""What makers and exporters do to a full-size image. Each takes grey levels and a pixel's size."""

import cv2
import numpy as np


def to_grey(image):
    return cv2.convertScaleAbs(cv2.max(image, 0))


def edge_enhanced(image, spacing):
    return cv2.addWeighted(image, 2.2, cv2.GaussianBlur(image, (0, 0), 0.3 / spacing), -1.2, 0)


def smoothed(image, spacing):
    return cv2.GaussianBlur(image, (0, 0), 0.07 / spacing)


def denoised(image, spacing):
    return cv2.bilateralFilter(to_grey(image), 5, 10, 0.1 / spacing)


def windowed(image, spacing):
    grey = to_grey(image)
    middle = np.median(grey[::16, ::16][grey[::16, ::16] > 30])
    table = 255 / (1 + np.exp((middle - np.arange(256)) / 35))
    return cv2.LUT(grey, table.round().astype(np.uint8))


def lossy(image, spacing, quality=60):
    _, packed = cv2.imencode(".jpg", to_grey(image), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)


def with_pixels_of(millimetres):
    def resized(image, spacing):
        scale = spacing / millimetres
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        return cv2.resize(to_grey(image), None, fx=scale, fy=scale, interpolation=how)

    return resized


LOOKS = {
    "edge enhancement": edge_enhanced,
    "smoothing": smoothed,
    "denoising": denoised,
    "narrow window": windowed,
    "JPEG at quality 60": lossy,
    "50 µm": with_pixels_of(0.05),
    "100 µm": with_pixels_of(0.1),
}
