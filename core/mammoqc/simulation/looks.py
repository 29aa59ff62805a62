"""How differently vendors, films and exports render the same breast."""

import cv2
import numpy as np

from mammoqc.simulation.canvas import Canvas, soften


def change_tissue(c: Canvas) -> None:
    """Before any fault is drawn: the shape of the breast, and the tone of its tissue."""
    if c.chance(0.5):
        across, down = c.uniform(0.75, 1.2), c.uniform(0.8, 1.1)
        anchor = 0 if c.oblique else c.nipple_row
        c.move(np.array([[across, 0, c.box[0] * (1 - across)], [0, down, anchor * (1 - down)]]))
    c.pick(_as_it_is, _as_it_is, _windowed, _flat, _equalised, _film)(c)
    c.image = np.clip(c.image, 0, 1)
    level = np.clip(c.tissue_level, 0.05, 0.95)
    wanted = np.clip(level ** np.exp(c.uniform(-0.35, 0.35)), 0.17, 0.8)
    c.image = c.image ** float(np.log(wanted) / np.log(level))


def finish(c: Canvas) -> None:
    """After the faults, which these steps change too: filters, noise and compression."""
    image = np.clip(c.image, 0, 1).astype(np.float32)
    if c.chance(0.5):  # edge enhancement, with its dark halo round metal
        image += c.uniform(0.1, 0.7) * (image - soften(image, c.pick(1.5, 4, 12)))
    if c.chance(0.35):
        image = soften(image, c.uniform(0.4, 1.2))
    if c.chance(0.5):
        noise = c.random.standard_normal(image.shape, np.float32)
        image += noise * c.uniform(0, 0.02) * (image > 0.05)
    black, white = c.pick(0, 0, 0, c.uniform(0, 0.1)), c.pick(1, c.uniform(0.75, 1.15))
    pixels = (255 * np.clip(black + np.maximum(image, 0) * (white - black), 0, 1)).astype(np.uint8)
    if c.chance(0.3):
        _, packed = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, round(c.uniform(70, 95))]
        )
        pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    c.image = pixels.astype(np.float32) / 255


def _as_it_is(c: Canvas) -> None:
    pass


def _windowed(c: Canvas) -> None:
    """A narrow window: dark fat and bright glands."""
    spread = c.image[c.breast].std() + 0.01
    scaled = (c.image - c.tissue_level) / spread * c.uniform(0.6, 1.3) - c.uniform(0, 1)
    c.image = _silhouette(c) * (0.08 + 0.92 / (1 + np.exp(-scaled)))


def _flat(c: Canvas) -> None:
    """A wide window: a pale, even breast with a hard outline."""
    spread = c.image[c.breast].std() + 0.01
    contrast = c.uniform(0.035, 0.1) / spread
    c.image = _silhouette(c) * (c.uniform(0.45, 0.8) + (c.image - c.tissue_level) * contrast)


def _equalised(c: Canvas) -> None:
    """Thickness is levelled out and fine structure raised, up to a bright skin line."""
    inside = _silhouette(c)
    reach = c.uniform(3, 12) * c.mm
    local = soften(c.image * inside, reach) / (soften(inside, reach) + 1e-3)
    detail = c.image - local
    gain = min(c.uniform(0.06, 0.13) / (detail[c.breast].std() + 1e-3), 5)
    level = c.uniform(0.22, 0.42) + (local - c.tissue_level) * c.uniform(0.3, 0.9)
    skin = np.clip(2 * (inside - soften(inside, c.uniform(1.5, 4))), 0, 1) * c.uniform(0, 0.9)
    c.image = inside * np.maximum(level + gain * detail + skin, 0.08)


def _film(c: Canvas) -> None:
    """No levelling: the breast fades toward the skin, and its glands are bright."""
    fading = np.clip(2 * soften(_silhouette(c), c.uniform(4, 12) * c.mm) - 1, 0, 1) ** c.uniform(
        0.5, 1
    )
    c.image = soften(c.image, c.uniform(0.5, 1.2)) * (0.15 + 0.85 * fading) * c.uniform(1, 1.5)


def _silhouette(c: Canvas) -> np.ndarray:
    """The breast, less the rim of air that its mask takes in."""
    return soften(
        cv2.erode(c.breast.astype(np.uint8), np.ones((7, 7), np.uint8)).astype(np.float32), 0.8
    )
