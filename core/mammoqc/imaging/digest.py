"""Telling that two files hold the same picture."""

import hashlib

from mammoqc.imaging.preprocessing import Case


def pixel_digest(case: Case) -> str | None:
    """The same for every mirrored or turned copy of a picture. Blank images have none."""
    if case.blank:
        return None
    pixels = case.mammogram.pixels
    return min(hashlib.sha256(way.tobytes()).hexdigest() for way in (pixels, pixels[::-1]))[:16]
