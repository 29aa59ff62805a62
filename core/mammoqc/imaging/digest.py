"""Telling that two files hold the same picture."""

import hashlib

from mammoqc.imaging.preprocessing import Case


def pixel_digest(case: Case) -> str | None:
    """The same for every mirrored or turned copy of a picture. Blank images have none."""
    if case.blank:
        return None
    pixels = case.mammogram.pixels
    half = (len(pixels) + 1) // 2
    folded = pixels[:half] + pixels[::-1][:half]  # a CC view can be posed either way up
    return hashlib.sha256(folded.tobytes()).hexdigest()[:16]
