"""Telling the breast from the background, burned-in text and markers."""

import cv2
import numpy as np

from mammoqc.arrays import Gray, Mask

SKIN_LEVEL = 0.13  # of the way from the background to the darker tissue
LEAST_CONTRAST = 4  # grey levels
AIR_NOISE, LEAST_AIR = 3, 0.25  # air is this even, in grey levels, over this share of a frame
LEAST_AREA = 0.005  # of the frame
NOISE_SURVIVAL = (
    0.3  # blurring leaves less than this of pure noise's spread, and most of a breast's
)
STROKE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (17, 17))  # wider than letters and film edges
RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def find_objects(pixels: Gray) -> list[Mask]:
    """The solid things in the frame, largest first. A blank image has none."""
    objects = _objects(pixels)
    # A black margin round grey air makes a box of all the rest. Give the margin the air's grey.
    if objects and not pixels[~objects[0]].any() and _is_a_box(objects[0]):
        air = np.percentile(pixels[pixels > 0], 10)
        if np.mean(np.abs(pixels[objects[0]] - air) <= AIR_NOISE) > LEAST_AIR:
            return _objects(np.maximum(pixels, np.uint8(air))) or objects
    return objects


def _is_a_box(mask: Mask) -> bool:
    return bool(mask.sum() > 0.98 * mask.any(0).sum() * mask.any(1).sum())


def _objects(pixels: Gray) -> list[Mask]:
    smooth = cv2.GaussianBlur(pixels, (0, 0), 1.5)
    sample = smooth[::4, ::4]
    # On a square-root scale Otsu's method parts air from tissue, not tissue from an implant.
    roots = (16 * np.sqrt(sample - sample.min(), dtype=np.float32)).astype(np.uint8)
    bright = sample[roots > cv2.threshold(roots, 0, 255, cv2.THRESH_OTSU)[0]]
    if not bright.size or sample.std() < NOISE_SURVIVAL * pixels[::4, ::4].std():
        return []
    background = np.percentile(sample, 2)
    contrast = np.percentile(bright, 25) - background
    if contrast < LEAST_CONTRAST:
        return []

    lit = (smooth > background + SKIN_LEVEL * contrast).astype(np.uint8)
    solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, STROKE)
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [outline for outline in outlines if cv2.contourArea(outline) > LEAST_AREA * pixels.size]
    return [
        cv2.dilate(cv2.drawContours(np.zeros_like(lit), [outline], 0, 1, cv2.FILLED), RIM) > 0
        for outline in sorted(large, key=cv2.contourArea, reverse=True)
    ]
